// Intercepts the host's client as it boots, and records what the plugin registers.
import { recordLog } from './activity.js'
import { options } from './options.js'
import { observeProps } from './props.js'

export const client = {
  modules: undefined,
  root: undefined,
  isResumed: false,
  entries: new WeakSet(), // the plugin's slot entries
  commands: new WeakSet(), // its command contributions and decorations
  crashes: [],
  importErrors: new Map(), // by package; the host clears its own record whenever it fetches the list of clients
}

export const getService = (name) => client.root.get(name)
export const isPluginFiber = (fiber) => options.packages.includes(fiber?.entry?.options.name)

function wrapMethod(object, method, wrapper) {
  const original = object[method]
  object[method] = function (...args) {
    return wrapper.call(this, (newArguments = args) => original.apply(this, newArguments), ...args)
  }
}

function watchSlots(registry) {
  let isListening = false
  wrapMethod(registry.prototype, '_register', function (register, entryOptions, component, ...rest) {
    const { name, id, key } = entryOptions
    if (!isListening) this.onEntryError((slot, entry, error) => client.crashes.push({ slot, entry, error }))
    isListening = true
    if (!isPluginFiber(this.ctx.fiber)) return register()
    const before = new Set(this.entries(name))
    const dispose = register([entryOptions, observeProps([name, id ?? key].filter(Boolean).join('/'), component), ...rest])
    for (const entry of this.entries(name)) if (!before.has(entry)) client.entries.add(entry)
    return dispose
  })
}

function watchCommands(runtime) {
  for (const method of ['register', 'decorate']) {
    wrapMethod(runtime.prototype, method, function (register, command) {
      if (isPluginFiber(this.ctx.fiber)) client.commands.add(command)
      return register()
    })
  }
}

let resolveBoot
const bootResumed = new Promise((resolve) => (resolveBoot = resolve))

/** Lets the app connect and the plugin start. Until then the page only loads code, while the host is being seeded. */
export function resumeBoot(conversationId) {
  if (conversationId) localStorage.setItem('dsh.sessions.current', JSON.stringify({ sessionId: conversationId }))
  client.isResumed = true
  resolveBoot()
}

function watchModules(modules) {
  client.modules = modules
  wrapMethod(modules, 'import', async (load, id) => {
    if (id === '@deepseek-ai/dsh-client-connection' || options.packages.includes(id)) await bootResumed
    const exports = await load().catch((error) => {
      if (!client.importErrors.has(id)) client.importErrors.set(id, error)
      throw error
    })
    if (id === '@deepseek-ai/dsh-client-ui-renderer') watchSlots(exports.SlotRegistry)
    if (id === '@deepseek-ai/dsh-client-ui-commands') watchCommands(exports.CommandUiRuntime)
    return exports
  })
  wrapMethod(modules.entries, 'start', (start, loader) => {
    client.root = loader.ctx.root
    client.root.logger.exporter({ levels: { default: 2 }, export: ({ args }) => recordLog(args) })
    return start()
  })
}

export function interceptClient() {
  let loader
  Object.defineProperty(window, '__ModuleLoader__', {
    configurable: true,
    get: () => loader,
    set(value) {
      loader = value
      if (client.modules) return
      wrapMethod(value, 'create', (create) => {
        const modules = create()
        watchModules(modules)
        return modules
      })
    },
  })
}

export function listPluginFibers() {
  if (!client.root) return []
  return [...client.root.registry.values()].flatMap((runtime) => [...runtime.fibers]).filter(isPluginFiber)
}

export function listServiceNames() {
  const { store } = client.root.reflect
  return Reflect.ownKeys(store).map((key) => store[key].name)
}

/** Gives the page the list of clients with or without the plugin's, as the host does when the plugin is toggled. */
export async function setLoaded(isLoaded) {
  const boot = window.__DSH_BOOT__
  const isIncluded = (id) => isLoaded || !options.packages.includes(id)
  const batches = boot.batches.map((batch) => ({ ...batch, entries: batch.entries.filter(isIncluded) }))
  await client.modules.entries.sync({
    ...boot,
    entries: boot.entries.filter(({ id }) => isIncluded(id)),
    batches: batches.filter(({ entries }) => entries.length),
  })
  return client.modules.entries.state.getSnapshot().failures.map(({ message }) => message)
}
