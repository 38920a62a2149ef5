// Records the page's errors, requests, timers, and the elements that scripts attach outside React.
import { isHandlingNetworkFailure, recordRequestFailure, watchNetworkRejections } from './network.js'
import { getCallerLocation, describeError, findPluginLocation } from './source.js'

export const setUnobservedTimeout = window.setTimeout.bind(window)
export const sleep = (timeoutMs) => new Promise((resolve) => setUnobservedTimeout(resolve, timeoutMs))

const uncaughtErrors = []
const loggedErrors = []
const requests = new Map()
const longPollPaths = new Set()
const timeouts = new Map()
const intervals = new Map()
const listeners = new Set()
const attachedElements = new Map()
let lastChangeTime = 0
let requestCount = 0

// A stack is formatted only when it is read, so keeping the Error is cheap.
function withStackTrace(fields) {
  const error = new Error()
  let location, origin
  return {
    ...fields,
    /** The plugin's innermost line on the stack, also if it called through a helper of the host. */
    get origin() {
      return origin === undefined ? (origin = findPluginLocation(error.stack)) : origin
    },
    get location() {
      return location === undefined ? (location = getCallerLocation(error.stack)) : location
    },
  }
}

// A call site that sets a timeout repeatedly is polling, and is not awaited.
const runCountsByCallSite = new Map()
const getCallSite = (timer) => timer.location && JSON.stringify(timer.location)
const isAwaited = (timeout) => timeout.delay <= 1000 && timeout.location && (runCountsByCallSite.get(getCallSite(timeout)) ?? 0) < 3

export function observeCalls(object, method, observe) {
  const original = object[method]
  object[method] = function (...args) {
    const result = original.apply(this, args)
    observe.call(this ?? window, result, ...args)
    return result
  }
}

/** Counts a request as open until the returned function is called. */
function trackRequest(url = '') {
  const end = () => requests.delete(end) && markChanged()
  requestCount++
  const path = String(url.url ?? url).split('?')[0]
  if (!longPollPaths.has(path)) requests.set(end, path)
  return end
}

function watchTimers() {
  window.setTimeout = (callback, delay, ...args) => {
    if (typeof callback !== 'function') return setUnobservedTimeout(callback, delay, ...args)
    const run = () => {
      const site = timeouts.get(id)?.wasAwaited && getCallSite(timeouts.get(id))
      if (site) runCountsByCallSite.set(site, (runCountsByCallSite.get(site) ?? 0) + 1)
      timeouts.delete(id)
      callback.apply(window, args)
    }
    const id = setUnobservedTimeout(run, delay)
    timeouts.set(id, withStackTrace({ run, delay: Number(delay) || 0, startTime: performance.now() }))
    return id
  }
  observeCalls(window, 'setInterval', (id, callback, delay, ...args) => {
    const run = () => typeof callback === 'function' && callback.apply(window, args)
    intervals.set(id, withStackTrace({ run, delay: Number(delay) || 0, startTime: performance.now() }))
  })
  for (const method of ['clearTimeout', 'clearInterval']) {
    observeCalls(window, method, (_result, id) => timeouts.delete(id) || intervals.delete(id))
  }
}

function watchListeners() {
  for (const [name, target] of Object.entries({ window, document })) {
    observeCalls(target, 'addEventListener', (_result, type, callback, listenerOptions) => {
      if (!listenerOptions?.once) listeners.add(withStackTrace({ name, type, callback, signal: listenerOptions?.signal }))
    })
    observeCalls(target, 'removeEventListener', (_result, type, callback) => {
      for (const listener of listeners) {
        if (listener.name === name && listener.type === type && listener.callback === callback) listeners.delete(listener)
      }
    })
  }
}

function watchAttachments() {
  function recordAttachment(_result, ...nodes) {
    if (!this.isConnected) return
    for (const node of nodes.filter((added) => added instanceof Element && !attachedElements.has(added))) {
      attachedElements.set(node, withStackTrace())
      if (node.localName !== 'script' || !node.src) continue
      const end = trackRequest()
      for (const type of ['load', 'error']) node.addEventListener(type, end)
    }
  }
  for (const method of ['append', 'prepend', 'before', 'after', 'insertAdjacentElement']) observeCalls(Element.prototype, method, recordAttachment)
  for (const method of ['appendChild', 'insertBefore']) {
    observeCalls(Node.prototype, method, function (node) { recordAttachment.call(this, undefined, node) })
  }
}

