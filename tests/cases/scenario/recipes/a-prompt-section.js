import z from '@deepseek-ai/schemastery'

export const inject = ['systemPrompt']
export const Config = z.object({ language: z.string().default('English').volatile() })

export function apply(ctx, config) {
  ctx.systemPrompt.section({ name: 'language', order: 500, text: () => `Answer in ${config.language.get()}.` })
}
