// Runs before the host's own scripts. Python calls the functions of `window.__conformance`.
import { pinClock } from '../../hosts/bridge/clock.js'
import { listAttachedElements, classifyTimeouts, firePollingTimers, getRequestCount, hasPendingWork, hasSyntaxError, sleep, resetTimeoutCounts, listActiveEffects, takeLogged, takeUncaught, markChanged, watchActivity } from './activity.js'
import { client, resumeBoot, listPluginFibers, getService, listServiceNames, setLoaded, interceptClient } from './client.js'
import { isSidebarCollapsed, listTextSamples, measureHostPart, revealTextSample } from './appearance.js'
import { describeControl, listControls, listPageControls, markControl, readText } from './controls.js'
import { hadEffect, readStorage, watchEffects } from './effects.js'
import { expandSurface, restoreSurface } from './expansion.js'
import { findViolations, getGeneratedClassNames, getHiddenHeight, describeElement, findOverflows, replaceText, scrollToSurface } from './inspection.js'
import { isRootMounted, undoNavigation, runNavigationStep, waitForIdlePage, waitUntil } from './navigation.js'
import { options } from './options.js'
import { getPropReads, supplyStandIns } from './props.js'
import { getCallerLocation, describeError, getScriptOffsets, mapSources, sources } from './source.js'
import { getBox, listDeclaredSlots, listSurfaces, markSurface, getSurfaceNodes, getSurfaceName } from './surfaces.js'

const PENDING = 0
const FAILED = 3
const LOAD_TIMEOUT_MS = 10_000
const fetchFromHost = window.fetch.bind(window)
const waitUntilIdle = () => waitForIdlePage(() => fetchFromHost('favicon.svg', { method: 'HEAD', cache: 'no-store' }).catch(() => {}))

const isConnected = () => getService('connection')?.state.getSnapshot() === 'connected'
const getBootScreen = () => document.querySelector('[data-dsh-boot]')
const hasBootFailed = () => (getBootScreen() && !getBootScreen().querySelector('[data-dsh-boot-spinner]')) || document.querySelector('[data-slot-error=root]')

// After a syntax error the host fetches every other client separately before it reports the failure, which is slow.
function hasCompileError() {
  return hasSyntaxError() && Object.values(sources).some((source) => {
    try {
      new Function(source)
    } catch (error) {
      return error instanceof SyntaxError
    }
  })
}

async function boot(loginUrl, conversationId, timeoutMs) {
  if (!(await waitUntil(() => window.__DSH_BOOT__, timeoutMs))) return { isReady: false, screenText: document.body?.innerText ?? '' }
  // The host's clock may have moved since the first login, which would make that cookie invalid.
  await Promise.all([mapSources(), fetchFromHost(loginUrl, { redirect: 'manual' })])
  resumeBoot(conversationId)
  await waitUntil(() => (isRootMounted() && isConnected()) || hasBootFailed() || hasCompileError(), timeoutMs)
  if (!hasCompileError() && hasBootFailed()) await Promise.race([client.root?.loader.await(), sleep(timeoutMs)])
  const failures = options.packages.map((id) => client.importErrors.get(id)).filter(Boolean)
  return {
    isReady: isRootMounted() && isConnected() && !hasBootFailed(),
    screenText: getBootScreen()?.innerText ?? '',
    servedPackages: Object.keys(sources),
    importErrors: failures.map((error) => describeError(error)),
  }
}

const listEffectLabels = (effects) => effects.flatMap(({ label, children }) => [label, ...listEffectLabels(children ?? [])])

const describeFiber = async (fiber) => ({
  isRoot: fiber.entry.fiber?.uid === fiber.uid,
  injectedServices: Object.keys(fiber.inject),
  missingServices: fiber.state === PENDING ? Object.keys(fiber.inject).filter((name) => getService(name) === undefined) : [],
  error: fiber.state === FAILED ? await fiber.await().then(() => null, (error) => describeError(error)) : null,
  effectLabels: listEffectLabels(fiber.getEffects()),
})

