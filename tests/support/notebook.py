"""A plugin with tools, commands, switches and a model provider, and one edit for each fault that it can have."""

SOURCE = """
import fs from 'node:fs'
import { randomUUID } from 'node:crypto'
import { LlmAdapter, LlmError } from '@deepseek-ai/dsh-llm'
import z from '@deepseek-ai/schemastery'
export const inject = ['commands', 'llm', 'systemPrompt', 'tools']
export const Config = z.object({
  sharing: z.boolean().default(false), unsupported: z.boolean().default(false),
  order: z.union(['new', 'old']).default('new'),
})
const text = {type: 'string'}
export function apply(ctx, config) {
  if (config.unsupported) throw new Error('unsupported: not on this host')
  const notes = new Map()
  const tool = (name, properties, required, execute, scope = ctx) => scope.tools.register({name, description: 'x',
    execute, parameters: {type: 'object', properties, required},
    output: {schema: text, render: (_, text) => [{type: 'text', text}]}})
  const listNotes = () => (config.order === 'old' ? [...notes.values()].reverse() : [...notes.values()])
  tool('note_add', {content: text, tags: {type: 'array', items: text}}, ['content'], async ({content, tags}) => {
    const id = randomUUID()
    notes.set(id, {content, tags: (tags ?? []).map((tag) => tag.trim())})
    return JSON.stringify({id})
  })
  tool('note', {action: {type: 'string', enum: ['count', 'show', 'delete']}, id: text}, ['action'],
  async ({action, id}) => {
    if (action === 'count') return String(listNotes().length)
    if (!notes.has(id)) throw new Error(`There is no note ${id}.`)
    return action === 'show' ? notes.get(id).content.trim() : String(notes.delete(id))
  })
  tool('measure', {image: {type: 'string', description: 'Path of a PNG file'}}, ['image'], async ({image}) => {
    const bytes = fs.readFileSync(image)
    if (bytes.toString('latin1', 1, 4) !== 'PNG') throw new TypeError('image is not a PNG file')
    return `width ${bytes.readUInt32BE(16)}`
  })
  tool('lookup', {url: text}, ['url'], async ({url}) => fetch(url).then((reply) => reply.text(), (error) => {
    ctx.logger.error(`lookup failed: ${error.message}`)
    throw error
  }))
  let isUnlocked = false
  tool('unlock', {}, [], async () => {
    if (!isUnlocked) tool('unlocked', {}, [], async () => 'open')
    return String((isUnlocked = true))
  })
  if (config.sharing) tool('share', {}, [], async () => 'shared')
  ctx.inject(['webServer'], (scope) => void tool('web_only', {}, [], async () => 'web', scope))
  ctx.commands.register({name: 'notes', description: '管理笔记', input: {hint: '[子命令]'}, handler({rawInput}) {
    const [subcommand, operand] = rawInput.trim().split(/\\s+/)
    if (subcommand === 'mode' && !operand) return {kind: 'error', text: '可选：brief、full'}
    if (subcommand === 'mode') return {kind: 'success', text: operand === 'full' ? 'all of it' : 'some'}
    if (subcommand === 'find') return {kind: 'success', text: (operand ?? '').toLowerCase()}
    return {kind: 'error', text: '用法：/notes find <关键词>；/notes mode'}
  }})
  ctx.systemPrompt.section({name: 'notes', order: 1, interpolate: false,
    text: () => listNotes().map((n) => n.content).join()})
  ctx.on('agent/pre-step', async ({turn, step, agent}, next) =>
    (turn === 1 && step === 1 && notes.size && agent.id, next()))
  ctx.llm.registerAdapter(['notebook'], new (class extends LlmAdapter {
    async listModels(provider) { return [{provider, id: 'small', name: 'Small'}] }
    async *stream({messages}) {
      throw new LlmError(`Set NOTEBOOK_KEY to send ${messages.length} messages.`, 'MISSING_CREDENTIAL')
    }
  })())
}
"""

EDITS = {
    "optional argument": ("(tags ?? []).map", "tags.map"),
    "enum value": ("String(listNotes().length)", "listNotes().length"),
    "returned id": ("notes.get(id).content.trim()", "notes.get(id).text.trim()"),
    "real image": ("bytes.readUInt32BE(16)", "bytes.header.width"),
    "later tool": ("async () => 'open'", "async () => open()"),
    "stored braces": ("interpolate: false,", ""),
    "host exit": ("async () => 'open'", "async () => process.exit(3)"),
    "endless loop": ("bytes.readUInt32BE(16)", "[...(function* () { for (;;); })()]"),
    "missing operand": ("(operand ?? '').toLowerCase()", "operand.toLowerCase()"),
    "second subcommand": ("'all of it'", "allOfIt"),
    "switched tool": ("async () => 'shared'", "async () => config.server.url"),
    "web tool": ("async () => 'web'", "async () => scope.webServer.routes.all.join()"),
    "provider": ("messages.length", "messages.history.length"),
    "new conversation": ("notes.size && agent.id", "notes.size && agent.session.events.length"),
    "changing prompt": (".join()})", ".join() + (notes.size ? Math.random() : '')})"),
}


def build_notebook(*faults):
    source = SOURCE
    for old, new in (EDITS[fault] for fault in faults):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source
