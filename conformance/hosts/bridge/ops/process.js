// The host process: its environment, its pending I/O and its exit.
import { subscribe } from 'node:diagnostics_channel'
import { setImmediate as nextIteration, setTimeout as sleep } from 'node:timers/promises'
import { getService } from '../host.js'

export { setExploring } from '../action-guard.js'

const pendingRequests = new Set()
let isTracking = false

/** Run the launcher's graceful shutdown. Windows cannot deliver the signal itself. */
export function quit() {
  setImmediate(() => process.emit('SIGTERM'))
}

/** Whether stdin has a reader. The host's base profile adds none. */
export const isReadingStdin = () => process.stdin.listenerCount('data') + process.stdin.listenerCount('readable') > 0

/** A null value in `changes` removes the variable. */
export function setEnv({ changes }) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) delete process.env[name]
    else process.env[name] = value
  }
}

/** Track the HTTP requests that start from now on, and forget earlier ones. */
export function trackRequests() {
  pendingRequests.clear()
  if (isTracking) return
  isTracking = true
  for (const name of ['undici:request:create', 'http.client.request.start']) subscribe(name, ({ request }) => pendingRequests.add(request))
  for (const name of ['undici:request:headers', 'undici:request:error', 'http.client.response.finish', 'http.client.request.error']) {
    subscribe(name, ({ request }) => pendingRequests.delete(request))
  }
}

/** Wait until no HTTP request or file operation is pending, for at most `timeoutSeconds`. */
export async function waitForIo({ timeoutSeconds }) {
  if (!isTracking) trackRequests()
  const deadline = performance.now() + timeoutSeconds * 1000
  for (let idleCount = 0; idleCount < 3 && performance.now() < deadline; ) {
    const isBusy = pendingRequests.size + process._getActiveRequests().length > 0
    idleCount = isBusy ? 0 : idleCount + 1
    await (isBusy ? sleep(2) : nextIteration())
  }
}

/** Wait until the app has read `byteCount` bytes of stdin, and every conversation is idle. */
export async function waitForStdin({ byteCount }) {
  while (process.stdin.bytesRead < byteCount) await sleep(2)
  do {
    await Promise.all(getService('agents').list().map((agent) => agent.whenIdle()))
    await waitForIo({ timeoutSeconds: 1 })
  } while (getService('agents').list().some((agent) => agent.status !== 'idle'))
}
