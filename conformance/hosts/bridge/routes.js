// Reports each throw or rejection of a plugin's route handler. The host only turns it into a status code.
import { unescape } from 'node:querystring'
import { sendNotice, serializeError } from './connection.js'
import { BLOCKED_TEXT, wasBlockedWithin } from './guard.js'
import { registerResolveHook } from './workarounds.js'

const toPosixPath = (text) => unescape(text).replaceAll('\\', '/')

const BRIDGE_DIRECTORY = toPosixPath(import.meta.dirname)
const CORDIS_FRAME = /@deepseek-ai[\\/]cordis[\\/]/
const HOST_MODULE = /\/@deepseek-ai\/(dsh-host-webserver|dsh-client-connection|dsh-api-gateway)\/lib\/index\.js$/
const DISCONNECT_CODES = ['ABORT_ERR', 'ECONNRESET', 'EPIPE', 'ERR_STREAM_PREMATURE_CLOSE', 'ERR_STREAM_UNABLE_TO_PIPE']

// An error of a plugin's handler also passes through the host's handler that dispatched to it.
const handledErrors = new WeakSet()
/** The channels that were registered with `rpc.handle`. */
export const rpcChannels = new Set()
// The node_modules directory of the host's packages.
let hostDirectory

/** Whether a stack frame is in a file that belongs to neither Node.js, the host nor the bridge. */
function isPluginFrame(frame = '') {
  const path = toPosixPath(frame)
  return /^\s+at (.*[( ])?(file:|[A-Za-z]:)?\/.*:\d+\)?$/.test(path) && !path.includes(hostDirectory) && !path.includes(BRIDGE_DIRECTORY)
}

/** The current stack if a plugin called the registration API, else ''. */
function getRegistrationStack() {
  const frames = String(new Error().stack).split('\n').slice(1)
  const callers = frames.filter((frame) => /:\d+\)?$/.test(frame) && !frame.includes(import.meta.url) && !CORDIS_FRAME.test(frame))
  return isPluginFrame(callers[0]) ? callers.join('\n') : ''
}

async function reportError(error, request, registrationStack, startTime) {
  if (handledErrors.has(error)) return
  if (error instanceof Object) handledErrors.add(error)
  const { message, stack = '' } = serializeError(error)
  if (!registrationStack && !stack.split('\n').some(isPluginFrame)) return
  if (request.isAborted && (error?.name === 'AbortError' || DISCONNECT_CODES.includes(error?.code))) return
  if (message.includes(BLOCKED_TEXT) || (await wasBlockedWithin(performance.now() - startTime))) return
  sendNotice('route-error', {
    message: `${request.method} ${request.path}: ${message}`,
    stack: `${stack}\n${registrationStack}`,
    data: { readsBody: request.readsBody ?? false },
  })
}

/** Wrap `handler`. `describeRequest` maps its arguments to the request's method, path and state. */
function wrapHandler(handler, describeRequest, isDefect = () => true) {
  if (typeof handler !== 'function') return handler
  const registrationStack = getRegistrationStack()
  return async function (...args) {
    const startTime = performance.now()
    try {
      return await handler.apply(this, args)
    } catch (error) {
      if (isDefect(error)) await reportError(error, describeRequest(...args), registrationStack, startTime)
      throw error
    }
  }
}

/** An object that inherits from `route`, with the handler at `key` wrapped. */
function wrapRoute(route, key, describeRequest) {
  if (typeof route?.[key] !== 'function') return route
  return Object.create(route, { [key]: { value: wrapHandler(route[key].bind(route), describeRequest) } })
}

const describeNodeRequest = ({ method, url, readableEnded }, response) =>
  ({ method, path: url.split('?')[0], isAborted: response.destroyed, readsBody: readableEnded })

const describeFetchRequest = ({ method, url, signal }) => ({ method, path: new URL(url).pathname, isAborted: signal.aborted })

const createRpcDescriber = (channel) => (endpoint, _payload, signal) =>
  ({ method: 'POST', path: `${channel}/${endpoint}`, isAborted: signal?.aborted })

/** Pass the arguments of `owner[name]` through `mapArguments`. Older hosts lack some of the methods. */
function mapMethodArguments(owner, name, mapArguments) {
  const original = owner[name]
  if (!original) return
  owner[name] = function (...args) {
    return original.apply(this, mapArguments(...args))
  }
}

/** Pass each object that the getter `prototype[name]` creates to `instrument`. */
function instrumentGetter(prototype, name, instrument) {
  const { get } = Object.getOwnPropertyDescriptor(prototype, name) ?? {}
  if (!get) return
  Object.defineProperty(prototype, name, {
    get() {
      const registry = get.call(this)
      instrument(registry)
      return registry
    },
  })
}

const INSTRUMENTERS = {
  'dsh-host-webserver'({ default: { prototype } }) {
    for (const name of ['register', 'registerUpgrade']) {
      mapMethodArguments(prototype, name, (route, ...rest) => [wrapRoute(route, 'handler', describeNodeRequest), ...rest])
    }
    mapMethodArguments(prototype, 'registerFallback', (handler, ...rest) => [wrapHandler(handler, describeNodeRequest), ...rest])
  },
  'dsh-client-connection'({ HostConnectionService }) {
    if (!HostConnectionService) return
    instrumentGetter(HostConnectionService.prototype, 'fetch', (registry) => {
      mapMethodArguments(registry, 'register', (route, ...rest) => [wrapRoute(route, 'fetch', describeFetchRequest), ...rest])
    })
    instrumentGetter(HostConnectionService.prototype, 'rpc', (registry) => {
      mapMethodArguments(registry, 'handle', (...args) => (rpcChannels.add(args[0]), args))
      for (const [name, handlerIndex] of [['handle', 1], ['intercept', 2]]) {
        mapMethodArguments(registry, name, (...args) =>
          args.map((value, index) => (index === handlerIndex ? wrapHandler(value, createRpcDescriber(args[0])) : value)),
        )
      }
    })
  },
  // A Remote method rejects a call by throwing, so only the error classes of programming faults are reported.
  'dsh-api-gateway'({ default: { prototype } }) {
    if (!prototype.invokePrepared) return
    const describeRequest = ({ endpoint }) => ({ method: 'POST', path: `/api/${endpoint}` })
    const isDefect = (error) => error instanceof TypeError || error instanceof ReferenceError
    prototype.invokePrepared = wrapHandler(prototype.invokePrepared, describeRequest, isDefect)
  },
}

/** Instrument each routing service as its module loads, which is before any plugin can inject the service. */
export function reportRouteErrors() {
  const instrumentedUrls = new Set()
  registerResolveHook((specifier, context, next) => {
    const resolution = next(specifier, context)
    const packageName = HOST_MODULE.exec(resolution.url)?.[1]
    if (packageName && !instrumentedUrls.has(resolution.url)) {
      instrumentedUrls.add(resolution.url)
      hostDirectory ??= toPosixPath(new URL(resolution.url).pathname).slice(1).replace(/(?<=node_modules\/).*/, '')
      // The host reports a module that fails to load.
      queueMicrotask(() => import(resolution.url).then(INSTRUMENTERS[packageName], () => {}))
    }
    return resolution
  })
}
