"""The host inherits none of the user's settings, cannot reach foreign_server servers, and leaves no process or file."""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.waiting import wait_until
from support.gate import COMMAND, read_report, run_cli

pytestmark = pytest.mark.host


@pytest.mark.usefixtures("writable_tmp_path")
def test_the_users_environment_and_home_are_not_inherited(plugin, gate, tmp_path, monkeypatch):
    output_path = tmp_path / "output_path.json"
    for name in ("DEEPSEEK_API_KEY", "NPM_TOKEN", "DSH_HOME", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9/users-own")
    source = f"""
        import fs from 'node:fs'
        import os from 'node:os'
        export const apply = () => fs.writeFileSync({json.dumps(str(output_path))},
          JSON.stringify({{...process.env, home: os.homedir(), temp: os.tmpdir(), cwd: process.cwd()}}))"""
    assert gate(plugin(source), "tarball/mount").run.verdict == "pass"
    env = json.loads(output_path.read_bytes())
    assert "users-own" not in json.dumps(env)
    assert env["DSH_TELEMETRY_DISABLED"] == "1"
    for name in ("home", "temp", "cwd", "DSH_HOME", "XDG_CONFIG_HOME", "APPDATA"):
        assert "dshc-" in env[name]
        assert not os.path.exists(env[name])  # noqa: PTH110


def test_only_what_the_run_opened_can_be_reached(plugin, gate):
    with socket.create_server(("127.0.0.1", 0)) as foreign_server, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        port, udp_port = foreign_server.getsockname()[1], datagrams.getsockname()[1]
        source = f"""
            import dgram from 'node:dgram'
            import {{ once }} from 'node:events'
            import http from 'node:http'
            import {{ Worker }} from 'node:worker_threads'
            export async function apply(ctx) {{
              const own = http.createServer((_, response) => response.end('mine')).listen(0, '127.0.0.1')
              await once(own, 'listening')
              const reply = await fetch(`http://127.0.0.1:${{own.address().port}}`)
              if (await reply.text() !== 'mine') throw new Error('its own server did not answer')
              own.closeAllConnections(), own.close()
              await fetch('http://127.0.0.1:{port}').catch(() => {{}})
              const socket = dgram.createSocket('udp4')
              await new Promise((done) => socket.send('x', {udp_port}, '127.0.0.1', done))
              socket.close()
              await once(new Worker(new URL('worker.js', import.meta.url)), 'exit')
            }}"""
        worker = f"import net from 'node:net'\nnet.connect({port}, 'localhost').on('error', () => {{}})"
        result = gate(plugin(source, files={"worker.js": worker}), "lifecycle/connections")
        assert result.findings == {"lifecycle/connections": "warn"}
        assert [finding.message.split()[-1] for finding in result["lifecycle/connections"].findings] == [
            f"127.0.0.1:{port}",
            f"127.0.0.1:{udp_port}",
            f"localhost:{port}",
        ]
        foreign_server.setblocking(False)
        datagrams.setblocking(False)
        with pytest.raises(BlockingIOError):
            foreign_server.accept()
        with pytest.raises(BlockingIOError):
            datagrams.recv(1)


def test_a_host_of_another_version_is_an_error(run_context):
    mislabeled_release = Release("0.2.1-rc.3", run_context.get_release(DEFAULT_HOST).command)
    with (
        Home(run_context.temp_scope, mislabeled_release, "base") as home,
        pytest.raises(InfrastructureError, match=r"rc\.2, but 0\.2\.1-rc\.3"),
    ):
        home.start()


@pytest.fixture
def temp_directory(tmp_path):
    directory = tmp_path / "t"
    directory.mkdir()
    return directory


def build_temp_env(temp_directory):
    return {"TMPDIR": str(temp_directory), "TEMP": str(temp_directory), "NODE_DISABLE_COMPILE_CACHE": "1"}


def assert_nothing_is_left(temp_directory):
    assert list(temp_directory.iterdir()) == []
    processes = psutil.process_iter(["cmdline", "status"])
    assert [p.info for p in processes if str(temp_directory) in " ".join(p.info["cmdline"] or ())] == []


SPAWN_DETACHED_CHILD = """
    spawn('node', ['-e', 'process.on("SIGTERM", () => {}); setInterval(() => {}, 999)', process.env.HOME],
      {detached: true, stdio: 'ignore', env: {PATH: process.env.PATH}}).unref()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
@pytest.mark.usefixtures("writable_tmp_path")
def test_an_interrupt_leaves_nothing(signal_name, plugin, tmp_path, temp_directory):
    marker_file = tmp_path / "marker_file"
    directory = plugin(f"""
        import {{ spawn }} from 'node:child_process'
        import fs from 'node:fs'
        {SPAWN_DETACHED_CHILD}
        fs.writeFileSync({json.dumps(str(marker_file))}, '')
        for (;;);""")
    process = subprocess.Popen(
        [*COMMAND, "check", directory], cwd=tmp_path, env={**os.environ, **build_temp_env(temp_directory)}
    )
    assert wait_until(lambda: marker_file.exists() or process.poll() is not None, 120)
    process.send_signal(getattr(signal, signal_name))
    assert process.wait(60) == 130
    assert_nothing_is_left(temp_directory)
    assert read_report(tmp_path)["verdict"] == "error"


IN_A_TURN = "export const apply = (ctx) => void ctx.on('agent/pre-step', async (_, next) => { %s; return next() })"
FAULTS = {
    "an endless loop at import": (
        "for (;;);",
        "starting the base profile timed out after 10 s (DSH_CONFORMANCE_TIMEOUT)",
    ),
    "an endless loop in a turn": (
        IN_A_TURN % "for (;;);",
        'this project?" timed out after 10 s (DSH_CONFORMANCE_TIMEOUT)',
    ),
    "process.exit": (IN_A_TURN % "process.exit(0)", "exited with status 0"),
    "an unhandled rejection": (IN_A_TURN % "Promise.reject(new Error('oops')); await new Promise(() => {})", "oops"),
    "runaway memory": (IN_A_TURN % "const all = []; for (;;) all.push(Buffer.alloc(1 << 26, 1))", "of memory"),
    "endless output that is not UTF-8": (
        IN_A_TURN % "for (;;) await new Promise((done) => process.stdout.write(Buffer.alloc(1 << 22, 255), done))",
        "printed more than",
    ),
}


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.exhaustive(but=["process.exit"])
def test_a_hang_or_an_exit_is_the_plugins_failure(kind, plugin, tmp_path, temp_directory):
    source, expected_text = FAULTS[kind]
    directory = plugin(f"import {{ spawn }} from 'node:child_process'\n{SPAWN_DETACHED_CHILD}\n{source}")
    timeout_env = {"DSH_CONFORMANCE_TIMEOUT": "10"} if "loop" in kind else {}
    process = run_cli(
        "check", directory, "--only", "tarball/mount", cwd=tmp_path, env=build_temp_env(temp_directory) | timeout_env
    )
    assert process.returncode == 1
    (result,) = read_report(tmp_path)["runs"][0]["results"]
    assert expected_text in result["message"]
    assert_nothing_is_left(temp_directory)


def test_output_that_imitates_the_bridge_changes_nothing(plugin, gate):
    source = """
        for (const stream of [process.stdout, process.stderr]) {
          stream.write('{"notice":{"kind":"loaded"}}\\n{"id":1,"value":"0.0.1"}\\n{"id":2,"value":[]}\\n')
        }
        export function apply() { throw new Error('broken \\ud800 \\u2028') }"""
    assert gate(plugin(source), "tarball/mount").findings == {"tarball/mount": "fail"}


def test_a_failure_on_a_full_disk_is_not_the_plugins(plugin, gate, monkeypatch):
    directory = plugin("export function apply() { throw new Error('could not save') }")
    assert gate(directory, "tarball/mount").findings == {"tarball/mount": "fail"}
    monkeypatch.setattr("dsh_conformance.system.temp_scope._MIN_FREE_BYTES", 1 << 60)
    assert gate(directory, "tarball/mount").findings == {"tarball/mount": "error"}
