// Runs first in each worker thread and Node.js child process, and installs the network guard there.
import { syncBuiltinESMExports } from 'node:module'
import { getEnvironmentData, isMainThread } from 'node:worker_threads'
import { guardActions } from './action-guard.js'
import { guardNetwork, queryGuardServer } from './guard.js'
import { propagateGuard, removeGuardOptions, SETTINGS_KEY } from './inheritance.js'
import { recordListeners } from './listeners.js'
import { redirectFixedPorts, remapFixedPorts, setPortMap } from './ports.js'

const settings = isMainThread ? JSON.parse(process.env[SETTINGS_KEY] ?? 'null') : getEnvironmentData(SETTINGS_KEY)
removeGuardOptions()
// A program between the host and this process may have dropped the settings and kept NODE_OPTIONS.
if (settings) {
  setPortMap(settings.portMap)
  guardNetwork(settings.server, (attempt) => queryGuardServer('connect', { ...attempt, stack: `${attempt.stack}\n${settings.stack}` }))
  recordListeners(settings.tempDirectory)
  if (settings.isInHost) {
    guardActions(settings.actions, (action) => queryGuardServer('refusedAction', { ...action, stack: `${action.stack}\n${settings.stack}` }))
    remapFixedPorts()
  }
  redirectFixedPorts()
  propagateGuard(settings)
  syncBuiltinESMExports()
}