async function getRegistrations() {
  const hasStarted = Boolean(client.root && getService('slots'))
  const generatedNames = getGeneratedClassNames(options.packages)
  return {
    surfaces: listSurfaces(),
    fibers: await Promise.all(listPluginFibers().map(describeFiber)),
    hasStyles: options.packages.some((id) => client.modules?.loadCache.get(id)?.styles.length) || listAttachedElements().length > 0,
    slots: hasStarted ? listDeclaredSlots() : [],
    services: hasStarted ? listServiceNames() : [],
    hostClasses: Object.entries(sources).flatMap(([id, source]) =>
      source.split('\n').flatMap((text, index) =>
        (text.match(/[\w-]{6,7}_[a-zA-Z]\w+/g) ?? []).filter((name) => generatedNames.has(name)).map((description) => ({ description, location: { package: id, line: index + 1 } })),
      ),
    ),
  }
}

function takeErrors() {
  const crashes = client.crashes.splice(0).map(({ slot, entry, error }) => ({
    surfaceName: getSurfaceName(slot, entry),
    isPluginEntry: client.entries.has(entry),
    error: describeError(error),
  }))
  const logged = takeLogged()
  // A popup whose options fail shows the message alone; the Error goes to the console.
  const popups = logged.flatMap(({ text, error }) => {
    const [, name] = /popupSelect options failed for \/(.*):$/.exec(text) ?? []
    return name ? [{ surfaceName: `command/${name}`, isPluginEntry: true, error }] : []
  })
  return { crashes: [...crashes, ...popups], uncaught: takeUncaught(), logged: logged.map(({ error }) => error) }
}

async function waitForSurface(surface, timeoutMs) {
  const hasCrashed = () => client.crashes.some(({ entry }) => client.entries.has(entry))
  const hasOutlet = () => document.querySelector(`[data-slot="${CSS.escape(surface.slot)}"]`)
  await waitUntil(() => hasCrashed() || hasOutlet() || getSurfaceNodes(surface), timeoutMs)
  await waitUntilIdle()
  scrollToSurface(surface)
  return markSurface(surface)
}

function listLeftovers() {
  const elements = listAttachedElements().map(({ element, location }) => ({ description: describeElement(element), location, isElement: true, isVisible: Boolean(getBox(element)) }))
  return [...elements, ...listActiveEffects()]
}

// Each call site of the plugin gets its own seeded sequence, so that other callers do not affect it.
function seedRandom() {
  const random = Math.random
  const states = new Map()
  let remainingTraceCount = 2000 // an animation makes too many calls to trace each
  Math.random = () => {
    const location = remainingTraceCount-- > 0 && getCallerLocation(new Error().stack)
    if (!location) return random()
    const site = `${location.package} ${location.chunk} ${location.line}`
    states.set(site, ((states.get(site) ?? 20260312) * 48271) % 2147483647)
    return states.get(site) / 2147483647
  }
}

if (window === window.top) {
  // With only a loopback interface the browser says that it is offline, and the client then never connects.
  Object.defineProperty(navigator, 'onLine', { get: () => true })
  if (options.now) pinClock()(options.now)
  seedRandom()
  watchActivity()
  watchEffects()
  interceptClient()
  window.__conformance = {
    findViolations, waitForSurface, boot, getHiddenHeight, undoNavigation, listLeftovers, listSurfaces, markSurface, runNavigationStep, findOverflows,
    getRegistrations, getScriptOffsets, replaceText, setLoaded, takeErrors,
    classifyTimeouts, expandSurface, firePollingTimers, getRequestCount, resetTimeoutCounts, restoreSurface,
    describeControl, listControls, listPageControls, markControl, readText, hadEffect, readStorage, getPropReads, supplyStandIns,
    isSidebarCollapsed, listTextSamples, measureHostPart, revealTextSample,
    hasPendingWork: (timeoutMs) => hasPendingWork(performance.now() + timeoutMs),
    hasAxe: () => Boolean(window.axe),
    addScript: (source) => void (0, eval)(source),
    async waitUntilIdle() {
      markChanged()
      await waitUntilIdle()
      await waitUntil(() => window.__ModuleLoader__ || document.readyState !== 'loading', LOAD_TIMEOUT_MS)
      return client.isResumed ? 'running' : window.__ModuleLoader__ ? 'paused' : 'foreign'
    },
  }
}
