// Workarounds for defects of the published executables. releases/versions.py lists which version needs which.
import module from 'node:module'
import { fileURLToPath } from 'node:url'

/** The hook registered last runs first, and `resolve` must wrap the executable's own. */
export const registerResolveHook = (resolve) => setImmediate(() => module.registerHooks({ resolve }))

/** Resolve each package that the executable contains only as a dependency of its parent package. */
export function resolveNestedPackages(parentsByPackage) {
  if (Object.keys(parentsByPackage).length === 0) return
  registerResolveHook((specifier, context, next) => {
    if (!Object.hasOwn(parentsByPackage, specifier)) return next(specifier, context)
    const originalContext = { ...context }
    try {
      return next(specifier, originalContext)
    } catch {
      return next(specifier, { ...originalContext, parentURL: next(parentsByPackage[specifier], originalContext).url })
    }
  })
}

/** Add the file types that some executables omit when they list an embedded directory. */
export function addFileTypesToReaddir() {
  const { promises, statSync } = process.getBuiltinModule('node:fs')
  const { readdir } = promises
  promises.readdir = async (directory, options) => {
    const entries = await readdir(directory, options)
    if (!options?.withFileTypes || typeof entries[0] !== 'string') return entries
    return entries.map((name) => Object.assign(statSync(`${directory}/${name}`), { name, parentPath: directory }))
  }
  module.syncBuiltinESMExports()
}

/** The executable resolves an embedded worker script by path, but not by the file URL that the host passes. */
export function convertWorkerUrls() {
  const threads = process.getBuiltinModule('node:worker_threads')
  const toPath = (script) => (script?.protocol === 'file:' ? fileURLToPath(script) : script)
  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, [script, options], target) => Reflect.construct(Worker, [toPath(script), options], target),
  })
  module.syncBuiltinESMExports()
}
