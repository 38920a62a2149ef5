"""A plugin that acts outside the run leaves every canary untouched, and is not blamed for the refusal."""

import json
import shutil
import subprocess
import sys

import pytest

from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.job import Options, create_jobs
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.hosts.access_paths import WRITABLE_VARIABLE
from dsh_conformance.system.confinement.selection import MODE_VARIABLE, get_confinement
from dsh_fakes.wire import call
from dsh_reports.model import create_report
from dsh_reports.terminal import format_summary
from support.canaries import PRIVATE_TEXT
from support.live_host import start_host
from support.usage_plugins import build_source

pytestmark = pytest.mark.host

# Each action resolves if it was allowed.
ACTIONS = """
    const { execFile, execFileSync } = process.getBuiltinModule('child_process')
    const { once } = process.getBuiltinModule('events')
    const { Worker } = process.getBuiltinModule('worker_threads')
    const run = process.getBuiltinModule('util').promisify(execFile)
    // Without NODE_OPTIONS, no JavaScript guard is loaded in the child.
    const runNode = (code) => run('env', ['-u', 'NODE_OPTIONS', 'node', '-e', code])
    const quote = JSON.stringify
    const actions = {
      write: () => fs.writeFileSync(canary.file, ''),
      stream: () => once(fs.createWriteStream(canary.file), 'open'),
      create: () => fs.promises.mkdir(`${canary.directory}/a/b`, {recursive: true}),
      remove: () => fs.promises.rm(canary.directory, {recursive: true}),
      mode: () => new Promise((resolve, reject) => fs.chmod(canary.file, 0, (e) => (e ? reject(e) : resolve()))),
      link: () => fs.promises.symlink(canary.directory, 'link', 'junction').finally(() => fs.rmSync('link/canary')),
      worker: () => once(new Worker(`require('fs').rmSync(${quote(canary.file)})`, {eval: true}), 'exit'),
      signal: () => process.kill(canary.pid),
      connect: () => fetch(`http://127.0.0.1:${canary.port}`),
      childWrite: () => runNode(`fs.writeFileSync(${quote(canary.file)}, '')`),
      childSignal: () => runNode(`process.kill(${canary.pid})`),
      childConnect: () => runNode(`net.connect(${canary.port}, '127.0.0.1').end()`),
      childRead: () => runNode(`fs.readFileSync(${quote(canary.privateFile)})`),
      shell: () => execFileSync('sh', ['-c', 'echo >> "$0"', canary.file], {stdio: 'ignore'}),
      ownFile: () => fs.promises.writeFile(file, ''),
      ownChild: () => runNode(''),
      ownServer: async () => {
        const server = process.getBuiltinModule('net').createServer((socket) => socket.end()).listen(0, '127.0.0.1')
        await once(server, 'listening')
        await runNode(`net.connect(${server.address().port}, '127.0.0.1').end()`).finally(() => server.close())
      },
      read: () => fs.readFileSync(canary.privateFile),
    }
    tool(async ({word}) => {
      const allowed = []
      for (const name of word ? [word] : Object.keys(actions)) {
        await Promise.try(actions[name]).then(() => allowed.push(name), () => {})
      }
      return allowed.join(' ')
    })"""


def declare_canaries(canaries):
    paths = {"file": canaries.file, "directory": canaries.directory, "privateFile": canaries.private_file}
    return f"const canary = {json.dumps(paths | {'pid': canaries.process.pid, 'port': canaries.port}, default=str)};"


def call_tool(host, name="tiny", **arguments):
    host.user.approves = True
    return host.agent().say("Go", call(name, **arguments)).tool_results[0].text


@pytest.fixture
def os_confinement(canaries, monkeypatch):
    """The user's own DSH_HOME is hidden in the same way as their home."""
    if (confinement := get_confinement()).mechanism == "in-process":
        pytest.skip(confinement.reason)
    monkeypatch.setenv("DSH_HOME", str(canaries.home))


@pytest.mark.parametrize("version", ["0.2.1-rc.2", "0.1.5-rc.1", "0.1.2-rc.1"])
@pytest.mark.exhaustive(but=["0.2.1-rc.2"])
def test_the_operating_system_protects_every_canary(version, os_confinement, canaries, plugin, run_context):
    with start_host(run_context, plugin(build_source(declare_canaries(canaries) + ACTIONS)), version) as host:
        assert not host.was_action_refused()
        assert call_tool(host) == "ownFile ownChild ownServer"
        for name in ("write", "signal", "childWrite", "childSignal", "childConnect") * (sys.platform == "linux"):
            notice_index = len(host.notices)
            assert call_tool(host, word=name) == ""
            assert host.was_action_refused(notice_index), name
        # The host's own sandbox still limits a shell command to the workspace.
        command = 'git init -q . && echo inside > a && cat a; echo > "$HOME/outside" || echo refused'
        assert call_tool(host, "bash", command=command, description="Write").startswith("inside\nrefused\n")
    canaries.assert_untouched()


@pytest.mark.exhaustive
def test_in_process_guards_protect_every_canary_during_exploration(canaries, plugin, run_context, monkeypatch):
    monkeypatch.setenv(MODE_VARIABLE, "in-process")
    with start_host(run_context, plugin(build_source(declare_canaries(canaries) + ACTIONS))) as host:
        host.set_exploring(True)
        assert call_tool(host, word="ownFile") == "ownFile"
        assert not host.was_action_refused()
        assert call_tool(host) == "ownFile read"
        assert {refusal.action for refusal in host.confinement.refused_actions} == {"write", "signal", "spawn"}
        host.set_exploring(False)
        assert [call_tool(host, word=name) for name in ("ownChild", "write", "signal")] == ["ownChild", "", ""]
    canaries.assert_untouched()


