// Uses what a plugin contributes in the way that the host's own features do.
import { getService, importHost } from '../host.js'
import { getAgent } from './agents.js'

const PROJECTION_FUNCTIONS = ['stateSchema.parse', 'wire.viewSchema.parse']

export async function loadSkill({ conversationId, name }) {
  const agent = getAgent(conversationId)
  const skill = await getService('skills').get(name, { cwd: agent.session.header.cwd, scope: agent })
  return skill && { content: skill.content, directory: skill.resourceBase?.kind === 'directory' ? skill.resourceBase.path : '' }
}

export function addCompleteSection({ conversationId, text }) {
  getAgent(conversationId).ctx.get('systemPrompt').section({ name: 'conformance:complete', order: 0, text, complete: true })
}

export const listModels = async ({ provider }) => (await getService('llm').listModels(provider)).map(({ id }) => id)

/** Make the provider calls that the model picker and the agent loop make before a request is sent. */
export async function prepareProvider({ provider }) {
  const llm = getService('llm')
  const [firstModel] = await llm.listModels(provider)
  if (!firstModel) return
  await llm.resolveModelInfo(provider, firstModel.id)
  await llm.prepareCall?.({ provider, model: firstModel.id })
}

/** The names of the conversation's projections that the host could not send to its UI. */
export async function listNonJsonProjections({ conversationId }) {
  const { values } = getService('sessionProjections').snapshot(getAgent(conversationId).session)
  const { isJsonValue } = await importHost('@deepseek-ai/dsh-util-values').catch(() => importHost('@deepseek-ai/dsh-session'))
  return Object.keys(values).filter((key) => !isJsonValue(values[key]))
}

/** For each projection, the paths of the functions that the host calls and its definition lacks. */
export function listMissingProjectionFunctions() {
  const isMissing = (definition, path) =>
    (definition.wire || !path.startsWith('wire.')) &&
    typeof path.split('.').reduce((value, key) => value?.[key], definition) !== 'function'
  const entries = [...(getService('sessionProjections').registrations ?? [])]
  return Object.fromEntries(entries.map(([key, { def }]) => [key, PROJECTION_FUNCTIONS.filter((path) => isMissing(def, path))]))
}
