// Runs before any code of the host or the plugin.
import { createRequire, syncBuiltinESMExports } from 'node:module'
import { isMainThread } from 'node:worker_threads'
import { createGuardSettings, guardActions } from './action-guard.js'
import { callPython, connect } from './connection.js'
import { startCoverage } from './coverage.js'
import { guardNetwork } from './guard.js'
import { propagateGuard } from './inheritance.js'
import { instrumentPlugin } from './instrumentation.js'
import { recordListeners } from './listeners.js'
import { reuseUnpackedModules } from './native-modules.js'
import { reportChildren, reportConsole, reportWrites } from './notices.js'
import { redirectFixedPorts, remapFixedPorts } from './ports.js'
import { reportRouteErrors } from './routes.js'
import { resolveNestedPackages } from './workarounds.js'
import { interceptWrites } from './writes.js'

Error.stackTraceLimit = 40

if (isMainThread) {
  const settings = JSON.parse(process.env.CONFORMANCE_BRIDGE)
  // Child processes must not load the bridge again.
  delete process.env.CONFORMANCE_BRIDGE
  delete process.env.NODE_OPTIONS
  delete process.env.NODE_COMPILE_CACHE
  connect(settings)
  startCoverage(settings.coverage)
  const actions = createGuardSettings(settings.actions)
  guardActions(actions, (action) => callPython('refusedAction', action))
  reportChildren()
  reportConsole()
  reportWrites([process.env.DSH_HOME, process.env.TMPDIR, process.env.PKG_NATIVE_CACHE_PATH].filter(Boolean))
  interceptWrites(settings.profileDirectory)
  reuseUnpackedModules(process.env.PKG_NATIVE_CACHE_PATH)
  resolveNestedPackages(settings.imports)
  reportRouteErrors()
  const tempDirectory = process.env.CONFORMANCE_TEMP_SCOPE
  const server = { port: settings.port, secret: settings.guardSecret }
  guardNetwork(server, (attempt) => callPython('connect', attempt))
  recordListeners(tempDirectory)
  remapFixedPorts()
  redirectFixedPorts()
  propagateGuard({ server, tempDirectory, isInHost: true, actions, stack: '' })
  instrumentPlugin()
} else {
  createRequire(import.meta.url)('./descendant.js')
}
// The executable patches Node's modules after this file has imported them.
process.nextTick(syncBuiltinESMExports)
