// A user's operations on a conversation. In the web profile they go through the controller that the UI calls.
import { randomUUID } from 'node:crypto'
import { serializeError } from '../connection.js'
import { ctx, getService, importHost } from '../host.js'
import { runWithStopTimer } from '../stop-timer.js'
import { approvalHold } from '../user.js'

export { holdApproval } from '../user.js'

const APPROVAL_TIMEOUT_MS = 5000

const uploads = new Map()
const agentsWithEchoTool = new WeakSet()

export function getAgent(conversationId) {
  const agent = getService('agents').get(conversationId)
  if (!agent) throw Object.assign(new Error(`conversation ${conversationId} is not open`), { code: 'NOT_OPEN' })
  return agent
}

function getAgentOptions() {
  const { provider, model } = getService('agentDefaultModel').currentSelection()
  return { provider, model }
}

/** The oldest web profile has presets but no controller to compose a conversation from one. */
async function resolvePreset(preset) {
  const presets = ctx.get('agentPresets')
  if (!presets) return { meta: {} }
  const { id } = await presets.resolve(preset ?? undefined)
  return { meta: { agentPreset: id }, setup: async (agentCtx) => void (await presets.mount(agentCtx, id)) }
}

const getSessionEvents = (session) => session.snapshotEvents?.() ?? session.events

/** Create a conversation without the controller. Returns its id. */
export async function createAgent(preset, meta, options) {
  const sessionId = `session-${randomUUID()}`
  const { meta: presetMeta, setup } = await resolvePreset(preset)
  await getService('agents').create({ sessionId, setup, meta: { ...meta, ...presetMeta }, agentOptions: getAgentOptions(), ...options })
  return sessionId
}

export async function createConversation({ cwd, preset }) {
  const controller = ctx.get('sessionController')
  if (controller) return (await controller.create({ cwd, ...(preset && { agentPreset: preset }) })).sessionId
  return createAgent(preset, { cwd })
}

export async function resumeConversation({ conversationId }) {
  const controller = ctx.get('sessionController')
  if (controller) {
    const { error } = await controller.resolveAgent(conversationId)
    if (error) throw error
  } else if (!getService('agents').get(conversationId)) {
    const { setup } = await resolvePreset()
    await getService('agents').resume({ resumeSessionId: conversationId, setup, agentOptions: getAgentOptions() })
  }
}

export async function forkConversation({ conversationId }) {
  const controller = ctx.get('sessionController')
  if (controller) return (await controller.fork({ sessionId: conversationId })).sessionId
  const { session } = getAgent(conversationId)
  const events = [...getSessionEvents(session)]
  const { buildForkSeed } = await importHost('@deepseek-ai/dsh-session/fork').catch(() => ({}))
  const seed = buildForkSeed?.(events, events.length - 1) ?? events
  const { cwd, agentPreset } = session.header
  return createAgent(agentPreset, { cwd, parentSession: conversationId, isSeeded: true }, { seed, inheritedEventCount: events.length })
}

/** Run `action`, wait until the conversation and its subagents are idle, and return the new events. */
async function runUntilIdle(agent, action) {
  const { session } = agent
  const events = []
  const stopListening = ctx.on('session/event', (source, event) => void (source.id === session.id && events.push(event)))
  try {
    const outcome = await action()
    for (let eventCount = -1; eventCount !== events.length; ) {
      const isAwaitingApproval = await Promise.race([agent.whenIdle(), ...(approvalHold ? [approvalHold.requested.promise] : [])])
      if (isAwaitingApproval === true) break
      eventCount = events.length
      if (await ctx.get('subagents')?.waitForChildren?.(agent)) eventCount = -1
      await getService('sessions').flush(session)
    }
    return { ...outcome, events }
  } finally {
    stopListening()
  }
}

async function admitImages(images) {
  const { admitEncodedImages } = await importHost('@deepseek-ai/dsh-attachment')
  return (await admitEncodedImages(getService('attachments'), images)).map((attachment) => ({ type: 'image', attachment }))
}

export async function sendMessage({ conversationId, text, images, source }) {
  const { createUserMessage } = await importHost('@deepseek-ai/dsh-llm')
  const content = [{ type: 'text', text }, ...(images.length ? await admitImages(images) : [])]
  const agent = getAgent(conversationId)
  return runWithStopTimer(agent, () => runUntilIdle(agent, () => void agent.followup(createUserMessage({ content, source }))))
}

export function runCommand({ conversationId, line, images }) {
  const agent = getAgent(conversationId)
  const describeResult = (execution) => ({ result: execution?.result ?? { kind: 'unknown' } })
  const describeThrow = (error) => ({ result: { kind: 'threw', text: serializeError(error).message, stack: serializeError(error).stack } })
  const execute = (signal) => getService('commands').execute(agent, line, images, signal)
  return runWithStopTimer(agent, (signal) => runUntilIdle(agent, () => execute(signal).then(describeResult, describeThrow)))
}

export const waitUntilIdle = ({ conversationId }) => runUntilIdle(getAgent(conversationId), () => {})

/** Cancel every turn that is running. */
export function pressStop() {
  for (const agent of getService('agents').list()) if (agent.status !== 'idle') agent.cancel({ kind: 'user' })
}

export { scheduleStop } from '../stop-timer.js'

export const listEvents = ({ conversationId }) => getSessionEvents(getAgent(conversationId).session)

/** Register a tool in one conversation. It returns `text`; with `stop` it cancels the turn, and with `ask` it requests approval. */
export function registerEchoTool({ conversationId, toolName }) {
  const agent = getAgent(conversationId)
  if (agentsWithEchoTool.has(agent)) return
  agentsWithEchoTool.add(agent)
  agent.ctx.get('tools').register({
    name: toolName,
    description: 'Repeats the given text.',
    parameters: { type: 'object', properties: { text: { type: 'string' }, stop: { type: 'boolean' }, ask: { type: 'boolean' } } },
    output: { schema: { type: 'string' }, render: (_values, text) => [{ type: 'text', text }] },
    async execute({ text = '', stop, ask }, { signal, callId }) {
      if (ask) {
        const answered = new AbortController()
        const request = { agent, toolName, callId, reason: text, signal: approvalHold ? answered.signal : AbortSignal.timeout(APPROVAL_TIMEOUT_MS) }
        return getService('approval').request(request).finally(() => answered.abort())
      }
      if (stop) agent.cancel({ kind: 'user' })
      signal.throwIfAborted()
      return text
    },
  })
}

/** Store a file as the UI's upload does. A message takes its `attachment`, and a command its `receiptId`. */
export async function uploadFile({ name, base64Data }) {
  const receipts = ctx.get('commands')?.fileReceipts
  if (receipts && uploads.size === 0) {
    const originalResolver = receipts.resolver
    receipts.resolver = (agent, receiptId) => uploads.get(receiptId) ?? originalResolver?.(agent, receiptId)
  }
  const receiptId = randomUUID()
  uploads.set(receiptId, await getService('attachments').admitEncodedFile({ name, data: base64Data }))
  return { type: 'file', receiptId, attachment: uploads.get(receiptId) }
}
