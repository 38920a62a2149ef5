// Counts the conversation logs and files that each run of the plugin's timers reads or rewrites in full.
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { ctx, importHost } from '../host.js'
import { wrapPluginCalls } from '../instrumentation.js'
import { getTimerRun } from '../pending-work.js'
import { timerRuns } from '../timer-runs.js'

const FILE_FUNCTIONS = [
  ...['readFile', 'writeFile'].flatMap((name) => [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]),
  [fs, 'createReadStream'],
]

let isCounting = false

/** `getLogId` gets the receiver and the arguments of `owner[name]`, and returns nothing for a partial read. */
function countLogReads(owner, name, getLogId) {
  const original = owner?.[name]
  if (typeof original !== 'function') return
  owner[name] = function (...args) {
    const logId = getLogId(this, ...args)
    if (logId) getTimerRun()?.logIds.add(logId)
    return original.apply(this, args)
  }
}

function countFileAccess(name, path, argument) {
  const run = getTimerRun()
  if (!run || typeof path === 'number' || (name === 'createReadStream' && (argument?.start || argument?.end))) return
  try {
    run.byteCount += name.startsWith('write') ? Buffer.byteLength(argument) : fs.statSync(path).size
    run.paths.add(String(path))
  } catch {}
}

export async function startCountingReads() {
  if (isCounting) return
  isCounting = true
  const { Session } = await importHost('@deepseek-ai/dsh-session')
  countLogReads(Session.prototype, 'snapshotEvents', (session, fromSeq) => !fromSeq && session.id)
  const persistence = ctx.get('sessionPersistence')
  // Older hosts have the last two.
  for (const name of ['open', 'load', 'inspect']) countLogReads(persistence && Object.getPrototypeOf(persistence), name, (_, id) => id)
  for (const [owner, name] of FILE_FUNCTIONS) {
    wrapPluginCalls(owner, name, (original, args) => (countFileAccess(name, ...args), original(...args)))
  }
  syncBuiltinESMExports()
}

/** The runs since the last call. */
export function takeTimerRuns() {
  return timerRuns.splice(0).map(({ callSite, ms, logIds, paths, byteCount }) => ({ callSite, ms, logCount: logIds.size, fileCount: paths.size, byteCount }))
}
