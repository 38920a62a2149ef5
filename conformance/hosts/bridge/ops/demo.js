// Conversations at fixed times, with the same ids and durations in every run.
import crypto from 'node:crypto'
import { syncBuiltinESMExports } from 'node:module'
import { pinClock } from '../clock.js'
import { ctx, getService } from '../host.js'

const MODEL_LATENCY_MS = 1800
const MS_PER_TOKEN = 20

let setTime
let now = 0
let idCounter = 0

export function setClock({ timeMs }) {
  setTime ??= pinClock()
  setTime((now = timeMs))
}

export const advanceClock = ({ durationMs }) => setClock({ timeMs: now + durationMs })

/** Advance the clock in each request as a real model would, and make ids deterministic. */
export function prepareDemo() {
  ctx.on('llm/stream', async function* (_request, next) {
    advanceClock({ durationMs: MODEL_LATENCY_MS })
    for await (const chunk of next()) {
      if (chunk.type === 'usage') advanceClock({ durationMs: chunk.usage.outputTokens * MS_PER_TOKEN })
      yield chunk
    }
  })
  crypto.randomUUID = () => {
    const hex = crypto.hash('sha256', String(idCounter++))
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`
  }
  syncBuiltinESMExports()
}

export async function createDemoConversation({ number, timeMs, directory, title, parentId }) {
  setClock({ timeMs })
  const controller = getService('sessionController')
  idCounter = number * 2e9
  const { id: workspaceId } = await getService('workspaceRegistry').create(directory)
  idCounter = number * 2e9 + 1e9
  const { sessionId } = await (parentId ? controller.fork({ sessionId: parentId }) : controller.create({ workspaceId }))
  await controller.rename({ sessionId, title })
  return sessionId
}
