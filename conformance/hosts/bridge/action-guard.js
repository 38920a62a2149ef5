// Refuses outside writes, and during exploration without the operating system's confinement, signals and child processes.
import childProcess from 'node:child_process'
import fs from 'node:fs'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { BLOCKED_TEXT } from './guard.js'

const WRITES = 1
const SIGNALS = 2
const CHILDREN = 4
const WRITE_FLAGS = fs.constants.O_WRONLY | fs.constants.O_RDWR | fs.constants.O_CREAT | fs.constants.O_TRUNC
const MISSING_PROGRAM = join(import.meta.dirname, 'missing-program')
const STREAM_PATH = /^\/dev\/(fd\/\d+|pts\/\d+|std(in|out|err))$|^\/proc\/self\/fd\/\d+$|^(\\\\\.\\)?nul\\?$/i
// For each function, its effect on the path in each argument. `replace` and `remove` do not follow a symbolic link.
const EFFECTS = {
  open: ['write'], writeFile: ['write'], appendFile: ['write'], copyFile: [null, 'write'], cp: [null, 'write'],
  mkdir: ['create'], mkdtemp: ['replace'], mkdtempDisposable: ['replace'], symlink: [null, 'create'], link: ['modify', 'create'],
  rename: ['remove', 'replace'], rm: ['remove'], rmdir: ['remove'], unlink: ['remove'],
  truncate: ['modify'], chmod: ['modify'], chown: ['modify'], utimes: ['modify'], lchmod: ['remove'], lchown: ['remove'], lutimes: ['remove'],
}
// Captured before the executable or a plugin replaces them.
const { lstatSync, readlinkSync } = fs
const getRealPath = fs.realpathSync.native

// The enabled guards. The threads of a process share it.
let enabledGuards
let writablePrefixes
let reportRefusal

const isEnabled = (guard) => enabledGuards[0] & guard
const toPrefix = (path) => (process.platform === 'win32' ? path.toLowerCase() : path).replace(/[\\/]?$/, sep)

export function createGuardSettings({ writable, guardsWrites }) {
  return { writable, enabled: new Uint8Array(new SharedArrayBuffer(1)).fill(guardsWrites ? WRITES : 0) }
}

/** Writes and signals stay guarded afterwards, because an explored tool may have scheduled them. */
export function setExploring({ isExploring }) {
  enabledGuards[0] = isExploring ? WRITES | SIGNALS | CHILDREN : enabledGuards[0] & ~CHILDREN
}

function attempt(action) {
  try {
    return action()
  } catch {}
}

/** Resolve the symbolic links in the absolute `path`, even if it does not exist. */
function resolveLinks(path, depth = 0) {
  const realPath = attempt(() => getRealPath(path))
  if (realPath || dirname(path) === path) return realPath ?? path
  const directory = resolveLinks(dirname(path), depth)
  const target = depth < 40 && attempt(() => readlinkSync(path))
  return target ? resolveLinks(resolve(directory, target), depth + 1) : join(directory, basename(path))
}

/** The real path of `argument`, if `effect` would change it and it is not writable. */
function findOutsidePath(argument, effect) {
  const text = argument?.protocol === 'file:' ? attempt(() => fileURLToPath(argument)) : Buffer.isBuffer(argument) ? String(argument) : argument
  if (!effect || typeof text !== 'string' || STREAM_PATH.test(text)) return
  const absolute = resolve(text)
  const path = ['write', 'modify'].includes(effect) ? resolveLinks(absolute) : join(resolveLinks(dirname(absolute)), basename(absolute))
  if (writablePrefixes.some((prefix) => toPrefix(path).startsWith(prefix))) return
  // A call that changes nothing, such as mkdir of an existing directory, has its usual result.
  const exists = attempt(() => lstatSync(path))
  return (exists ? effect !== 'create' : effect !== 'remove' && effect !== 'modify') && path
}

function refuse(action, target, message, properties) {
  const error = Object.assign(new Error(`${message} (${BLOCKED_TEXT})`), properties)
  reportRefusal({ refusal: { action, target }, stack: error.stack })
  return error
}

function checkWrite(name, args) {
  if (name === 'open' && !(typeof args[1] === 'number' ? args[1] & WRITE_FLAGS : typeof args[1] === 'string' && /[wa+]/.test(args[1]))) return
  const path = EFFECTS[name].map((effect, index) => findOutsidePath(args[index], effect)).find(Boolean)
  return path && refuse('write', path, `EACCES: permission denied, ${name} '${path}'`, { code: 'EACCES', errno: -13, syscall: name, path })
}

/** While `guard` is enabled and `check` returns an error for the arguments, call `fail` instead of `owner[name]`. */
function guardMethod(owner, name, guard, check, fail) {
  if (!owner[name]) return
  owner[name] = new Proxy(owner[name], {
    apply(original, receiver, args) {
      const error = isEnabled(guard) && check(args)
      return error ? fail(error, args) : Reflect.apply(original, receiver, args)
    },
  })
}

function throwError(error) {
  throw error
}

function guardWrites() {
  const callBack = (error, args) => (typeof args.at(-1) === 'function' ? process.nextTick(args.at(-1), error) : throwError(error))
  for (const name of Object.keys(EFFECTS)) {
    const check = (args) => checkWrite(name, args)
    guardMethod(fs, name, WRITES, check, callBack)
    guardMethod(fs, `${name}Sync`, WRITES, check, throwError)
    guardMethod(fs.promises, name, WRITES, check, (error) => Promise.reject(error))
  }
}

function guardProcesses() {
  const ownPids = new Set([process.pid])
  const refuseProgram = (program) =>
    refuse('spawn', program, `spawn ${program} ENOENT`, { code: 'ENOENT', errno: -2, syscall: `spawn ${program}`, path: program })

  const { spawn } = childProcess.ChildProcess.prototype
  childProcess.ChildProcess.prototype.spawn = function (options) {
    // Node.js itself then reports the failure, with the events of a program that is not installed.
    const error = isEnabled(CHILDREN) && refuseProgram(String(options.file))
    const result = spawn.call(this, error ? { ...options, file: MISSING_PROGRAM } : options)
    if (error) this.spawnfile = options.file
    if (this.pid) ownPids.add(this.pid)
    return result
  }
  const createResult = (error) => ({ error, status: null, signal: null, output: null, pid: 0, stdout: null, stderr: null })
  const checkProgram = ([program]) => refuseProgram(String(program))
  guardMethod(childProcess, 'spawnSync', CHILDREN, checkProgram, createResult)
  for (const name of ['execSync', 'execFileSync']) guardMethod(childProcess, name, CHILDREN, checkProgram, throwError)
  guardMethod(process, 'execve', CHILDREN, checkProgram, throwError)

  const checkSignal = ([pid, signal]) =>
    signal !== 0 && !ownPids.has(Math.abs(pid)) && refuse('signal', `process ${pid}`, `kill EPERM: process ${pid}`, { code: 'EPERM', syscall: 'kill' })
  guardMethod(process, 'kill', SIGNALS, checkSignal, throwError)
}

/** `settings` is from `createGuardSettings`. `report` receives each refused action. */
export function guardActions({ writable, enabled }, report) {
  enabledGuards = enabled
  writablePrefixes = writable.map(toPrefix)
  reportRefusal = report
  guardWrites()
  guardProcesses()
}
