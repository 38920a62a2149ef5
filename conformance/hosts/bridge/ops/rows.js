// The loader's rows: their states, and updates in the running host.
import { serializeError } from '../connection.js'
import { ctx, listEntries } from '../host.js'

// As in overlay.py.
const BRIDGE_ROW_IDS = ['dsh-conformance', 'dsh-conformance-model']
// Indexed by `fiber.state`.
const STATES = ['waiting', 'loading', 'active', 'failed', 'disposed', 'unloading']

export function getEntry(id) {
  const entry = listEntries().find((candidate) => candidate.options.id === id)
  if (!entry) throw Object.assign(new Error(`there is no row "${id}"`), { code: 'NO_ROW' })
  return entry
}

async function getRowState(entry) {
  const { fiber } = entry
  try {
    if (entry.disabled) return { state: 'disabled' }
    // A failed import leaves no fiber and no error, so import the module again.
    if (!fiber) await entry.parent.tree.import(entry.options.name)
    if (fiber?.state === 3) await fiber.await()
  } catch (error) {
    return { state: 'failed', error: serializeError(error) }
  }
  const missingServices = fiber?.state === 0 ? Object.keys(fiber.inject).filter((name) => !fiber.ctx.get(name)) : []
  return { state: STATES[fiber?.state ?? 3], missingServices }
}

export async function listRows() {
  await ctx.root.loader.await()
  const entries = listEntries().filter((entry) => entry.parent.ctx.fiber.entry && !BRIDGE_ROW_IDS.includes(entry.options.id))
  const rows = entries.map(async (entry) => {
    const { id, name, config } = entry.options
    return { id, name: name ?? '', config: config ?? null, ...(await getRowState(entry)) }
  })
  return Promise.all(rows)
}

export const getRowConfig = ({ rowId }) => getEntry(rowId).options.config ?? {}

/** Apply `options`, such as `{config}` or `{disabled}`, to a live row. The profile's files do not change. */
export async function updateRow({ rowId, options }) {
  const entry = getEntry(rowId)
  const previousFiber = entry.fiber
  await entry.update(options)
  await previousFiber?.await().catch(() => {})
  await ctx.root.loader.await()
}
