// Makes each worker thread and Node.js child process load descendant.js, whatever its `env` and `execArgv`.
import childProcess from 'node:child_process'
import { join } from 'node:path'
import threads from 'node:worker_threads'
import { actualPorts, listPortMappings } from './ports.js'

export const SETTINGS_KEY = 'CONFORMANCE_GUARD'

const ENTRY_PATH = join(import.meta.dirname, 'descendant.js')
const EXEC_ARGUMENT = `--require=${ENTRY_PATH}`
const NODE_OPTION = `--require "${ENTRY_PATH.replace(/["\\]/g, '\\$&')}"`
const MAX_STACK_LENGTH = 4000
const { stringify } = JSON

function addNodeOption(env) {
  const copy = {}
  // As in Node.js, inherited properties count.
  for (const name in env) copy[name] = env[name]
  copy.NODE_OPTIONS = copy.NODE_OPTIONS === undefined ? NODE_OPTION : `${NODE_OPTION} ${copy.NODE_OPTIONS}`
  return copy
}

/** Restore `process.env` and `process.execArgv` to what the plugin gave this thread or process. */
export function removeGuardOptions() {
  const { env } = process
  delete env[SETTINGS_KEY]
  if (env.NODE_OPTIONS === NODE_OPTION) delete env.NODE_OPTIONS
  else if (env.NODE_OPTIONS?.includes(NODE_OPTION)) env.NODE_OPTIONS = env.NODE_OPTIONS.replace(`${NODE_OPTION} `, '').replace(` ${NODE_OPTION}`, '')
  process.execArgv = process.execArgv.filter((argument) => argument !== EXEC_ARGUMENT)
}

/** Whether the command line runs a sandbox that hides ENTRY_PATH. Node.js would then fail to start in it. */
function hidesEntryFile(args) {
  const isPermissionFlag = (argument) => /(^|\s)--(experimental-)?permission(\s|$)/.test(argument)
  return args.some((argument, index) => isPermissionFlag(argument) || (args[index - 1] === '--tmpfs' && ENTRY_PATH.startsWith(`${argument}/`)))
}

function guardWorkers(createSettings) {
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [script, options], target) {
      threads.setEnvironmentData(SETTINGS_KEY, { ...createSettings(), portMap: actualPorts })
      // With neither option, a worker inherits the --require of its parent.
      if (Array.isArray(options?.execArgv)) options = { ...options, execArgv: [EXEC_ARGUMENT, ...options.execArgv] }
      else if (options?.env && typeof options.env === 'object') options = { ...options, env: addNodeOption(options.env) }
      return Reflect.construct(Worker, [script, options], target)
    },
  })
}

function guardChildren(createSettings) {
  const createEnv = (env) => ({
    ...addNodeOption(env),
    [SETTINGS_KEY]: stringify({ ...createSettings(), isInHost: false, actions: undefined, portMap: listPortMappings() }),
  })

  const { spawn } = childProcess.ChildProcess.prototype
  childProcess.ChildProcess.prototype.spawn = function (options) {
    if (!options?.envPairs || hidesEntryFile(options.args ?? [])) return spawn.call(this, options)
    const env = createEnv(Object.fromEntries(options.envPairs.map((pair) => pair.split(/(?<=.)=(.*)/s, 2))))
    return spawn.call(this, { ...options, envPairs: Object.entries(env).map(([name, value]) => `${name}=${value}`) })
  }

  for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
    childProcess[name] = new Proxy(childProcess[name], {
      apply(original, receiver, args) {
        const hasArguments = name !== 'execSync' && (Array.isArray(args[1]) || args[1] == null)
        const optionsIndex = hasArguments ? 2 : 1
        const options = args[optionsIndex] ?? {}
        if (typeof options === 'object' && !hidesEntryFile(args.slice(0, optionsIndex).flat())) {
          args[optionsIndex] = { ...options, env: createEnv(options.env || process.env) }
        }
        return Reflect.apply(original, receiver, args)
      },
    })
  }
}

/** Pass `settings` to each worker and child process that this thread starts, with the stack that started it. */
export function propagateGuard(settings) {
  const createSettings = () => {
    const frames = String(new Error().stack).split('\n').filter((frame) => !frame.includes('node:') && !frame.includes(import.meta.url))
    return { ...settings, stack: `${frames.join('\n').slice(0, MAX_STACK_LENGTH)}\n${settings.stack}`.slice(-2 * MAX_STACK_LENGTH) }
  }
  guardWorkers(createSettings)
  guardChildren(createSettings)
}
