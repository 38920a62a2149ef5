// Defers every outgoing connection until Python has allowed it, or redirected it to a fake service.
import dgram from 'node:dgram'
import dns from 'node:dns'
import { syncBuiltinESMExports } from 'node:module'
import net from 'node:net'
import tls from 'node:tls'
import { resolveSocketPath } from './listeners.js'
import { normalizeConnectArguments } from './ports.js'

export const BLOCKED_TEXT = 'blocked by dsh-conformance'

// Captured before the guard or a plugin replaces them.
const { connect: connectUnguarded } = net.Socket.prototype
const { parse, stringify } = JSON

const preSharedKeys = new WeakMap()

let guardServer
let checkAttempt
let lastBlockTime = -Infinity

/** Send a request to connection.py on a new socket. The result is false if the server has closed. */
export function queryGuardServer(method, body) {
  return new Promise((resolve) => {
    let reply = ''
    connectUnguarded
      .call(new net.Socket(), { host: '127.0.0.1', port: guardServer.port })
      .on('data', (chunk) => (reply += chunk))
      .on('error', () => {})
      .on('close', () => resolve(parse(reply || 'false')))
      .write(`${guardServer.secret}\n${stringify({ method, body }, (_, value) => value?.toWellFormed?.() ?? value)}\n`)
  })
}

/** Whether a connection of this thread, a worker or a child process was blocked in the last `ms` milliseconds. */
export const wasBlockedWithin = async (ms) => performance.now() - lastBlockTime <= ms || queryGuardServer('wasBlockedWithin', ms)

/** Resolves to whether the attempt is allowed, or to a `Redirect` of services.py. */
const checkDestination = (destination, protocol) => checkAttempt({ ...destination, protocol, stack: new Error().stack })

function createRefusedError({ host, port, path }, suffix = '') {
  return Object.assign(new Error(`connect ECONNREFUSED ${path ?? `${host}:${port}`}${suffix}`), { code: 'ECONNREFUSED', syscall: 'connect' })
}

function createBlockedError(destination) {
  lastBlockTime = performance.now()
  return createRefusedError(destination, ` (${BLOCKED_TEXT})`)
}

function guardStreams() {
  const connect = net.Socket.prototype.connect
  net.Socket.prototype.connect = function (...args) {
    const [options, callback] = normalizeConnectArguments(args)
    const destination = options.path
      ? { path: resolveSocketPath(String(options.path)) }
      : { host: options.host || 'localhost', port: Number(options.port) || 0 }
    const wasDestroyed = this.destroyed
    this.connecting = true
    checkDestination(destination, this.encrypted ? 'tls' : 'tcp')
      .then((decision) => {
        if (!decision) throw createBlockedError(destination)
        if (decision.isRefused) throw createRefusedError(destination)
        if (this.destroyed && !wasDestroyed) return
        if (!decision.port) return connect.apply(this, args)
        preSharedKeys.set(this, decision.preSharedKey)
        connect.call(this, { ...options, host: '127.0.0.1', port: decision.port, family: 4, localAddress: undefined }, callback)
      })
      .catch((error) => this.destroy(error))
    return this
  }
}

// A fake service has no certificate. TLS to any other server is unchanged, because no key is offered to it.
function offerPreSharedKeys() {
  const { connect } = tls
  tls.connect = function (...args) {
    const [address, callback] = net._normalizeArgs(args)
    const options = Object.assign({}, address, ...args.slice(1, 3).filter((value) => typeof value === 'object'))
    const pskCallback = (hint) => {
      const key = preSharedKeys.get(options.socket ?? socket)
      return key ? { psk: Buffer.from(key), identity: 'dsh-conformance' } : options.pskCallback?.(hint)
    }
    const socket = connect.call(this, { ...options, pskCallback }, callback)
    return socket
  }
}

function guardDatagrams() {
  for (const method of ['connect', 'send']) {
    const original = dgram.Socket.prototype[method]
    dgram.Socket.prototype[method] = function (...args) {
      const numbers = args.filter((value) => typeof value === 'number')
      // send(data, offset, length) and send(data) use the destination that connect() has already checked.
      if (numbers.length % 2 === 0) return original.apply(this, args)
      const host = args.slice(1).find((value) => typeof value === 'string') || 'localhost'
      const destination = { host, port: numbers.at(-1) }
      const callback = args.find((value) => typeof value === 'function')
      checkDestination(destination, 'udp')
        .then((allowed) => (allowed ? original.apply(this, args) : Promise.reject(createBlockedError(destination))))
        .catch((error) => callback?.(error))
    }
  }
}

// A DNS query is itself an outgoing connection.
function guardDns(owner, returnsPromise) {
  for (const method of Object.getOwnPropertyNames(owner).filter((name) => /^(lookup$|resolve|reverse)/.test(name))) {
    const original = owner[method]
    const wrapper = function (host, ...rest) {
      if (method === 'lookup' && (!host || host === 'localhost' || net.isIP(host))) return original.call(this, host, ...rest)
      const destination = { host: String(host), port: 53 }
      const result = checkDestination(destination, 'dns').then(({ address }) => {
        if (!address || method !== 'lookup') throw createBlockedError(destination)
        return rest[0]?.all ? [{ address, family: 4 }] : { address, family: 4 }
      })
      if (returnsPromise) return result
      const callback = rest.at(-1)
      result.then((value) => (value.address ? callback(null, value.address, value.family) : callback(null, value)), callback)
    }
    for (const key of Object.getOwnPropertySymbols(original)) wrapper[key] = original[key]
    owner[method] = wrapper
  }
}

/** `check` resolves to whether a connection attempt is allowed. `server` is the guard server's port and secret. */
export function guardNetwork(server, check) {
  guardServer = server
  checkAttempt = check
  guardStreams()
  offerPreSharedKeys()
  guardDatagrams()
  for (const owner of [dns, dns.Resolver.prototype]) guardDns(owner, false)
  for (const owner of [dns.promises, dns.promises.Resolver.prototype]) guardDns(owner, true)
  syncBuiltinESMExports()
}
