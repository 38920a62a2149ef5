// The registered routes of the web server, and the Remote methods of the plugin.
import { ctx, getRowId, importHost } from '../host.js'
import { rpcChannels } from '../routes.js'

/** Every route, including the host's own. `methods` is empty where the registration API declares none. */
export function listRoutes() {
  const server = ctx.get('webServer')
  const describeTable = (table, describe) => [...(table ?? [])].map(([path, route]) => ({ path, ...describe(path, route) }))
  return [
    ...describeTable(server?.exact, () => ({ kind: 'exact' })),
    ...describeTable(server?.prefixes, (path) => ({ kind: rpcChannels.has(path) ? 'rpc' : 'prefix' })),
    ...describeTable(server?.upgrades, () => ({ kind: 'upgrade' })),
    ...describeTable(ctx.get('connection')?.fetchRoutes, (_path, { methods = [] }) => ({ kind: 'fetch', methods: [...methods] })),
  ]
}

async function getCodecSchema(codec) {
  try {
    const schema = codec.create?.() ?? codec.schema
    const options = { io: 'input', unrepresentable: 'any' }
    return schema.toJSONSchema?.(options) ?? (await importHost('zod')).toJSONSchema(schema, options)
  } catch {
    return {}
  }
}

/** The descriptors that the gateway derives from the `@Remote` methods of services that have no manifest. */
function listDerivedDescriptors(gateway) {
  return [...(gateway.collectSrcClaims?.() ?? [])].flatMap((endpoint) => {
    try {
      return [gateway.resolveDescriptor(...endpoint.split('/'), endpoint)]
    } catch {
      return []
    }
  })
}

/** The Remote methods of the services that `rowIds` provide, each with the JSON Schema of its `args`. */
export function listRemoteMethods({ rowIds }) {
  const [typert, gateway] = [ctx.get('typert'), ctx.get('typertGateway')]
  if (!typert?.local || !gateway) return []
  const descriptors = [...new Set([...typert.local.list(), ...listDerivedDescriptors(gateway)])]
  const isPluginMethod = ({ service }) => rowIds.includes(getRowId(ctx.reflect._getImpl(service)?.fiber))
  return Promise.all(descriptors.filter(isPluginMethod).map(async ({ namespace, method, mode, invocation, parameters }) => {
    const all = invocation.kind === 'context' ? [invocation, ...parameters] : parameters
    const properties = Object.fromEntries(await Promise.all(all.map(async ({ wire, codec }) => [wire, await getCodecSchema(codec)])))
    const required = all.filter(({ acceptsUndefined }) => !acceptsUndefined).map(({ wire }) => wire)
    return { path: `/api/${namespace}/${method}`, kind: mode ? 'remote-stream' : 'remote', schema: { type: 'object', properties, required } }
  }))
}
