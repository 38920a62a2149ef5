import { createUserMessage } from '@deepseek-ai/dsh-llm'

export const inject = ['commands']

export function apply(ctx) {
  ctx.commands.register({
    name: 'review',
    description: 'Ask for a review',
    input: { hint: '[notes]', attachments: true },
    handler({ agent, rawInput, attachments }) {
      const content = [{ type: 'text', text: `Review this: ${rawInput.trim()}` }, ...attachments]
      agent.followup(createUserMessage({ content, source: { kind: 'user' } }))
      return { kind: 'success', text: 'Review started.' }
    },
  })
}
