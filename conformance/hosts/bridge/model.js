// The fake model's loader row: the host's adapter serializes each request, and Python's reply comes back as chunks.
import { loadAdapter } from './adapter.js'
import { callPython } from './connection.js'
import { getService, importHost } from './host.js'

export const name = 'dsh-conformance-model'
export const inject = ['llm']

function* generateChunks(reply) {
  let index = 0
  if (reply.reasoning) {
    yield { type: 'block-start', index, blockType: 'reasoning' }
    yield { type: 'reasoning-delta', index, text: reply.reasoning }
    yield { type: 'block-end', index: index++, block: { type: 'reasoning', text: reply.reasoning } }
  }
  if (reply.text) {
    yield { type: 'block-start', index, blockType: 'text' }
    yield { type: 'text-delta', index, text: reply.text }
    if (reply.stop) return
    yield { type: 'block-end', index: index++, block: { type: 'text', text: reply.text } }
  }
  for (const { id, name, arguments: values } of reply.calls) {
    const json = JSON.stringify(values)
    yield { type: 'block-start', index, blockType: 'tool-call' }
    yield { type: 'tool-call-delta', index, id, name, argumentsDelta: json }
    yield { type: 'block-end', index: index++, block: { type: 'tool-call', id, name, arguments: json } }
  }
  if (reply.usage) yield { type: 'usage', usage: reply.usage }
}

/** Remove the demo model's reasoning efforts from the web UI's model picker, so that screenshots show only its name. */
function hideEffortPicker(ctx, provider) {
  ctx.inject(['sessionController'], (scope) => {
    const prototype = Object.getPrototypeOf(scope.sessionController)
    const { modelCatalog } = prototype
    if (!modelCatalog) return
    prototype.modelCatalog = async function () {
      const catalog = await modelCatalog.call(this)
      for (const entry of catalog.groups.find(({ id }) => id === provider)?.models ?? []) delete entry.reasoning
      return catalog
    }
    scope.effect(() => () => void (prototype.modelCatalog = modelCatalog))
  })
}

export async function apply(ctx, { provider, model, replacedProvider, hidesEffort }) {
  const { LlmError } = await importHost('@deepseek-ai/dsh-llm')
  const alias = { id: model, name: 'Demo model' }
  const { DeepSeekAdapter, dependencies, serializeRequest } = await loadAdapter(ctx, alias)
  if (hidesEffort) hideEffortPicker(ctx, provider)

  class FakeAdapter extends DeepSeekAdapter {
    providerInfo(route) {
      return { id: route, name: route }
    }

    async listModels(route) {
      return route === provider ? [{ provider, ...alias, inputModalities: ['text', 'image'] }] : []
    }

    async prepareCall(route, id, signal) {
      const modelInfo = await this.resolveModel(route, id, signal)
      // The picker also shows the default effort once it is in the log. The adapter applies that default by itself.
      if (hidesEffort) modelInfo.reasoning = { efforts: modelInfo.reasoning.efforts }
      return { model: modelInfo, stream: (request) => this.stream(request) }
    }

    async *stream(request) {
      const { sessionId, purpose, system, messages, tools, signal } = request
      const payload = await serializeRequest(request)
      const reply = await callPython('model', { request: { conversation: sessionId, purpose, system, messages, tools }, payload })
      yield* generateChunks(reply)
      if (reply.stop) getService('agents').get(sessionId)?.cancel({ kind: 'user' })
      signal?.throwIfAborted()
      if (reply.error) throw new LlmError(reply.error, reply.errorCode)
      yield { type: 'finish', reason: { kind: reply.calls.length ? 'tool-calls' : 'stop' } }
    }
  }

  ctx.llm.registerAdapter([provider], new FakeAdapter(dependencies))
  // Plugins name the real provider for side requests. One that supplies that provider itself has done so by now.
  ctx.root.loader.await().then(() => {
    const isRegistered = ctx.fiber.uid === null || ctx.get('llm').listProviders().some(({ id }) => id === replacedProvider)
    if (!isRegistered) ctx.get('llm').registerAdapter([replacedProvider], new FakeAdapter(dependencies))
  }).catch(() => {})
}