export function watchActivity() {
  Error.stackTraceLimit = 30
  window.addEventListener('error', ({ error, message, filename, lineno }) => {
    // Browsers report a postponed ResizeObserver callback as an error, although nothing is lost.
    if (!error && message?.startsWith('ResizeObserver loop')) return
    uncaughtErrors.push({ error: error ?? message, stack: `${error?.stack}\n${filename}:${lineno}:1` })
  })
  watchNetworkRejections()
  window.addEventListener('unhandledrejection', (event) => {
    setUnobservedTimeout(() => event.defaultPrevented || uncaughtErrors.push({ error: event.reason }))
  })
  observeCalls(console, 'error', (_result, ...args) => recordLog(args))
  const originalFetch = window.fetch
  window.fetch = (...args) =>
    originalFetch(...args)
      .catch((error) => {
        if (error instanceof TypeError) recordRequestFailure(args[0], error)
        throw error
      })
      .finally(trackRequest(args[0]))
  observeCalls(XMLHttpRequest.prototype, 'open', function (_result, _method, url) {
    // This event precedes `error`, and so the plugin's handlers.
    this.addEventListener('readystatechange', () => {
      if (this.readyState === XMLHttpRequest.DONE && this.status === 0) recordRequestFailure(url)
    })
  })
  for (const method of ['json', 'text']) {
    const read = Response.prototype[method]
    Response.prototype[method] = function () {
      return read.call(this).finally(trackRequest(this))
    }
  }
  observeCalls(XMLHttpRequest.prototype, 'send', function () {
    if (this.readyState !== XMLHttpRequest.DONE) this.addEventListener('loadend', trackRequest())
  })
  new MutationObserver(markChanged).observe(document, { subtree: true, childList: true, characterData: true })
  watchTimers()
  watchListeners()
  watchAttachments()
}

export function markChanged() {
  lastChangeTime = performance.now()
}

const filterPluginRecords = (records) => [...records].filter((record) => record.location)
export const getIdleMs = () => performance.now() - lastChangeTime
export const isBusy = () => requests.size > 0 || [...timeouts.values()].some((timeout) => (timeout.wasAwaited = isAwaited(timeout)))
export const getRequestCount = () => requestCount
export const resetTimeoutCounts = () => runCountsByCallSite.clear()

/** Whether a request is open, or a timer of the plugin fires by `deadline`, a `performance.now()` value. */
export function hasPendingWork(deadline) {
  const now = performance.now()
  const getNextTick = ({ startTime, delay }) => now + delay - ((now - startTime) % (delay || 1))
  const hasDueTimeout = () => [...timeouts.values()].some((timeout) => timeout.startTime + timeout.delay <= deadline && timeout.origin)
  const hasDueInterval = () => [...intervals.values()].some((interval) => getNextTick(interval) <= deadline && interval.origin)
  return (requests.size > 0 && now < deadline) || hasDueTimeout() || hasDueInterval()
}

// A call site that first sets a timeout in response to an action, as a toast does, is not polling.
const isPollingByCallSite = new Map()

/** Classifies the call sites of pending timeouts that have no classification yet. */
export function classifyTimeouts(isPolling) {
  for (const timeout of filterPluginRecords(timeouts.values())) {
    if (!isPollingByCallSite.has(getCallSite(timeout))) isPollingByCallSite.set(getCallSite(timeout), isPolling)
  }
}

/** Runs each interval and each polling timeout of the plugin once, before it is due. */
export async function firePollingTimers() {
  const dueTimeouts = [...timeouts].filter(([, timeout]) => isPollingByCallSite.get(getCallSite(timeout)))
  const dueIntervals = [...intervals].filter(([, interval]) => interval.origin)
  for (const [id, { run }] of [...dueTimeouts, ...dueIntervals]) {
    // In a task of its own, so that an exception is uncaught as it would be. An earlier callback may have cleared it.
    setUnobservedTimeout(() => {
      if (timeouts.has(id)) clearTimeout(id)
      else if (!intervals.has(id)) return
      run()
    })
  }
  await sleep(0)
}

/** Stops waiting for the requests that are still open, such as a long poll. */
export function ignoreOpenRequests() {
  for (const path of requests.values()) if (path) longPollPaths.add(path)
  requests.clear()
}
export const hasSyntaxError = () => uncaughtErrors.some(({ error }) => error instanceof SyntaxError)
export const takeUncaught = () => uncaughtErrors.splice(0).map(({ error, stack }) => describeError(error, stack))

export const recordLog = (args) => loggedErrors.push(withStackTrace({ args, followsNetworkFailure: isHandlingNetworkFailure() }))

/** Returns the errors logged since the previous call. The host only logs the errors that it catches. */
export const takeLogged = () =>
  loggedErrors.splice(0).map(({ args, location, followsNetworkFailure }) => {
    const error = describeError(args.find((arg) => arg instanceof Error) ?? args.at(-1))
    const isNetworkError = error.isNetworkError || followsNetworkFailure
    return { text: typeof args[0] === 'string' ? args[0] : '', error: { ...error, location: error.location ?? location, isNetworkError } }
  })

export const listAttachedElements = () =>
  [...attachedElements]
    .filter(([element, record]) => element.isConnected && record.location)
    .map(([element, { location }]) => ({ element, location }))
    .filter(({ element }, _index, all) => !all.some((other) => other.element.contains(element.parentNode)))

export function listActiveEffects() {
  return [
    ...filterPluginRecords(intervals.values()).map(({ delay, location }) => ({ description: `a timer that fires every ${delay} ms`, location })),
    ...filterPluginRecords(listeners)
      .filter(({ signal }) => !signal?.aborted)
      .map(({ name, type, location }) => ({ description: `a "${type}" listener on ${name}`, location })),
  ]
}
