"""A temporary home works on every operating system, and with a path of any length."""

import json
import sys
from pathlib import Path

import pytest

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.engine.context import RunContext
from dsh_conformance.hosts.builds import MODULES_FILE
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.installer import add_plugin, remove_plugin
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.packages.target import parse_target
from support.gate import run_gate

pytestmark = pytest.mark.host

SOCKET_PLUGIN = """
    import { once } from 'node:events'
    import { writeFileSync } from 'node:fs'
    import net from 'node:net'
    import { tmpdir } from 'node:os'
    import { join } from 'node:path'
    export async function apply(ctx) {
      writeFileSync(join(tmpdir(), 'state'), '')
      const path = join(tmpdir(), `a-desktop-notifier-with-a-long-name-${process.pid}.sock`)
      const server = net.createServer((socket) => socket.on('error', () => {}).end('ok')).listen(path).unref()
      ctx.effect(() => () => void server.close())
      await once(server, 'listening')
      const client = net.connect(path)
      await once(client, 'data')
      client.destroy()
    }
"""


def test_a_copy_of_a_profile_with_an_absolute_virtual_store_can_be_modified(run_context, plugin):
    package = run_context.get_package(parse_target(str(plugin())), ignore_scripts=False)
    release = run_context.get_release(DEFAULT_HOST)
    with Home(run_context.temp_scope, release, "base") as source, Home(run_context.temp_scope, release, "base") as copy:
        assert add_plugin(source, package).failure == ""
        source.set_plugin(package.name)
        file = source.profile_directory / MODULES_FILE
        windows_modules = json.loads(file.read_bytes()) | {"virtualStoreDir": str(file.with_name(".pnpm"))}
        file.write_text(json.dumps(windows_modules), "utf-8")
        copy.copy_profile(source)
        assert remove_plugin(copy, package) == ""


@pytest.mark.skipif(sys.platform == "darwin", reason="psutil has no memory_maps")
def test_the_host_loads_no_native_module_from_its_home(run_context):
    with Home(run_context.temp_scope, run_context.get_release(DEFAULT_HOST), "base") as home:
        paths = [Path(mapping.path) for mapping in home.start().process.handle.memory_maps()]
        modules = [path for path in paths if path.suffix == ".node"]
        assert any(path.is_relative_to(home.env["NARB_NATIVE_CACHE_DIR"]) for path in modules), modules
        assert [path for path in modules if path.is_relative_to(home.temp_scope.root)] == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
@pytest.mark.exhaustive
def test_a_socket_fits_in_the_temp_directory_however_long_its_path_is(plugin, tmp_path):
    (parent := tmp_path / ("t" * 120)).mkdir()
    with RunContext(REGISTRY, parent) as run_context:
        cases = ("tarball/mount", "lifecycle/writes")
        result = run_gate(run_context, tmp_path / "out", plugin(SOCKET_PLUGIN), *cases)
        assert result.outcomes == dict.fromkeys(cases, "pass")
        home = Home(run_context.temp_scope, run_context.get_release(DEFAULT_HOST), "base")
        link = Path(home.env["TMPDIR"])
        assert link.resolve().is_relative_to(home.temp_scope.root)
        assert home.normalize_paths(f"{link}/state") == "<scratch>/tmp/state"
    assert not link.is_symlink()
    assert list(parent.iterdir()) == []
