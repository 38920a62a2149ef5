// Reports the child processes, console output, file writes, tool errors and reads of removed fields in the host.
import { ChildProcess } from 'node:child_process'
import fs from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { formatLogArguments, sendNotice, serializeError } from './connection.js'

const MAX_CONSOLE_REPORTS = 500
const MAX_READ_REPORTS = 50
const MAX_WRITE_REPORTS = 1000
const PATH_ARGUMENT_INDEXES = { writeFile: 0, appendFile: 0, createWriteStream: 0, mkdir: 0, rename: 1, copyFile: 1, cp: 1 }
// Captured before clock.js or a plugin replaces it.
const { now } = Date

/** Report each child as it starts: one with an empty environment has no marker variable. */
export function reportChildren() {
  const spawn = ChildProcess.prototype.spawn
  ChildProcess.prototype.spawn = function (options) {
    const result = spawn.call(this, options)
    if (this.pid) sendNotice('child', { pid: this.pid, data: now() / 1000, message: options.args.join(' '), stack: new Error().stack })
    return result
  }
}

/** A plugin that catches its own exception often logs it only with console.error or console.warn. */
export function reportConsole() {
  let reportCount = 0
  for (const level of ['error', 'warn']) {
    const print = console[level]
    console[level] = (...args) => {
      print(...args)
      if (++reportCount > MAX_CONSOLE_REPORTS) return
      const error = args.find((value) => value instanceof Error) ?? new Error()
      sendNotice('console', { message: formatLogArguments(args).slice(0, 1000), stack: String(error.stack) })
    }
  }
}

/** Report each written path once, with the stack that wrote it. */
export function reportWrites(excludedDirectories) {
  const reportedPaths = new Set()
  function reportWrite(target) {
    if (typeof target !== 'string' && target?.protocol !== 'file:') return
    const path = resolve(typeof target === 'string' ? target : fileURLToPath(target))
    if (reportedPaths.has(path) || reportedPaths.size > MAX_WRITE_REPORTS || excludedDirectories.some((directory) => path.startsWith(directory))) return
    reportedPaths.add(path)
    sendNotice('write', { message: path, stack: new Error().stack })
  }
  for (const [name, index] of Object.entries(PATH_ARGUMENT_INDEXES)) {
    for (const [owner, method] of [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]) {
      const original = owner[method]
      if (!original) continue
      owner[method] = function (...args) {
        reportWrite(args[index])
        return original.apply(this, args)
      }
    }
  }
}

/** Report each call site that reads `session.events`, on a host whose sessions do not have that field. */
export function reportRemovedFieldReads(session) {
  const prototype = Object.getPrototypeOf(session)
  if ('events' in session || Object.getPrototypeOf(prototype) !== Object.prototype) return
  const reportedStacks = new Set()
  // Only failed lookups reach the end of the prototype chain, and unlike a getter this leaves `'events' in session` false.
  const get = (target, key, receiver) => {
    const stack = key === 'events' && reportedStacks.size < MAX_READ_REPORTS && new Error().stack
    if (stack && !reportedStacks.has(stack) && reportedStacks.add(stack)) sendNotice('removed-field-read', { stack })
    return Reflect.get(target, key, receiver)
  }
  Object.setPrototypeOf(prototype, new Proxy({}, { get }))
}

/** A tool result has no error class or stack, but the host first tests each error with `instanceof HarnessError`. */
export function reportToolErrors(HarnessError) {
  const isInstance = Function.prototype[Symbol.hasInstance]
  const reported = new WeakSet()
  Object.defineProperty(HarnessError, Symbol.hasInstance, {
    configurable: true,
    value(error) {
      if (this === HarnessError && error instanceof Error && !reported.has(error)) {
        reported.add(error)
        sendNotice('tool-error', { message: String(error.message), stack: serializeError(error).stack })
      }
      return isInstance.call(this, error)
    },
  })
}
