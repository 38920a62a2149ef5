// Identifies the errors that result from a failed cross-origin request, which the browser context blocks.
const networkErrors = new WeakSet()
const MAX_CAUSE_DEPTH = 10
const ENGINE_ERRORS = [TypeError, ReferenceError, RangeError, SyntaxError]
// The browser offers no hook for `import()`, so its own error is the only evidence.
const IMPORT_FAILURE = /^Failed to fetch dynamically imported module: (\S+)$/
// Unhandled rejections are reported later, but in order. These two delimit those of a failed request's handlers.
const FAILURE_START = Symbol('request failure start')
const FAILURE_END = Symbol('request failure end')
let activeFailureCount = 0
let reportedFailureCount = 0

const isCrossOrigin = (address) => ![undefined, location.origin].includes(URL.parse(address?.url ?? address, document.baseURI)?.origin)

/** Whether the current task runs the handlers of a failed request. */
export const isHandlingNetworkFailure = () => activeFailureCount > 0

export function recordRequestFailure(address, error) {
  if (!isCrossOrigin(address)) return
  if (error) networkErrors.add(error)
  activeFailureCount++
  Promise.reject(FAILURE_START)
  const endFailure = () => {
    activeFailureCount--
    Promise.reject(FAILURE_END)
  }
  scheduler.postTask(endFailure, { priority: 'user-blocking' })
}

/** Records each error that a failure handler throws in place of the original. An engine error is a defect of that handler. */
export function watchNetworkRejections() {
  window.addEventListener('unhandledrejection', (event) => {
    const { reason } = event
    if (reason === FAILURE_START || reason === FAILURE_END) {
      reportedFailureCount += reason === FAILURE_START ? 1 : -1
      event.preventDefault()
      event.stopImmediatePropagation()
    } else if (reportedFailureCount > 0 && reason instanceof Object && !ENGINE_ERRORS.some((type) => reason instanceof type)) {
      networkErrors.add(reason)
    }
  })
}

export function isNetworkError(error, depth = 0) {
  if (!(error instanceof Object) || depth > MAX_CAUSE_DEPTH) return false
  const [, moduleAddress] = (error instanceof TypeError && IMPORT_FAILURE.exec(error.message)) || []
  if (networkErrors.has(error) || (moduleAddress && isCrossOrigin(moduleAddress))) return true
  return [error.cause, ...(error instanceof AggregateError ? error.errors : [])].some((cause) => isNetworkError(cause, depth + 1))
}
