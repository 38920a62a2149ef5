// Before it loads a native module, the executable reads and hashes 80 MB to unpack it again. This caches the result.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export function reuseUnpackedModules(cacheDirectory) {
  const load = process.dlopen
  let lastLoadedPath
  // The executable wraps this one, and passes it the extracted file.
  process.dlopen = (module, file, ...flags) => load(module, (lastLoadedPath = file), ...flags)
  setImmediate(() => {
    const unpackAndLoad = process.dlopen
    process.dlopen = (module, file, ...flags) => {
      const indexFile = join(cacheDirectory, `${file.split(/[\\/]/).slice(-4).join('_')}.path`)
      const unpackedPath = /[\\/]snapshot[\\/]/.test(file) && existsSync(indexFile) && readFileSync(indexFile, 'utf8')
      if (unpackedPath && unpackedPath.endsWith('.node') && existsSync(unpackedPath)) return load(module, unpackedPath, ...flags)
      unpackAndLoad(module, file, ...flags)
      if (lastLoadedPath.startsWith(cacheDirectory)) writeFileSync(indexFile, lastLoadedPath)
    }
  })
}
