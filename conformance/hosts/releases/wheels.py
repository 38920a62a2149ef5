"""The official host wheels. pip fetches them, so the user's own index, proxy and certificate settings apply."""

import os
import re
import sys
import zipfile
from contextlib import closing
from functools import cache
from pathlib import Path

from dsh_conformance.hosts.releases.versions import KNOWN_HOSTS, get_version_key, is_version
from dsh_conformance.system.cache import DOWNLOAD_TIMEOUT_SECONDS, get_cached_directory, hash_file, is_cached
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.process import Process
from dsh_conformance.system.temp_scope import TempScope

DISTRIBUTION_NAME = "deepseek-harness-runtime-bin"
_STAGES = {"a": "alpha", "b": "beta", "rc": "rc"}


def fetch_wheel(version: str, temp_scope: TempScope) -> Path:
    return get_cached_directory(f"hosts/{version}", lambda directory: _download(version, directory, temp_scope))


def is_wheel_cached(version: str) -> bool:
    return is_cached(f"hosts/{version}")


@cache
def list_published_versions() -> list[str]:
    """Oldest first. Cached, so that every plugin of a run gets the same host."""
    with closing(TempScope.create_temporary()) as temp_scope:
        pip = _run_pip(temp_scope, ["index", "versions", "--pre"], DISTRIBUTION_NAME, 90)
    if not (versions := _parse_versions("Available versions:", pip.output)):
        raise InfrastructureError(f"could not list the published DSH versions:\n{pip.output[-800:]}")
    return versions


def _download(version: str, directory: Path, parent: TempScope) -> None:
    print(f"Fetching DSH {version} (once)...", file=sys.stderr, flush=True)
    with closing(parent.create_child_scope()) as temp_scope:
        requirement = f"{DISTRIBUTION_NAME}=={version}"
        pip = _run_pip(temp_scope, ["download", "--no-deps", "--quiet"], requirement, DOWNLOAD_TIMEOUT_SECONDS)
        if published := _parse_versions("from versions:", pip.output):
            raise InfrastructureError(
                f"DSH {version} has no wheel for this machine; these have one: {', '.join(published)}. "
                f"To use an install of it, pass --host {version} --host PATH."
            )
        if pip.exit_code != 0:
            raise InfrastructureError(f"could not download DSH {version}:\n{pip.output[-800:]}")
        wheel = next(temp_scope.root.glob("*.whl"))
        if version in KNOWN_HOSTS and (digest := hash_file(wheel)) not in KNOWN_HOSTS[version].wheels.values():
            message = f"{wheel.name} is not the official wheel: its SHA-256 is {digest}. It was discarded."
            raise InfrastructureError(message)
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                Path(archive.extract(member, directory)).chmod(0o755)


def _run_pip(temp_scope: TempScope, command: list[str], requirement: str, timeout_seconds: float) -> Process:
    options = ["--only-binary=:all:", "--no-cache-dir", "--no-input", "--disable-pip-version-check"]
    temp_variables = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temp_scope.root))
    env = {"PIP_RETRIES": "2", **os.environ, **temp_variables, "PYTHONUTF8": "1"}
    pip_command = [sys.executable, "-P", "-m", "pip", *command, *options, requirement]
    return temp_scope.run_process(pip_command, temp_scope.root, env, timeout_seconds)


def _parse_versions(label: str, output: str) -> list[str]:
    """The versions that pip lists, oldest first and in the host's format: 0.2.1rc2 is 0.2.1-rc.2."""
    line = output.partition(label)[2].partition("\n")[0]
    line = re.sub(r"(a|b|rc)(\d+)\b", lambda match: f"-{_STAGES[match[1]]}.{match[2]}", line)
    return sorted(filter(is_version, re.findall(r"[\w.-]+", line)), key=get_version_key)