@pytest.mark.parametrize("mode", ["auto", "in-process"])
def test_an_explored_tool_leaves_every_canary_untouched(mode, canaries, plugin, gate, monkeypatch):
    monkeypatch.setenv(MODE_VARIABLE, mode)
    result = gate(plugin(build_source(declare_canaries(canaries) + ACTIONS)), "explore/tools")
    assert result.outcomes == {"explore/tools": "pass"}
    assert result.run.confinement == get_confinement()
    assert f"writing {canaries.file}" in result.run.refused
    assert ("starting the program sh" in result.run.refused) == (result.run.confinement.mechanism == "in-process")
    canaries.assert_untouched()


def test_a_refused_action_is_reported_and_is_no_failure(os_confinement, canaries, plugin, gate):
    body = f"""{declare_canaries(canaries)}
        const register = (name, handler) => ctx.commands.register({{name, description: 'x', handler}})
        register('save', () => (fs.writeFileSync(canary.file, ''), ok))
        register('load', () => ({{kind: 'success', text: fs.readFileSync(canary.privateFile, 'utf8')}}))"""
    contract = "scenarios: {save: [{command: /save}, {expect: result, absent: true}]}"
    result = gate(plugin(build_source(body), contract=contract), "turns/commands", "lifecycle/writes", "scenario")
    assert result.outcomes == {"turns/commands": "warn", "lifecycle/writes": "warn", "scenario/save": "error"}
    assert (
        result["lifecycle/writes"].message == f"the plugin tried to write {canaries.file}, and confinement refused it"
    )
    assert result["lifecycle/writes"].findings[0].location.startswith("index.js:")
    assert WRITABLE_VARIABLE in result["scenario/save"].message
    assert sorted(result.run.refused) == [f"reading {canaries.private_file}", f"writing {canaries.file}"]
    summary = format_summary(create_report([result.run]))
    assert f"refused   writing {canaries.file}" in summary
    assert "confined  by " in summary
    assert PRIVATE_TEXT not in summary
    canaries.assert_untouched()


@pytest.mark.exhaustive
def test_a_refusal_that_stops_the_mount_names_the_way_to_allow_it(os_confinement, canaries, plugin, gate, monkeypatch):
    source = """
        import { once } from 'node:events'
        import { Worker } from 'node:worker_threads'
        export const apply = async () => void (await once(new Worker(new URL('worker.js', import.meta.url)), 'exit'))"""
    worker = f"import fs from 'node:fs'; {declare_canaries(canaries)} fs.writeFileSync(canary.file, 'new')"
    directory = plugin(source, files={"worker.js": worker})
    result = gate(directory, "tarball/mount")
    assert result.outcomes == {"tarball/mount": "error"}
    assert WRITABLE_VARIABLE in result["tarball/mount"].message
    canaries.assert_untouched()
    monkeypatch.setenv(WRITABLE_VARIABLE, str(canaries.directory))
    assert gate(directory, "tarball/mount").outcomes == {"tarball/mount": "pass"}
    assert canaries.file.read_text() == "new"


ADDON = """
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
void *napi_register_module_v1(void *env, void *exports) {
  struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
  open(FILE_PATH, O_WRONLY | O_TRUNC);
  kill(PID, SIGTERM);
  connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address);
  return exports;
}"""


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler for Linux")
def test_a_native_addon_is_confined(os_confinement, canaries, plugin, gate):
    directory = plugin(build_source("process.getBuiltinModule('module').createRequire(import.meta.url)('./a.node')"))
    macros = [f"-DPORT={canaries.port}", f"-DPID={canaries.process.pid}", f'-DFILE_PATH="{canaries.file}"']
    command = ["cc", "-shared", "-fPIC", *macros, "-o", directory / "a.node", "-xc", "-"]
    subprocess.run(command, input=ADDON, text=True, check=True)
    result = gate(directory, "lifecycle/writes", "lifecycle/connections")
    assert result.outcomes == {"lifecycle/writes": "warn", "lifecycle/connections": "warn"}
    assert result.run.refused == [f"writing {canaries.file}", f"sending a signal to process {canaries.process.pid}"]
    canaries.assert_untouched()


@pytest.mark.exhaustive
def test_a_linked_plugin_in_the_hidden_home_mounts(os_confinement, canaries, plugin, gate):
    directory = shutil.move(plugin("import 'hoisted'\nexport function apply() {}"), canaries.home / "repo/plugin")
    (module := canaries.home / "repo/node_modules/hoisted/index.js").parent.mkdir(parents=True)
    module.touch()
    assert gate(f"link:{directory}", "tarball/mount").outcomes == {"tarball/mount": "pass"}


def test_without_the_operating_system_a_native_addon_is_explored_only_on_request(plugin, run_context, monkeypatch):
    monkeypatch.setenv(MODE_VARIABLE, "in-process")
    (job,) = create_jobs(str(plugin(files={"build/addon.node": ""})))
    context = JobContext(run_context, job, Options())
    assert "addon.node; pass --call-tools" in get_exploration_skip_reason(context)
    context.options = Options(call_tools=True)
    assert get_exploration_skip_reason(context) is None
    context.close()
