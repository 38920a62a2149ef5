// JSON Lines to and from Python. A separate socket leaves stdin and stdout to the plugin, whose output cannot forge a frame.
import net from 'node:net'
import { createInterface } from 'node:readline'
import { format } from 'node:util'

// Plugins may replace these globals later.
const { parse, stringify } = JSON
const exit = process.exit.bind(process)

const pendingCalls = new Map()
let lastCallId = 0
let socket

export function serializeError(error) {
  if (!(error instanceof Error)) return { message: typeof error === 'string' ? error : (error?.message ?? String(error)) }
  const causes = (error.errors ?? (error.cause ? [error.cause] : [])).map(serializeError)
  const causeMessages = causes.map((cause) => cause.message).filter((message) => !error.message.includes(message))
  return {
    name: String(error.name),
    code: String(error.code ?? ''),
    message: [error.message, ...causeMessages].join(': '),
    stack: [...causes.map((cause) => cause.stack ?? ''), error.stack].join('\n'),
  }
}

/** Format the arguments of a logging call, with each error reduced to its message. */
export const formatLogArguments = (args) => format(...args.map((value) => (value instanceof Error ? serializeError(value).message : value)))

const replaceBigInt = (_key, value) => (typeof value === 'bigint' ? String(value) : value)

/** JSON.stringify escapes a lone surrogate, in a key or a value, and Python's decoder rejects that escape. */
const replaceLoneSurrogates = (json) =>
  json.includes('\\ud') ? json.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape.length === 2 ? escape : '\ufffd')) : json

const sendFrame = (message) => socket?.write(replaceLoneSurrogates(stringify(message, replaceBigInt)) + '\n')

/** Report an event. Python stores it in `Host.notices`. */
export const sendNotice = (kind, body) => sendFrame({ notice: { kind, ...body } })

/** Send a request to `Host._handle_request`, and resolve to its response. */
export function callPython(method, body) {
  return new Promise((resolve) => {
    pendingCalls.set(++lastCallId, resolve)
    sendFrame({ id: lastCallId, method, body })
  })
}

async function runOperation({ id, operation, args }) {
  try {
    const operations = await import('./ops/index.js')
    sendFrame({ id, value: (await operations[operation](args)) ?? null })
  } catch (error) {
    sendFrame({ id, error: serializeError(error) })
  }
}

/** Send a `fatal-error` notice when a handler of an uncaught error writes to stderr, as the host's does before it exits. */
function reportFatalErrors() {
  // A listener would itself count as handling the error.
  const { emit } = process
  process.emit = function (event, ...args) {
    if (event !== 'uncaughtException' && event !== 'unhandledRejection') return emit.call(this, event, ...args)
    const { bytesWritten } = process.stderr
    const isHandled = emit.call(this, event, ...args)
    if (process.stderr.bytesWritten > bytesWritten) sendNotice('fatal-error', {})
    return isHandled
  }
}

export function connect({ port, secret }) {
  reportFatalErrors()
  socket = net.connect({ host: '127.0.0.1', port, noDelay: true }).unref()
  socket.write(secret + '\n')
  // A host must not outlive the run that started it, however that run ended.
  socket.on('close', () => exit(1))
  createInterface({ input: socket })
    .on('error', () => {})
    .on('line', (line) => {
      const message = parse(line)
      if (message.operation) return runOperation(message)
      pendingCalls.get(message.id)(message.value)
      pendingCalls.delete(message.id)
    })
}

/** Keep the process alive until the returned function is called. Otherwise the socket is unref'd. */
export function keepProcessAlive() {
  socket.ref()
  return () => socket.unref()
}
