export const inject = ['systemPrompt', 'tools', 'commands']
export function apply(ctx) {
  ctx.systemPrompt.section({ name: 'sample', order: 700, text: 'Prefer short answers.' })
  ctx.tools.register({
    name: 'sample_echo', description: 'Repeats a word.', execute: async ({ word = '' }) => word,
    parameters: { type: 'object', properties: { word: { type: 'string' } } },
    output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
  })
  const text = () => `Saved ${crypto.randomUUID()} in ${process.env.DSH_HOME} at ${new Date().toISOString()}`
  ctx.commands.register({ name: 'sample', description: 'A sample.', handler: () => ({ kind: 'success', text: text() }) })
}
