import { createUserMessage } from '@deepseek-ai/dsh-llm'

export const inject = ['agents']

export function apply(ctx) {
  const said = new WeakMap()
  ctx.on('session/event', (session, { type, data }) => {
    if (type === 'assistant/message') said.set(session, data.message.content[0]?.text)
    if (type !== 'turn/end' || data.reason.kind !== 'completed' || said.get(session) !== 'To be continued') return
    const message = createUserMessage({ content: [{ type: 'text', text: 'Carry on.' }], source: { kind: 'user' } })
    setImmediate(() => ctx.agents.get(session.id)?.followup(message))
  })
}
