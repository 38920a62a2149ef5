// Records each Unix socket and named pipe on which this thread listens, as a file that hosts/network.py reads.
import fs from 'node:fs'
import net from 'node:net'
import { join, resolve } from 'node:path'
import { threadId } from 'node:worker_threads'

// Captured before notices.js wraps them.
const { rmSync, writeFileSync } = fs
let recordCount = 0

/** The absolute path of a Unix socket. The name of an abstract socket or a named pipe is unchanged. */
export const resolveSocketPath = (path) => (/^(\0|[\\/]{2})/.test(path) ? path : resolve(path))

export function recordListeners(directory) {
  const { listen } = net.Server.prototype
  net.Server.prototype.listen = function (...args) {
    const result = listen.apply(this, args)
    // A path is bound synchronously, so the record exists before any client can try to connect.
    const path = this.listening && this.address()
    if (typeof path !== 'string') return result
    const record = join(directory, `listener-${process.pid}-${threadId}-${++recordCount}`)
    ignoreErrors(() => writeFileSync(record, resolveSocketPath(path)))
    this.once('close', () => ignoreErrors(() => rmSync(record)))
    return result
  }
}

// A sandboxed child process may have no write access. Its server must still start.
function ignoreErrors(action) {
  try {
    action()
  } catch {}
}
