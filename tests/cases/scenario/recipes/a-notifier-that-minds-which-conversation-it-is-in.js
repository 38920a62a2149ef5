export function apply(ctx) {
  const said = new WeakMap()
  ctx.on('session/event', (session, { type, data }) => {
    if (session.header.origin === 'subagent') return
    if (type === 'assistant/message') said.set(session, data.message.content[0]?.text)
    if (type !== 'turn/end' || data.reason.kind !== 'completed') return
    fetch(process.env.NOTIFY_URL, { method: 'POST', body: JSON.stringify({ text: said.get(session) }) }).catch(() => {})
  })
}
