// Kills the host after a file has been truncated and before it is written again.
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { killProcess } from '../coverage.js'

const { readFileSync, writeFileSync, openSync } = fs
let marker = ''
let pathFile

function containsMarker(path) {
  try {
    return typeof path !== 'number' && readFileSync(path).includes(marker)
  } catch {
    return false
  }
}

function interceptMethod(owner, method, getFlags) {
  const original = owner[method]
  const wrapper = function (path, ...rest) {
    const flags = getFlags(...rest)
    const truncates = typeof flags === 'number' ? flags & fs.constants.O_TRUNC : /^w\+?$/.test(flags)
    if (marker && truncates && containsMarker(path)) {
      marker = ''
      // A notice might not leave the process before the kill.
      writeFileSync(pathFile, String(path))
      openSync(path, 'w')
      killProcess()
    }
    return original.call(this, path, ...rest)
  }
  owner[method] = Object.defineProperties(wrapper, Object.getOwnPropertyDescriptors(original))
}

/** Call this before the plugin's modules are evaluated, because they may capture the `fs` functions. */
export function interceptTruncation() {
  const getWriteFlags = (_data, options) => options?.flag ?? 'w'
  const getOpenFlags = (flags) => (typeof flags === 'function' ? 'r' : flags)
  for (const [owner, method] of [[fs, 'writeFile'], [fs, 'writeFileSync'], [fs.promises, 'writeFile']]) interceptMethod(owner, method, getWriteFlags)
  for (const [owner, method] of [[fs, 'open'], [fs, 'openSync'], [fs.promises, 'open']]) interceptMethod(owner, method, getOpenFlags)
  syncBuiltinESMExports()
}

/** From now on, kill the host when it truncates a file that contains `text`. */
export function crashOnTruncation({ text, outputFile }) {
  marker = text
  pathFile = outputFile
}
