// Presses Stop in a command, a reply or a tool call that takes too long.
import { ctx } from './host.js'

const STOP_TIMEOUT_MS = 3000
// Tool results postpone Stop only in this first part of a step, which then ends before the step's timeout.
const MAX_POSTPONEMENT_MS = 20_000
// Captured before the instrumentation or a plugin replaces them.
const { setTimeout, clearTimeout } = globalThis

let nextDelayMs = 0

/** Applies to the next message or command only. */
export function scheduleStop({ delaySeconds }) {
  nextDelayMs = delaySeconds * 1000
}

/** Return the result of `action(signal)`. If the conversation ignores Stop, return without waiting for it. */
export async function runWithStopTimer(agent, action) {
  const [delayMs, controller, abandoned] = [nextDelayMs, new AbortController(), Promise.withResolvers()]
  nextDelayMs = 0
  const pressStop = () => {
    timer = setTimeout(() => abandoned.resolve({ isAbandoned: true }), STOP_TIMEOUT_MS)
    controller.abort()
    agent.cancel({ kind: 'user' })
  }
  let timer = delayMs ? setTimeout(pressStop, delayMs) : undefined
  const startTime = performance.now()
  const stopListening = ctx.on('session/event', (session, { type }) => {
    const isPostponable = !controller.signal.aborted && performance.now() - startTime < MAX_POSTPONEMENT_MS
    if (type === 'tool/result' && session.id === agent.id && isPostponable) timer?.refresh()
  })
  try {
    return { ...(await Promise.race([action(controller.signal), abandoned.promise])), isStopped: controller.signal.aborted }
  } finally {
    stopListening()
    clearTimeout(timer)
  }
}
