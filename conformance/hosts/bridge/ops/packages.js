// Queries about the host's and the profile's packages.
import { readFileSync } from 'node:fs'
import { createRequire, isBuiltin } from 'node:module'
import { pathToFileURL } from 'node:url'
import { ctx, importHost } from '../host.js'

const resolveFrom = (file, specifier) => createRequire(file).resolve(specifier)

export function getHostVersion() {
  return JSON.parse(readFileSync(resolveFrom(process.argv[1], '@deepseek-ai/dsh-llm/package.json'), 'utf8')).version
}

/** Those of `versions` for which the host's version check accepts `manifest`. Null on a host with no version check. */
export async function listAcceptedVersions({ manifest, versions }) {
  const { evaluatePluginCompatibility } = await importHost('@deepseek-ai/dsh-app-boot')
  return evaluatePluginCompatibility && versions.filter((version) => !evaluatePluginCompatibility(manifest, {}, version))
}

/** For each [file, specifier], whether the package resolves from that file. Nothing is loaded. */
export function canResolve({ imports }) {
  return imports.map(([file, specifier]) => {
    try {
      return isBuiltin(specifier) || Boolean(resolveFrom(file, specifier))
    } catch (error) {
      return error.code !== 'MODULE_NOT_FOUND'
    }
  })
}

/** The reason for each bundle that the host skipped, by package name. Older hosts exit instead. */
export async function listSkippedBundles() {
  const profile = ctx.get('profileContext')
  if (!profile?.startedBundles) return {}
  const { loadProfileDirectory } = await importHost('@deepseek-ai/dsh-app-boot')
  const { skippedBundles = [] } = loadProfileDirectory('dsh', profile.dir, profile.installAnchor, { userLayer: false })
  return Object.fromEntries(skippedBundles.map(({ packageName, reason }) => [packageName, reason]))
}

/** The events in the host's API catalog. Null on a host that has no catalog. */
export async function listEventNames() {
  try {
    const manifestPath = resolveFrom(process.argv[1], '@deepseek-ai/dsh-tool-cordis/package.json')
    const { EVENT_API } = await import(new URL('lib/types/api-catalog.js', pathToFileURL(manifestPath)))
    return EVENT_API.map(({ name }) => name)
  } catch {
    return null
  }
}
