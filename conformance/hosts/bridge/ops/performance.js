// Creates a long conversation, and measures event loop stalls and memory.
import childProcess from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { syncBuiltinESMExports } from 'node:module'
import v8 from 'node:v8'
import vm from 'node:vm'
import { wrapPluginCalls } from '../instrumentation.js'
import { createAgent, getAgent, listEvents } from './agents.js'

const TURN_EVENT_TYPES = ['turn/start', 'step/start', 'user/message', 'assistant/message', 'step/end', 'turn/end']

function copyEvent(event, turn, text) {
  const data = structuredClone(event.data)
  if ('turn' in data) data.turn = turn
  const message = data.message ?? (data.content && data)
  if (message) Object.assign(message, { id: randomUUID(), content: [{ type: 'text', text }] })
  const { sourceEventSeqs: _, ...rest } = event
  return { ...rest, data }
}

/** Create a conversation of `turnCount` turns, each a copy of the first turn of `templateId` with `text` as its messages. */
export async function createLongConversation({ templateId, turnCount, text }) {
  const log = listEvents({ conversationId: templateId })
  const seed = log.slice(0, log.findIndex(({ type }) => type === 'turn/end') + 1)
  const templateEvents = TURN_EVENT_TYPES.map((step) => seed.find(({ type, data }) => type === step && (data.source?.kind ?? 'user') === 'user'))
  for (let turn = 2; turn <= turnCount; turn++) {
    for (const event of templateEvents.filter(Boolean)) seed.push({ ...copyEvent(event, turn, `${turn}. ${text}`), seq: seed.length })
  }
  const { cwd, agentPreset } = getAgent(templateId).session.header
  return createAgent(agentPreset, { cwd }, { seed })
}

// CPU time, which does not depend on the machine's load.
function getCpuMs() {
  const { user, system } = process.threadCpuUsage?.() ?? process.cpuUsage()
  return (user + system) / 1000
}

let meter
let longestWait = { ms: 0, stack: '' }

/** Time the calls that block the event loop without using the CPU. */
export function timeBlockingCalls() {
  for (const [owner, name] of [[childProcess, 'execSync'], [childProcess, 'execFileSync'], [childProcess, 'spawnSync'], [Atomics, 'wait']]) {
    wrapPluginCalls(owner, name, (original, args, stack) => {
      const startTime = performance.now()
      try {
        return original(...args)
      } finally {
        const ms = performance.now() - startTime
        if (ms > longestWait.ms) longestWait = { ms, stack }
      }
    })
  }
  syncBuiltinESMExports()
}

export function startStallMeter() {
  longestWait = { ms: 0, stack: '' }
  meter = { lastCpuMs: getCpuMs(), maxStallMs: 0, timer: setInterval(sampleCpuTime, 2) }
}

function sampleCpuTime() {
  const now = getCpuMs()
  meter.maxStallMs = Math.max(meter.maxStallMs, now - meter.lastCpuMs)
  meter.lastCpuMs = now
}

export function readStallMeter() {
  sampleCpuTime()
  clearInterval(meter.timer)
  return { stallMs: meter.maxStallMs, waitMs: longestWait.ms, waitStack: longestWait.stack }
}

export function getMemoryBytes({ collectGarbage }) {
  if (collectGarbage) {
    v8.setFlagsFromString('--expose-gc')
    vm.runInNewContext('gc')()
  }
  const { heapUsed, external } = process.memoryUsage()
  return heapUsed + external
}
