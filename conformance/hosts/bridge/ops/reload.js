// Simulates a restart in one process: conversations close, and the plugin's modules are evaluated again.
import { createRequire } from 'node:module'
import { sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ctx, getService } from '../host.js'
import { setEnv } from './process.js'
import { getEntry, updateRow } from './rows.js'

const getLoadCache = () => ctx.root.loader.internal?.loadCache
const getLiveAgents = () => getService('agentLoop').ownership?.liveAgents

export const canUnloadPlugin = () => Boolean(getLoadCache() && getLiveAgents())

export async function unloadPlugin({ rowIds, pluginDirectory }) {
  await Promise.all([...getLiveAgents()].map((dispose) => dispose()))
  for (const rowId of rowIds.toReversed()) await updateRow({ rowId, options: { disabled: true } })
  const isInside = (path) => path.startsWith(pluginDirectory + sep)
  for (const url of [...Map.prototype.keys.call(getLoadCache())]) {
    if (url.startsWith('file:') && isInside(fileURLToPath(url))) Map.prototype.delete.call(getLoadCache(), url)
  }
  const { cache } = createRequire(import.meta.url)
  for (const path of Object.keys(cache).filter(isInside)) delete cache[path]
}

export async function loadPlugin({ rowIds, rowId, config, env }) {
  setEnv({ changes: env })
  // The credentials service reads the environment of the launch, which a restart would replace.
  const credentials = ctx.get('credentials')
  if (credentials?.inherited) Object.getPrototypeOf(credentials).inherited = (name) => process.env[name] || undefined
  getEntry(rowId).options.config = config
  for (const id of rowIds) await updateRow({ rowId: id, options: { disabled: null } })
}

const pinnedOptions = new Map()

/** Keep `config` in force when the host reloads the profile, which it does seconds after a save. Null unpins it. */
export function pinRowConfig({ rowId, config }) {
  const entry = getEntry(rowId)
  if (!pinnedOptions.has(entry)) {
    const update = entry.update.bind(entry)
    entry.update = (options, ...rest) => update({ ...options, ...pinnedOptions.get(entry) }, ...rest)
  }
  pinnedOptions.set(entry, config && { config })
}
