// Tracks the asynchronous work that the plugin has in progress, and the timer whose callback started it.
import { AsyncLocalStorage } from 'node:async_hooks'
import { inspect } from 'node:util'

const ownerStorage = new AsyncLocalStorage()
const pendingWork = new Set()

/** The id of the timer from whose callback the current code descends, or 0. */
export const getOwnerId = () => ownerStorage.getStore()?.ownerId ?? 0

/** The call of a timer's callback from which the current code descends, if there is one. */
export const getTimerRun = () => ownerStorage.getStore()

/** Track work until the returned function is called. It is listed only while `isActive` returns true. */
export function trackWork(kind, isActive = () => true) {
  const work = { kind, isActive, ownerId: getOwnerId(), startTime: performance.now() }
  pendingWork.add(work)
  return () => void pendingWork.delete(work)
}

// A then() handler would change whether a rejection counts as unhandled, so the state is read without one.
const isPending = (promise) => /^[^{]*\{\s*<pending>/.test(inspect(promise, { depth: 0, customInspect: false }))

/** Call a timer's `callback`, and attribute all work that it starts to `run`, whose `ownerId` is the timer's id. */
export function runCallback(run, callback) {
  for (const work of pendingWork) if (work.kind === 'promise' && !work.isActive()) pendingWork.delete(work)
  ownerStorage.run(run, () => {
    const result = callback()
    if (result instanceof Promise) trackWork('promise', () => isPending(result))
  })
}

export function listWork() {
  const tracked = [...pendingWork].filter(({ isActive }) => isActive())
  // File system and DNS requests have no owner. An idle host makes none of its own.
  const requests = process.getActiveResourcesInfo().filter((type) => /Req/.test(type))
  return [
    ...tracked.map(({ kind, ownerId, startTime }) => ({ kind, ownerId, ageSeconds: (performance.now() - startTime) / 1000 })),
    ...requests.map(() => ({ kind: 'request', ownerId: 0, ageSeconds: 0 })),
  ]
}
