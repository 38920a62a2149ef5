// A record for each call of a timer's callback. ops/idle.js counts in it what the call reads.
const MAX_RECORDED_RUNS = 2000

/** The runs since ops/idle.js last emptied this array. */
export const timerRuns = []

export function createTimerRun(ownerId, { stack, ms }) {
  const run = { ownerId, callSite: stack.split('\n')[0], ms, logIds: new Set(), paths: new Set(), byteCount: 0 }
  if (timerRuns.length < MAX_RECORDED_RUNS) timerRuns.push(run)
  return run
}
