// Forwards the host's questions and approval requests to the fake user, unless a plugin answers them first.
import { callPython, sendNotice, serializeError } from './connection.js'

// The web profile waits for a browser, and a plugin may wait for a remote device.
const LISTENER_TIMEOUT_MS = 2000
const UNANSWERED = Symbol()

/** While it is set, an approval request resolves `requested`, and the fake user answers only after `released`. */
export let approvalHold

export function holdApproval({ isHeld }) {
  approvalHold?.released.resolve()
  approvalHold = isHeld ? { requested: Promise.withResolvers(), released: Promise.withResolvers() } : undefined
}

async function answerWithFallback(callListeners, askFakeUser) {
  let timer
  const timeout = new Promise((resolve) => (timer = setTimeout(resolve, LISTENER_TIMEOUT_MS, UNANSWERED).unref()))
  const answer = await Promise.race([callListeners(), timeout]).finally(() => clearTimeout(timer))
  return answer === UNANSWERED ? askFakeUser() : answer
}

export function installFakeUser(ctx) {
  ctx.on('user-questions/request', async ({ questions }, next) => {
    const listenerResult = (async () => next())()
    const callListeners = () => listenerResult.catch((error) => (error?.code === 'NO_PROVIDER' ? UNANSWERED : Promise.reject(error)))
    return answerWithFallback(callListeners, async () => (await callPython('questions', questions)) ?? listenerResult)
  }, { prepend: true })
  ctx.on('approval/request', async ({ toolName }, next) => {
    const listenerResult = (async () => next())()
    // The host would swallow this error.
    listenerResult.catch((error) => sendNotice('approval-error', serializeError(error)))
    const callListeners = () => listenerResult.then((outcome) => (outcome === 'unavailable' ? UNANSWERED : outcome))
    const askFakeUser = async () => (await callPython('approval', toolName)) ?? listenerResult
    if (!approvalHold) return answerWithFallback(callListeners, askFakeUser)
    const { requested, released } = approvalHold
    requested.resolve(true)
    const userAnswer = released.promise.then(() => UNANSWERED)
    const answer = await Promise.race([callListeners().then((outcome) => (outcome === UNANSWERED ? userAnswer : outcome)), userAnswer])
    return answer === UNANSWERED ? askFakeUser() : answer
  }, { prepend: true })
}
