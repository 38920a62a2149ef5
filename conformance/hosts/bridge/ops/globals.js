// State that the whole process shares: built-in functions, the methods of the host's services, the environment.
import { ctx } from '../host.js'

const MODULES = ['child_process', 'dns', 'fs', 'fs/promises', 'http', 'https', 'net', 'os', 'path', 'tls']
const CLASSES = [Object, Array, String, Promise, Function, Date, Error]
const getSource = (value) => Function.prototype.toString.call(value)

const functionIds = new WeakMap()
let lastFunctionId = 0
const getFunctionId = (value) => functionIds.get(value) ?? (functionIds.set(value, ++lastFunctionId), lastFunctionId)

function* listOwners() {
  yield* Object.entries({ globalThis, process, console, JSON, Math, 'process.stdout': process.stdout, 'process.stderr': process.stderr })
  for (const name of MODULES) yield [name, process.getBuiltinModule(name)]
  for (const type of CLASSES) yield* [[type.name, type], [`${type.name}.prototype`, type.prototype]]
  const { store } = ctx.root.reflect
  for (const key of Reflect.ownKeys(store)) if (store[key].value instanceof Object) yield [`ctx.${store[key].name}`, store[key].value]
}

// Read from descriptors, because a getter may load a module.
function listFunctions() {
  const functions = new Map()
  for (const [label, owner] of listOwners()) {
    for (let holder = owner; holder === owner || (holder && holder !== Object.prototype && holder !== Function.prototype); holder = Object.getPrototypeOf(holder)) {
      for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
        if (typeof value === 'function' && !functions.has(`${label}.${name}`)) functions.set(`${label}.${name}`, value)
      }
    }
  }
  return functions
}

const getDispatcher = () => globalThis[Symbol.for('undici.globalDispatcher.1')]
let snapshot

export function recordGlobals() {
  snapshot = { functions: listFunctions(), env: { ...process.env }, cwd: process.cwd(), dispatcher: getDispatcher() }
}

export function getGlobalChanges() {
  const replacedFunctions = {}
  for (const [name, current] of listFunctions()) {
    const original = snapshot.functions.get(name)
    // A plugin may restore a bound copy or a proxy of the original, and both stringify as native code.
    const isReplaced = original ? original !== current && getSource(original) !== getSource(current) && !getSource(current).includes('[native code]') : /^(Object|Array|String)\.prototype/.test(name)
    if (isReplaced) replacedFunctions[name] = getFunctionId(current)
  }
  const names = new Set([...Object.keys(snapshot.env), ...Object.keys(process.env)])
  return {
    replacedFunctions,
    envNames: [...names].filter((name) => snapshot.env[name] !== process.env[name]),
    isCwdChanged: snapshot.cwd !== process.cwd(),
    // Loading any copy of undici sets a plain Agent if there is none.
    isDispatcherChanged: getDispatcher() !== snapshot.dispatcher && Boolean(snapshot.dispatcher || !/^_?Agent\d*$/.test(getDispatcher().constructor.name)),
    processListeners: Object.fromEntries(process.eventNames().map((event) => [String(event), process.listenerCount(event)])),
  }
}
