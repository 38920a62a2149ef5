// Lists the plugin's handles, listeners and ports, and injects timer, process and port faults.
import { once } from 'node:events'
import net from 'node:net'
import { setImmediate as nextIteration } from 'node:timers/promises'
import { sendNotice } from '../connection.js'
import { ctx, listEntries, listHooks } from '../host.js'
import { getPluginStack, listOpenHandles, portRequests } from '../instrumentation.js'
import { listWork } from '../pending-work.js'
import { setOccupiedPort } from '../ports.js'
import { timeBlockingCalls } from './performance.js'

const ENABLED_KEY = Symbol.for('dsh-conformance.enabled')
const listenerStacks = new WeakMap()

export function startInstrumentation() {
  timeBlockingCalls()
  ctx.on('internal/listener', (_event, listener) => void listenerStacks.set(listener, getPluginStack()), { global: true })
}

/** Enable or disable entries whose `disabled` expression reads ENABLED_KEY. */
export async function setRowsEnabled({ rowIds, isEnabled }) {
  globalThis[ENABLED_KEY] = isEnabled
  const entries = listEntries().filter((entry) => rowIds.includes(entry.options.id))
  const fibers = entries.map((entry) => entry.fiber)
  // Forced, because older loaders ignore an update that changes no option.
  await Promise.all(entries.map((entry) => entry.update({}, false, true)))
  await Promise.allSettled(fibers.map((fiber) => fiber?.await()))
  await ctx.root.loader.await()
  // The plugin manager emits this after a toggle. A plugin's cleanup may wait for it.
  ctx.root.emit('plugin-manager/changed', { reason: 'bundle' })
  await new Promise((resolve) => setTimeout(resolve))
}

export const listHandles = () => listOpenHandles().map(({ kind, ms, stack, hasRef }) => ({ kind, ms, stack, hasRef: hasRef() }))

/** The listeners that the plugin's code has added, on any context. */
export function listListeners() {
  const listeners = listHooks().map(({ event, hook }) => ({ event, stack: listenerStacks.get(hook.callback), onRoot: hook.ctx.fiber.uid === 0 }))
  return listeners.filter(({ stack }) => stack)
}

/** The plugin's open timers with a delay of at most `maxDelayMs`, and its pending work. */
export function getActivity({ maxDelayMs }) {
  const describeTimer = ({ id, kind, ms, ownerId, runCount, startTime, stack }) =>
    ({ id, kind, ms, ownerId, runCount, ageSeconds: (performance.now() - startTime) / 1000, callSite: stack.split('\n')[0] })
  const timers = listOpenHandles().filter(({ ms }) => ms <= maxDelayMs).map(describeTimer)
  return { timers, work: listWork() }
}

/** Fire the timer unless it has run since `runCount` was read. An exception in its callback stays uncaught. */
export async function fireTimer({ timerId, runCount }) {
  setImmediate(() => listOpenHandles().find((timer) => timer.id === timerId && timer.runCount === runCount)?.fire())
  await nextIteration()
  await nextIteration()
}

/** Kill `pids` as the next turn starts, so that the plugin may use a child before it receives the `exit` event. */
export function killAtNextTurn({ pids }) {
  const kill = () => {
    for (const pid of pids) {
      try {
        process.kill(pid, 'SIGKILL')
      } catch {}
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100)
  }
  ctx.once('session/event', kill, { prepend: true })
}

export const listPorts = () => portRequests

/** Make the plugin's next `listen` on a fixed port fail with EADDRINUSE, as when a second host runs. */
export async function occupyNextPort() {
  const server = net.createServer().listen(0, '127.0.0.1').unref()
  await once(server, 'listening')
  setOccupiedPort(server.address().port)
}

/** Report the open handles if the process is still alive `delaySeconds` after the host began to unload. */
export function reportOpenHandlesAfterUnload({ delaySeconds }) {
  ctx.effect(() => () => void setTimeout(() => sendNotice('open-handles', { data: listHandles() }), delaySeconds * 1000).unref())
}

/** Whether one of `rowIds` lists `service` in its `inject`. */
export function requiresService({ rowIds, service }) {
  return listEntries().some(({ options, fiber }) => rowIds.includes(options.id) && service in (fiber?.inject ?? {}))
}
