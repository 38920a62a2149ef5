// Records the environment variables and files that a plugin reads.
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { pathToFileURL } from 'node:url'

const READ_FUNCTIONS = [[fs, 'readFileSync'], [fs, 'existsSync'], [fs, 'statSync'], [fs.promises, 'readFile'], [fs.promises, 'stat']]

const restoreCallbacks = []
let variables, files

function replaceProperty(owner, name, createReplacement) {
  const original = owner[name]
  owner[name] = createReplacement(original)
  restoreCallbacks.push(() => (owner[name] = original))
}

/** Record the reads of the code in `pluginDirectory`, until `stopRecordingReads`. */
export function startRecordingReads({ pluginDirectory }) {
  ;[variables, files] = [new Set(), new Set()]
  const prefixes = pluginDirectory ? [pluginDirectory, pathToFileURL(pluginDirectory).href] : []
  const recordRead = (names, name) => {
    const [, , , caller = ''] = new Error().stack.split('\n')
    if (typeof name === 'string' && prefixes.some((prefix) => caller.includes(prefix))) names.add(name)
  }
  replaceProperty(process, 'env', (original) => new Proxy(original, {
    get: (env, name) => (recordRead(variables, name), env[name]),
    set: (env, name, value) => Reflect.set(env, name, value),
  }))
  for (const [owner, name] of READ_FUNCTIONS) replaceProperty(owner, name, (read) => (path, ...rest) => (recordRead(files, path), read(path, ...rest)))
  syncBuiltinESMExports()
}

export function stopRecordingReads() {
  for (const restore of restoreCallbacks.splice(0)) restore()
  syncBuiltinESMExports()
  return { variables: [...variables], files: [...files] }
}
