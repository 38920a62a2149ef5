// Tracks the timers, sockets, watchers and threads that the plugin's own code opens.
import { ChildProcess } from 'node:child_process'
import dgram from 'node:dgram'
import fs from 'node:fs'
import net from 'node:net'
import timers from 'node:timers'
import timerPromises from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import threads from 'node:worker_threads'
import { sendNotice } from './connection.js'
import { createTimerRun } from './timer-runs.js'
import { getOwnerId, runCallback, trackWork } from './pending-work.js'
import { getPortArgument } from './ports.js'

// Cordis is excluded, because it only forwards a plugin's calls.
const HOST_FRAME = /@deepseek-ai[\\/](?!cordis[\\/]|cordis-plugin-timer)|node:internal\/deps/

let pluginDirectories = []
let lastTimerId = 0
const openHandles = new Set()

/** Each `listen` call of the plugin. */
export const portRequests = []

/** The current stack, if the plugin is the caller rather than the host. */
export function getPluginStack(directories = pluginDirectories, hostFrame = HOST_FRAME) {
  const frames = String(new Error().stack).split('\n')
  const isPluginFrame = (frame) => directories.some((directory) => frame.includes(directory))
  const callerIndex = frames.findIndex((frame) => isPluginFrame(frame) || hostFrame.test(frame))
  return callerIndex >= 0 && isPluginFrame(frames[callerIndex]) ? frames.slice(callerIndex).join('\n') : ''
}

export function listOpenHandles() {
  for (const handle of openHandles) if (!handle.isOpen()) openHandles.delete(handle)
  return [...openHandles]
}

/** Send the plugin's calls of `owner[name]` to `around`, which receives the bound original, the arguments and the stack. */
export function wrapPluginCalls(owner, name, around) {
  const original = owner[name]
  owner[name] = function (...args) {
    const stack = getPluginStack()
    return stack ? around((...newArgs) => original.apply(this, newArgs), args, stack) : original.apply(this, args)
  }
  for (const key of Reflect.ownKeys(original).filter((key) => key === 'name' || !Object.hasOwn(owner[name], key))) {
    Object.defineProperty(owner[name], key, Object.getOwnPropertyDescriptor(original, key))
  }
}

function trackHandle(handle) {
  if (openHandles.add(handle).size % 1000 === 0) listOpenHandles()
}

function trackUntilEvent(event, emitter, handle) {
  let isOpen = true
  emitter.once(event, () => (isOpen = false))
  trackHandle({ isOpen: () => isOpen, hasRef: () => emitter._handle?.hasRef?.() ?? true, ...handle })
  return emitter
}

function createTimerRecord(kind, stack) {
  return { kind, stack, id: ++lastTimerId, ownerId: getOwnerId(), runCount: 0, startTime: performance.now() }
}

function instrumentTimers() {
  for (const [name, kind] of [['setTimeout', 'timeout'], ['setInterval', 'interval']]) {
    wrapPluginCalls(timers, name, (original, [callback, ms, ...values], stack) => {
      if (typeof callback !== 'function') return original(callback, ms, ...values)
      const record = createTimerRecord(kind, stack)
      const run = () => {
        record.runCount++
        record.startTime = performance.now()
        // A nested timeout continues the run that created it.
        const ownerId = (kind === 'timeout' && record.ownerId) || record.id
        runCallback(createTimerRun(ownerId, record), () => callback.apply(timer, values))
      }
      const timer = original(run, ms)
      const fire = () => {
        // refresh() postpones the next real run by a whole period, so that it does not overlap this one.
        if (kind === 'timeout') timers.clearTimeout(timer)
        else timer.refresh()
        run()
      }
      trackHandle(Object.assign(record, { ms: timer._idleTimeout, fire, isOpen: () => !timer._destroyed, hasRef: () => timer.hasRef() }))
      return timer
    })
    globalThis[name] = timers[name]
  }
  wrapPluginCalls(timerPromises, 'setTimeout', (original, [ms, value, options = {}], stack) => {
    const earlyFire = new AbortController()
    const signal = AbortSignal.any([earlyFire.signal, options.signal].filter(Boolean))
    let isOpen = true
    const record = createTimerRecord('timeout', stack)
    trackHandle({ ...record, ms: Number(ms) || 1, fire: () => earlyFire.abort(), isOpen: () => isOpen, hasRef: () => options.ref !== false })
    return original(ms, value, { ...options, signal })
      .catch((error) => (earlyFire.signal.aborted ? value : Promise.reject(error)))
      .finally(() => (isOpen = false))
  })
}

function instrumentSockets() {
  wrapPluginCalls(net.Server.prototype, 'listen', (listen, args, stack) => {
    const request = { port: getPortArgument(args), stack }
    portRequests.push(request)
    const server = listen(...args)
    return server.prependOnceListener('listening', () => {
      request.address = server.address()?.address
      trackHandle({ kind: 'server', stack, isOpen: () => server.listening, hasRef: () => !server._unref })
    })
  })
  for (const [owner, name] of [[net.Socket.prototype, 'connect'], [dgram.Socket.prototype, 'bind']]) {
    wrapPluginCalls(owner, name, (original, args, stack) => trackUntilEvent('close', original(...args), { kind: 'socket', stack }))
  }
}

function instrumentWatchersAndWorkers() {
  wrapPluginCalls(fs, 'watch', (original, args, stack) => {
    const hasRef = () => args[1]?.persistent !== false
    return trackUntilEvent('close', original(...args), { kind: 'watcher', stack, hasRef })
  })
  wrapPluginCalls(fs, 'watchFile', (original, args, stack) => trackUntilEvent('stop', original(...args), { kind: 'watcher', stack }))
  threads.Worker = new Proxy(threads.Worker, {
    construct(...args) {
      const [worker, stack] = [Reflect.construct(...args), getPluginStack()]
      let hasRef = true
      wrapPluginCalls(worker, 'unref', (unref) => ((hasRef = false), unref()))
      if (stack || getOwnerId()) worker.once('exit', trackWork('thread'))
      return stack ? trackUntilEvent('exit', worker, { kind: 'thread', stack, hasRef: () => hasRef }) : worker
    },
  })
}

/** Track child processes and sockets, including those that fetch() or a host service opens for a timer's callback. */
function instrumentPendingWork() {
  const { spawn } = ChildProcess.prototype
  ChildProcess.prototype.spawn = function (...args) {
    const result = spawn.apply(this, args)
    if (this.pid && (getOwnerId() || getPluginStack())) this.once('exit', trackWork('child'))
    return result
  }
  const { connect } = net.Socket.prototype
  net.Socket.prototype.connect = function (...args) {
    // A connection pool unrefs its idle sockets.
    if (getOwnerId() || getPluginStack()) this.once('close', trackWork('socket', () => this.connecting || this._handle?.hasRef?.()))
    return connect.apply(this, args)
  }
}

function reportStdoutWrites() {
  wrapPluginCalls(process.stdout, 'write', (write, args, stack) => {
    sendNotice('print', { message: String(args[0]).slice(0, 200), stack })
    return write(...args)
  })
}

export function instrumentPlugin() {
  if (!process.env.CONFORMANCE_PLUGIN_DIRECTORIES) return
  pluginDirectories = JSON.parse(process.env.CONFORMANCE_PLUGIN_DIRECTORIES).flatMap((directory) => [directory, pathToFileURL(directory).href])
  delete process.env.CONFORMANCE_PLUGIN_DIRECTORIES
  instrumentTimers()
  instrumentSockets()
  instrumentWatchersAndWorkers()
  instrumentPendingWork()
  reportStdoutWrites()
}
