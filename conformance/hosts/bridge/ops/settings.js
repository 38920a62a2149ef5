// A row's config as the settings page saves it, and the places where a setting can show.
import { ctx, service } from '../host.js'
import { agentOf } from './agents.js'
import { entryOf, update } from './rows.js'

/** Write the row's whole config to the profile and apply it. Hosts with no editor only apply it. */
export async function save({ id, config }) {
  const editor = ctx.get('configEditor')
  if (!editor) return update({ id, options: { config } })
  await editor.edit(entryOf(id), () => config)
  await ctx.root.loader.await()
}

/** Apply `edits` to volatile fields through the settings page's service. Returns whether the row was remounted. */
export async function saveFields({ id, edits }) {
  const entry = entryOf(id)
  const before = entry.fiber.config
  await service('settings').mutate(id, edits)
  await ctx.root.loader.await()
  return entry.fiber.config !== before
}

/** Reload the profile now, as the host's file watcher does about 2 s after a save. */
export async function reloadProfile() {
  const hmr = ctx.get('hmr')
  if (hmr?.reconcileProfile) await hmr.runExclusive(() => hmr.reconcileProfile())
}

function* fieldsOf(schema, path) {
  if (schema?.type === 'intersect') for (const part of schema.list) yield* fieldsOf(part, path)
  if (schema?.type === 'object') for (const [key, inner] of Object.entries(schema.dict)) yield* fieldsOf(inner, [...path, key])
  const fixed = schema?.type === 'union' && schema.list.every(({ type }) => type === 'const')
  const choices = fixed ? schema.list.map(({ value }) => value) : schema?.type === 'boolean' ? [true, false] : []
  const plain = choices.filter((choice) => ['string', 'number', 'boolean'].includes(typeof choice))
  if (plain.length > 1) yield { name: path.join('.'), choices: plain, default: schema.meta?.default, volatile: !!schema.meta?.volatile }
}

/** The row's config fields that take one of a few values. */
export const choices = ({ id }) => [...fieldsOf(entryOf(id).fiber?.runtime?.Config, [])]

export const title = ({ id }) => service('sessionTitle').get(agentOf(id).session)?.title ?? ''

/** The prompt that each conversation would get now, without taking a turn. */
export function prompts({ ids }) {
  return Promise.all(
    ids.map(agentOf).map(async (agent) => {
      const { sections } = await service('systemPrompt').assemble({ agent, scope: agent })
      return sections.map(({ text }) => text).join('\n')
    }),
  )
}
