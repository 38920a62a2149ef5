// The bridge's loader row. It exposes the host's context to the operations, and reports the host's logs and errors.
import { pathToFileURL } from 'node:url'
import { formatLogArguments, keepProcessAlive, sendNotice, serializeError } from './connection.js'
import { reportRemovedFieldReads, reportToolErrors } from './notices.js'
import { installFakeUser } from './user.js'
import { addFileTypesToReaddir, convertWorkerUrls } from './workarounds.js'

export const name = 'dsh-conformance'

const ACTIVE_STATE = 2

/** The bridge's Cordis context. */
export let ctx

export function getService(serviceName) {
  const service = ctx.get(serviceName)
  if (!service) throw Object.assign(new Error(`the host has no "${serviceName}" service`), { code: 'NO_SERVICE' })
  return service
}

/** Import the host's own copy of a package, whatever the plugin has installed beside itself. */
export function importHost(specifier) {
  return ctx.root.loader.internal.import(specifier, pathToFileURL(process.argv[1]).href, {})
}

export const listEntries = () => [...ctx.root.loader.entries()]

export const listHooks = () => Object.entries(ctx.root.events._hooks).flatMap(([event, hooks]) => hooks.map((hook) => ({ event, hook })))

export const getRowId = (fiber) => fiber?.entry?.options.id ?? ''

function reportLog({ type, args, fiber }) {
  if (type !== 'warn' && type !== 'error') return
  const error = args.find((value) => value instanceof Error)
  const message = formatLogArguments(typeof args[0] === 'string' ? args.with(0, args[0].replaceAll('%C', '%s')) : args)
  sendNotice(`log-${type}`, { message, stack: error && serializeError(error).stack, row: getRowId(fiber?.deref()) })
}

function reportWebUrl() {
  const [server, connection] = [ctx.get('webServer'), ctx.get('connection')]
  if (!server || !connection) return
  const origin = server.getOrigin?.() ?? `http://127.0.0.1:${server.port}`
  sendNotice('web-url', { message: connection.authenticatedUrl?.(origin) ?? origin })
}

export function apply(context, { omitsFileTypes, rejectsWorkerUrls, exitsOnBrokenRow }) {
  ctx = context
  if (omitsFileTypes) addFileTypesToReaddir()
  if (rejectsWorkerUrls) convertWorkerUrls()
  ctx.logger.exporter({ levels: { default: 2 }, export: reportLog })
  ctx.on('agent/error', ({ agent, error }) => void sendNotice('turn-error', { ...serializeError(error), conversation: agent.id }))
  ctx.on('session/created', reportRemovedFieldReads)
  installFakeUser(ctx)
  importHost('@deepseek-ai/dsh-llm').then(({ HarnessError }) => reportToolErrors(HarnessError))
  ctx.effect(keepProcessAlive)
  // Only an app reads the command line.
  ctx.on('internal/plugin', (fiber) => void ('cmdlineArgs' in fiber.inject && sendNotice('app', {})))
  // Such a host has not started: it prints the row's error and exits.
  const isAboutToExit = () => exitsOnBrokenRow && listEntries().some((row) => !row.disabled && row.fiber?.state !== ACTIVE_STATE)
  const reportLoaded = () => {
    if (isAboutToExit()) return
    sendNotice('loaded', {})
    reportWebUrl()
  }
  ctx.root.loader.await().then(reportLoaded).catch(() => {})
}
