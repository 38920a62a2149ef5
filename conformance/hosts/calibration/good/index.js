// A healthy plugin. Its prompt section, tool and command each return TEXT.
const TEXT = 'The calibration plugin is here.'

export const inject = ['commands', 'systemPrompt', 'tools']

export function apply(ctx) {
  ctx.systemPrompt.section({ name: 'calibration', order: 700, text: TEXT })
  ctx.commands.register({ name: 'calibration', description: TEXT, handler: () => ({ kind: 'success', text: TEXT }) })
  ctx.tools.register({
    name: 'calibration',
    description: 'Says that the plugin is here.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_values, text) => [{ type: 'text', text }] },
    execute: async () => TEXT,
  })
}
