"""Other hosts than the default one: older wheels, existing installs, and unknown versions."""

import shutil
import subprocess

import pytest

from dsh_conformance.engine.job import resolve_required_hosts
from dsh_conformance.hosts import calibration
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST, KNOWN_HOSTS
from dsh_conformance.packages.npm import get_pnpm_directory
from dsh_conformance.system.errors import InfrastructureError, UsageError
from support.clients import build_client_source, write_client
from support.gate import read_report, run_cli

pytestmark = pytest.mark.host

NPM_VERSION = "0.1.0-rc.8"
COUNTS_EVENTS = """
    export const inject = ['commands']
    export function apply(ctx) {
      const handler = ({ agent }) => ({ kind: 'success', text: `${agent.session.events.length} events` })
      ctx.commands.register({ name: 'count', description: 'Count', handler })
    }
"""


@pytest.fixture(autouse=True)
def without_user_install(monkeypatch):
    monkeypatch.delenv("DSH_ROOT", raising=False)


@pytest.fixture
def wheel(run_context):
    return run_context.get_release(DEFAULT_HOST).command[0]


@pytest.mark.parametrize("version", sorted(set(KNOWN_HOSTS) - {DEFAULT_HOST}))
@pytest.mark.exhaustive
def test_an_older_host_runs_the_host_side_groups(gate, tmp_path, version):
    directory = write_client(
        tmp_path / "plugin", build_client_source(), source=COUNTS_EVENTS.replace("events.length", "seq")
    )
    result = gate(directory, host=version)
    assert result.findings == {}
    assert {result[case].outcome for case in ("persistence/resume", "lifecycle/unload", "turns/web")} == {"pass"}
    assert "cannot start" in result["ui/load"].message


@pytest.mark.exhaustive
def test_a_removed_api_shows_in_one_table_with_an_install_from_npm(run_context, plugin, tmp_path):
    (install := tmp_path / "dsh").mkdir()
    (install / "package.json").write_text("{}")
    (install / "pnpm-workspace.yaml").write_text("resolutionMode: time-based\nstrictDepBuilds: false\n")
    pnpm = shutil.which("pnpm", path=get_pnpm_directory(run_context.temp_scope))
    subprocess.run([pnpm, "add", f"@deepseek-ai/dsh@{NPM_VERSION}"], cwd=install, check=True, timeout=600)
    hosts = ["--host", NPM_VERSION, "--host", DEFAULT_HOST]
    env = {"DSH_ROOT": str(install)}
    process = run_cli("check", plugin(COUNTS_EVENTS), *hosts, "--only", "turns/commands", cwd=tmp_path, env=env)
    assert process.returncode == 1
    assert ["tiny@1.0.0", "pass", "fail,", "claimed", "but", "broken"] in map(str.split, process.stdout.splitlines())
    assert "Use session.snapshotEvents()" in process.stdout
    assert "It was calibrated first" in read_report(tmp_path)["runs"][0]["notes"][0]


def test_a_host_that_passes_the_known_bad_plugin_is_an_error(gate, plugin, tmp_path, monkeypatch):
    for kind in ("good", "bad"):
        shutil.copytree(calibration.PLUGINS_DIRECTORY / "good", tmp_path / "calibration" / kind)
    monkeypatch.setattr(calibration, "PLUGINS_DIRECTORY", tmp_path / "calibration")
    monkeypatch.setattr("dsh_conformance.fixtures.install.KNOWN_HOSTS", {})
    result = gate(plugin(), "tarball/mount")
    assert result.run.verdict == "error"
    assert "failed calibration: with a known-bad plugin" in result["tarball/install"].message


def test_an_install_must_be_the_required_version(wheel, monkeypatch):
    assert resolve_required_hosts([wheel]) == {DEFAULT_HOST: wheel}
    monkeypatch.setenv("DSH_ROOT", wheel)
    with pytest.raises(InfrastructureError, match=f"contains DSH {DEFAULT_HOST}, but 0.1.5-rc.1 is required"):
        resolve_required_hosts(["0.1.5-rc.1"])


def test_a_path_without_a_host_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="there is no DSH in"):
        resolve_required_hosts([str(tmp_path)])
