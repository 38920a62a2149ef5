"""Run a host's version check on a manifest. Other implementations of version ranges disagree with it."""

import json

import msgspec

from dsh_conformance.hosts.faults import summarize_stderr
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.host import STEP_TIMEOUT_SECONDS
from dsh_conformance.hosts.overlay import BRIDGE_DIRECTORY
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.temp_scope import TempScope


def list_accepted_versions(release: Release, manifest: object, versions: list[str], temp_scope: TempScope) -> list[str]:
    """Return those of `versions` that the version check of `release` accepts `manifest` on. No profile is started."""
    with Home(temp_scope, release, "base") as home:
        (home.workspace / "input.json").write_text(json.dumps({"manifest": manifest, "versions": versions}), "utf-8")
        env = {**home.env, "NODE_OPTIONS": f'--require "{(BRIDGE_DIRECTORY / "version-check.cjs").as_posix()}"'}
        command = [*release.command, "--version"]
        process = home.temp_scope.run_process(command, home.workspace, env, STEP_TIMEOUT_SECONDS)
    try:
        return msgspec.json.decode(process.stdout.text, type=list[str])
    except msgspec.DecodeError:
        stderr = summarize_stderr(process.stderr.text)
        raise InfrastructureError(f"the version check of DSH {release.version} printed no result: {stderr}") from None
