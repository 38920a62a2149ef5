// Reports the plugin's file writes, and makes one fail before it has any effect.
import fs from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { sendNotice } from './connection.js'
import { getPluginStack } from './instrumentation.js'

// These two packages write only on behalf of their caller.
const HOST_FRAME = /@deepseek-ai[\\/](?!cordis|dsh-atomic-write)|node:internal\/(deps|console)/
const PATH_ARGUMENT_INDEXES = { writeFile: 0, appendFile: 0, open: 0, write: 0, writev: 0, copyFile: 1, cp: 1, rename: 1 }
const FILE_HANDLE_METHODS = ['writeFile', 'appendFile', 'write', 'writev']
const MAX_WRITE_REPORTS = 2000
const { O_WRONLY, O_RDWR } = fs.constants

let directories = []
let pendingFault = null
let reportCount = 0

/** Make the next write that matches `fault`, a `WriteFault` of records.py, fail with EIO. Null cancels that. */
export const failNextWrite = ({ fault }) => void (pendingFault = fault)

const isWriteFlag = (flags) => (typeof flags === 'number' ? flags & (O_WRONLY | O_RDWR) : typeof flags === 'string' && /[wa+]/.test(flags))

function getPath(target) {
  if (target?.protocol === 'file:') return fileURLToPath(target)
  return typeof target === 'string' || Buffer.isBuffer(target) ? resolve(String(target)) : ''
}

/** Report a write of the plugin to `target`. Returns the error with which it must fail, if any. */
function observeWrite(name, target) {
  const [fault, isReported] = [pendingFault, reportCount < MAX_WRITE_REPORTS]
  const isStandardStream = typeof target === 'number' && target <= 2
  const stack = (fault || isReported) && !isStandardStream && getPluginStack(directories, HOST_FRAME)
  if (!stack) return
  const [kind, path] = [name === 'rename' ? 'rename' : 'write', getPath(target)]
  if (isReported && ++reportCount) sendNotice('plugin-write', { message: path, data: kind, stack })
  if (!fault || !['any', kind].includes(fault.kind) || !path.replaceAll('\\', '/').includes(fault.pathPart)) return
  pendingFault = null
  sendNotice('write-fault', { message: path, stack })
  return Object.assign(new Error(`EIO: i/o error, ${kind}${path && ` '${path}'`}`), { errno: -5, code: 'EIO', syscall: kind, ...(path && { path }) })
}

/** Call `fail(error, args, original)` in place of `owner[method]` when `findError(args)` returns an error. */
function interceptMethod(owner, method, findError, fail) {
  const original = owner[method]
  if (!original) return
  const wrapper = function (...args) {
    const error = findError(args)
    return error ? fail(error, args, original) : original.apply(this, args)
  }
  owner[method] = Object.defineProperties(wrapper, Object.getOwnPropertyDescriptors(original))
}

const rejectWith = (error) => Promise.reject(error)
const callBackWith = (error, args) => process.nextTick(args.at(-1), error)

function throwError(error) {
  throw error
}

function createFailingStream(error, [path, options], createStream) {
  const fail = (...args) => callBackWith(error, args)
  const streamOptions = typeof options === 'string' ? { encoding: options } : options
  return createStream(path, { ...streamOptions, fs: { open: fail, write: fail, writev: fail, close: fs.close } })
}

/** Node.js does not export the class of file handles, so its prototype is taken from the first one. */
function interceptFileHandles() {
  const { open } = fs.promises
  let isIntercepted = false
  fs.promises.open = async function (...args) {
    const handle = await open.apply(this, args)
    for (const method of isIntercepted ? [] : FILE_HANDLE_METHODS) interceptMethod(Object.getPrototypeOf(handle), method, () => observeWrite(method), rejectWith)
    isIntercepted = true
    return handle
  }
}

/** Call this before the modules in `profileDirectory` are evaluated, because they may capture the `fs` functions. */
export function interceptWrites(profileDirectory) {
  directories = [profileDirectory, pathToFileURL(profileDirectory).href]
  interceptFileHandles()
  for (const [name, index] of Object.entries(PATH_ARGUMENT_INDEXES)) {
    const findError = (args) => (name !== 'open' || isWriteFlag(args[1])) && observeWrite(name, args[index])
    interceptMethod(fs, `${name}Sync`, findError, throwError)
    interceptMethod(fs, name, findError, callBackWith)
    interceptMethod(fs.promises, name, findError, rejectWith)
  }
  interceptMethod(fs, 'createWriteStream', ([path, options]) => options?.fd == null && observeWrite('write', path), createFailingStream)
}
