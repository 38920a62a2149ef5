// V8's precise coverage of the plugin's own files.
import { hash } from 'node:crypto'
import fs from 'node:fs'
import { isAbsolute, relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

// Captured before the bridge or a plugin replaces them.
const { readFileSync, writeFileSync } = fs
const { stringify } = JSON
const kill = process.kill.bind(process)

const filesByScriptId = new Map()
let session
let settings

/** Return null for a script that is not a file of the plugin. */
function identifyFile({ url, functions }) {
  try {
    const file = url.startsWith('file:') ? fileURLToPath(url) : url
    if (!isAbsolute(file) || !file.startsWith(settings.pluginDirectory + sep)) return null
    const segments = relative(settings.pluginDirectory, file).split(sep)
    if (segments.includes('node_modules')) return null
    const content = readFileSync(file)
    // The CommonJS loader keeps a byte order mark, and the ES module loader removes it.
    const hasByteOrderMark = content[0] === 0xef && functions[0].ranges[0].endOffset === content.toString().length
    return { path: segments.join('/'), sha256: hash('sha256', content), offset: Number(hasByteOrderMark) }
  } catch {
    return null
  }
}

/** Return what has run since the last call. */
export function takeCoverage() {
  const scripts = []
  // A session in the same thread calls back synchronously.
  session?.post('Profiler.takePreciseCoverage', (_error, response) => {
    for (const script of response?.result ?? []) {
      if (!filesByScriptId.has(script.scriptId)) filesByScriptId.set(script.scriptId, identifyFile(script))
      const file = filesByScriptId.get(script.scriptId)
      if (file) scripts.push({ ...file, functions: script.functions })
    }
  })
  return scripts
}

/** A response might not leave the process before it ends, so the last coverage goes to a file. */
function writeFinalCoverage() {
  try {
    if (session) writeFileSync(settings.outputFile, stringify(takeCoverage()))
  } catch {
    // The run has ended, and has removed the directory.
  }
}

/** Kill this process. The event loop does not run between the collection of the coverage and the kill. */
export function killProcess() {
  writeFinalCoverage()
  kill(process.pid, 'SIGKILL')
}

export function startCoverage(coverageSettings) {
  if (!coverageSettings || !process.features.inspector) return
  settings = coverageSettings
  session = new (process.getBuiltinModule('node:inspector').Session)()
  session.connect()
  session.post('Profiler.enable')
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true })
  // A listener would run before those of the plugin.
  const { emit } = process
  process.emit = function (event, ...args) {
    try {
      return emit.call(this, event, ...args)
    } finally {
      if (event === 'exit') writeFinalCoverage()
    }
  }
}
