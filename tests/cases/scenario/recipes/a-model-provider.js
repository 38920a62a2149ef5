import { LlmAdapter } from '@deepseek-ai/dsh-llm'

export const inject = ['llm']

export function apply(ctx, config) {
  class Acme extends LlmAdapter {
    async *stream({ model, messages, signal }) {
      const response = await fetch(`${config.baseUrl}/chat`, { method: 'POST', body: JSON.stringify({ model, messages }), signal })
      const { text } = await response.json()
      yield { type: 'block-start', index: 0, blockType: 'text' }
      yield { type: 'text-delta', index: 0, text }
      yield { type: 'block-end', index: 0, block: { type: 'text', text } }
      yield { type: 'finish', reason: { kind: 'stop' } }
    }
  }
  ctx.llm.registerAdapter(['acme'], new Acme())
}
