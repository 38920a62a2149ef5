// Several hosts run at once, so each fixed port that a plugin requests is mapped to a free one.
import net from 'node:net'

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '::1', '0.0.0.0']
// The actual port, indexed by the requested one, or 0. The threads of a process share it.
export let actualPorts = new Uint16Array(new SharedArrayBuffer(2 * 65536))
let occupiedPort = 0

/** Map the next fixed port to `port`, which is already in use. */
export const setOccupiedPort = (port) => (occupiedPort = port)

/** The current mappings as JSON data, for a child process. */
export function listPortMappings() {
  const mappings = {}
  for (let port = 0; port < actualPorts.length; port++) if (actualPorts[port]) mappings[port] = actualPorts[port]
  return mappings
}

/** Use the parent's `actualPorts`, or the result of its `listPortMappings`. */
export function setPortMap(portMap) {
  actualPorts = portMap instanceof Uint16Array ? portMap : Object.assign(actualPorts, portMap)
}

export const getPortArgument = (args) => Number(args[0]?.port ?? args[0]) || 0

/** The arguments of `socket.connect` as [options, callback]. */
export const normalizeConnectArguments = (args) => (Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args))

export function remapFixedPorts() {
  const { listen } = net.Server.prototype
  net.Server.prototype.listen = function (...args) {
    const requestedPort = getPortArgument(args)
    if (!requestedPort) return listen.apply(this, args)
    const port = occupiedPort
    occupiedPort = 0
    this.prependOnceListener('listening', () => {
      actualPorts[requestedPort] = this.address().port
      this.once('close', () => (actualPorts[requestedPort] = 0))
    })
    return listen.call(this, typeof args[0] === 'object' ? { ...args[0], port } : port, ...args.slice(1))
  }
}

/** Send each connection for a remapped port to the actual port. */
export function redirectFixedPorts() {
  const { connect } = net.Socket.prototype
  net.Socket.prototype.connect = function (...args) {
    const [options, callback] = normalizeConnectArguments(args)
    const port = LOOPBACK_HOSTS.includes(options.host || 'localhost') && actualPorts[Number(options.port)]
    return port ? connect.call(this, { ...options, port }, callback) : connect.apply(this, args)
  }
}
