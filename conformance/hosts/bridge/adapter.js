// Runs the host's own DeepSeek adapter on a request, up to the point where it would call fetch.
import { importHost } from './host.js'

const { stringify } = JSON

/**
 * Load the adapter with its default options, and with `alias` as one more entry of its model catalog.
 * Returns the class, its constructor argument, and `serializeRequest`.
 */
export async function loadAdapter(ctx, alias) {
  const { LlmError, resolveImageAttachmentAccess } = await importHost('@deepseek-ai/dsh-llm')
  const { DeepSeekAdapter, resolveAdapterOptions } = await importHost('@deepseek-ai/dsh-llm-deepseek')
  const defaults = resolveAdapterOptions({})
  const modelInfo = defaults.models.find((entry) => entry.inputModalities?.includes('image')) ?? defaults.models[0]
  const options = { ...defaults, models: [...defaults.models, { ...modelInfo, ...alias, inputModalities: ['text', 'image'] }] }
  const dependencies = {
    options: () => options,
    resolveApiKey: async () => 'unused',
    resolveAuth: async () => ({ headers: {} }),
    resolveUserId: () => 'unused',
    resolveFiles: () => ({ ensureUploaded: async () => ({ record: { fileId: 'file-demo' } }) }),
    resolveAttachments: () => ctx.get('attachments'),
    resolveImageAccess: (attachments, image) =>
      resolveImageAttachmentAccess(attachments, (path) => ctx.get('fs')?.processPathFromHostPath(path), image),
  }

  /** Return the HTTP body as JSON text, which keeps lone surrogates as escapes. Throw if the adapter refuses `request`. */
  async function serializeRequest(request) {
    let payload
    const intercept = (body) => {
      payload ??= stringify(body)
      throw new LlmError('intercepted', 'INTERCEPTED')
    }
    // Adapters before 0.1.2 have no prepareExtensions. They end when they format baseURL, without exposing their body.
    const baseURL = {
      toString() {
        const messages = request.messages.map(({ role, content }) => ({ role, content }))
        intercept({ system: request.system, messages, tools: request.tools })
      },
    }
    const adapter = new DeepSeekAdapter({
      ...dependencies,
      options: () => ({ ...options, baseURL }),
      prepareExtensions: ({ body }) => intercept(body),
    })
    try {
      await adapter.stream(request)[Symbol.asyncIterator]().next()
    } catch (error) {
      // The adapter reports a TypeError on a malformed message as TRANSPORT, which the host would retry for seconds.
      if (!payload && error.code === 'TRANSPORT') {
        throw new LlmError(`the DeepSeek adapter cannot serialize the request: ${error.cause?.message}`, 'INVALID_REQUEST')
      }
      if (!payload) throw error
    }
    return payload
  }

  return { DeepSeekAdapter, dependencies, serializeRequest }
}
