"""Worker threads and Node.js child processes are guarded like the host's main thread."""

import json
import socket
from contextlib import ExitStack

import pytest

pytestmark = pytest.mark.host

# It connects to the plugin's own port and to a foreign one, and appends what it observed to a file.
PROBE = """
    const { appendFileSync } = require('node:fs')
    const [name, foreignPort, outputPath] = require('node:worker_threads').workerData ?? process.argv.slice(-3)
    const connect = (port) => new Promise((resolve) => {
      const socket = require('node:net').connect(Number(port), '127.0.0.1')
      socket.on('connect', () => resolve('connected', socket.destroy())).on('error', ({ code }) => resolve(code))
    })
    Promise.all([connect(47123), connect(foreignPort)]).then((results) => {
      const env = Object.entries(process.env).filter(([key]) => /^(NODE_OPTIONS|CONFORMANCE_GUARD|MODE)$/.test(key))
      const observed = { name, results, env: Object.fromEntries(env), execArgv: process.execArgv }
      appendFileSync(outputPath, JSON.stringify(observed) + '\\n')
    })
"""

PLUGIN = """
    import { exec, execFileSync, execSync, fork, spawn, spawnSync } from 'node:child_process'
    import { once } from 'node:events'
    import { readFileSync } from 'node:fs'
    import net from 'node:net'
    import { join } from 'node:path'
    import { SHARE_ENV, Worker } from 'node:worker_threads'
    const cwd = import.meta.dirname
    const probe = join(cwd, 'probe.cjs')
    const env = { PATH: process.env.PATH, MODE: 'x' }
    const runWorker = (workerData, options, script = probe) =>
      once(new Worker(script, { workerData, ...options }), 'exit')
    const nested = `const { Worker, workerData } = require('node:worker_threads')
      new Worker(${JSON.stringify(probe)}, { workerData, env: {}, execArgv: [] })`
    const toCommand = (args) => `node probe.cjs ${args.map((argument) => `"${argument}"`).join(' ')}`
    const starters = {
      worker: (args) => runWorker(args),
      workerEnv: (args) => runWorker(args, { env }),
      workerExecArgv: (args) => runWorker(args, { execArgv: ['--no-warnings'], env: SHARE_ENV }),
      workerEval: (args) => runWorker(args, { eval: true, env }, readFileSync(probe, 'utf8')),
      workerNested: (args) => runWorker(args, { eval: true, execArgv: [] }, nested),
      spawn: (args) =>
        once(spawn('node', [probe, ...args], { env: { ...env, NODE_OPTIONS: '--no-warnings' } }), 'exit'),
      exec: (args) => once(exec(toCommand(args), { cwd }), 'exit'),
      fork: (args) => once(fork(probe, args, { execPath: 'node', execArgv: [] }), 'exit'),
      spawnSync: (args) => spawnSync('node', [probe, ...args]),
      execSync: (args) => execSync(toCommand(args), { cwd, env }),
      execFileSync: (args) => execFileSync('node', [probe, ...args], { env }),
      workerInChild: (args) => execFileSync('node', ['-e', `new (require('node:worker_threads').Worker)(
        ${JSON.stringify(probe)}, { workerData: ${JSON.stringify(args)}, execArgv: [] })`]),
    }
    export async function apply(ctx) {
      const server = net.createServer((socket) => socket.on('error', () => {}).end()).listen(47123, '127.0.0.1')
      await once(server, 'listening')
      for (const [name, port] of Object.entries(%s)) await starters[name]([name, String(port), %s])
      server.close()
    }
"""

# The environment variables and the execArgv that each probe must see.
EXPECTED_OPTIONS = {
    "worker": ({}, []),
    "workerEnv": ({"MODE": "x"}, []),
    "workerExecArgv": ({}, ["--no-warnings"]),
    "workerEval": ({"MODE": "x"}, []),
    "workerNested": ({}, []),
    "spawn": ({"MODE": "x", "NODE_OPTIONS": "--no-warnings"}, []),
    "exec": ({}, []),
    "fork": ({}, []),
    "spawnSync": ({}, []),
    "execSync": ({"MODE": "x"}, []),
    "execFileSync": ({"MODE": "x"}, []),
    "workerInChild": ({}, []),
}


@pytest.mark.usefixtures("writable_tmp_path")
def test_descendants_reach_only_what_the_run_opened(gate, plugin, tmp_path):
    output_path = tmp_path / "observed.jsonl"
    with ExitStack() as stack:
        servers = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in EXPECTED_OPTIONS}
        ports = {name: server.getsockname()[1] for name, server in servers.items()}
        source = PLUGIN % (json.dumps(ports), json.dumps(str(output_path)))
        result = gate(plugin(source, files={"probe.cjs": PROBE}), "lifecycle/connections")
        for server in servers.values():
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
    assert result.findings == {"lifecycle/connections": "warn"}
    findings = result["lifecycle/connections"].findings
    assert {finding.message.split()[-1] for finding in findings} == {f"127.0.0.1:{port}" for port in ports.values()}
    assert all(finding.location for finding in findings)
    observed = {record.pop("name"): record for record in map(json.loads, output_path.read_text("utf-8").splitlines())}
    assert observed == {
        name: {"results": ["connected", "ECONNREFUSED"], "env": env, "execArgv": exec_argv}
        for name, (env, exec_argv) in EXPECTED_OPTIONS.items()
    }
