"""The package managers: the user's npm, and a pinned pnpm for the host to install with."""

import json
import os
import re
import shutil
import sys
import tarfile
import threading
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from dsh_conformance.packages.npmrc import ManagerConfig, Settings, export_settings, merge_settings
from dsh_conformance.system.cache import get_cache_root, get_cached_directory
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.platforms import EXE, NODE_PLATFORM, get_npm_command
from dsh_conformance.system.process import Process
from dsh_conformance.system.temp_scope import TempScope

PNPM_VERSION = "12.31.0"
INSTALL_TIMEOUT_SECONDS = 900
_FAIL_FAST_OPTIONS = ("--fetch-retries=1", "--fetch-retry-mintimeout=1000", "--fetch-timeout=30000")
"""By default npm takes minutes to report that there is no network."""

_PNPM_ERROR = re.compile(r"^Error:[ ]*(\w*)", re.M)
_MACHINE_CODE = re.compile(r"ERR_PNPM_(FETCH_(401|403|407|408|429|5\d\d|TIMEOUT)|NO_OFFLINE_\w+|META_FETCH_FAIL)")
# pnpm's code names the operation that failed. The cause follows, from its HTTP client, the system or git.
_MACHINE_CAUSE = re.compile(
    r"(: |▶ )(error sending request|error decoding response body|request or response body error|operation timed out"
    r"|No space left on device|fatal: unable to access|(ssh: )?Could not resolve host|ssh: connect to host)"
    r"|HTTP (status )?(401|403|407|408|429|5\d\d)\b"
)
_CONFIG_VARIABLE = re.compile(r"p?npm_config_.*|xdg_config_home|home|userprofile|(local)?appdata|prefix|path", re.I)
_PNPM_DEFAULTS = {
    "NO_COLOR": "1",
    "pnpm_config_update_notifier": "false",
    # Neither download the version that `packageManager` names, nor install into the project before a script.
    "pnpm_config_pm_on_fail": "ignore",
    "pnpm_config_verify_deps_before_run": "false",
    # Otherwise, as root, it creates node_modules/.tmp in the project.
    "pnpm_config_unsafe_perm": "true",
}
_manager_configs: dict[Hashable, ManagerConfig] = {}
_manager_configs_lock = threading.Lock()


def parse_pnpm_error(process: Process) -> tuple[str, str]:
    """Return the code and the text of the error with which pnpm ended. Script output precedes that error."""
    stderr = process.stderr.text
    matches = list(_PNPM_ERROR.finditer(stderr))
    return (matches[-1][1], stderr[matches[-1].end() :].partition("\ndsh: ")[0]) if matches else ("", "")


def is_machine_fault(install: Process) -> bool:
    """Whether `install`, a pnpm command that ran no script, failed for lack of a network, a login or disk space."""
    code, text = parse_pnpm_error(install)
    return bool(_MACHINE_CODE.fullmatch(code) or _MACHINE_CAUSE.search(text))


def run_npm(scope: TempScope, args: list[str], cwd: Path, env: Mapping[str, str] | None = None) -> Process:
    """Run npm as the user would, with their own settings."""
    if not (npm := get_npm_command()):
        raise InfrastructureError("npm is not on PATH; install Node.js")
    defaults = {"npm_config_update_notifier": "false", "npm_config_dry_run": "false", "NO_COLOR": "1"}
    return scope.run_process([*npm, *args], cwd, {**os.environ, **defaults, **(env or {})}, INSTALL_TIMEOUT_SECONDS)


def run_pnpm(scope: TempScope, args: list[str], cwd: Path, env: Mapping[str, str]) -> Process:
    """Run the pinned pnpm with the user's settings. A script that calls pnpm finds the user's own first."""
    pnpm = get_pnpm_executable(scope)
    variables = os.environ | _PNPM_DEFAULTS | {"PATH": f"{os.environ.get('PATH', '')}{os.pathsep}{Path(pnpm).parent}"}
    return scope.run_process([pnpm, *args], cwd, {**variables, **env}, INSTALL_TIMEOUT_SECONDS)


def download_package(scope: TempScope, specifier: str, pnpm: str | None) -> Process:
    """Download `specifier` into `scope` with npm. The registry settings of the executable `pnpm` apply too."""
    config = _load_manager_config(scope, pnpm)
    variables = export_settings(merge_settings(config, {}), scope.root / "npmrc", with_credentials=True)
    variables = {name: value for name, value in variables.items() if not name.startswith("GIT_")}
    # npm 12 rejects git and URL specifiers by default. Older versions reject these as options, but not as variables.
    variables |= {"npm_config_allow_git": "all", "npm_config_allow_remote": "all"}
    options = ["--loglevel=error", "--ignore-scripts", *_FAIL_FAST_OPTIONS, f"--pack-destination={scope.root}"]
    options.append(f"--userconfig={scope.root / 'npmrc'}")
    if cache := config.npm_values.get("cache"):
        options.append(f"--cache={cache}")
    return run_npm(scope, ["pack", *options, "--", specifier], scope.root, variables)


def get_pnpm_executable(scope: TempScope) -> str:
    return str(get_pnpm_directory(scope) / f"pnpm{EXE}")


def get_pnpm_directory(scope: TempScope) -> Path:
    def download_pnpm(directory: Path) -> None:
        print(f"Fetching pnpm {PNPM_VERSION} (once)...", file=sys.stderr, flush=True)
        downloads = scope.create_child_scope()
        npm = download_package(downloads, f"@pnpm/exe.{NODE_PLATFORM}@{PNPM_VERSION}", shutil.which("pnpm"))
        if npm.exit_code != 0:
            raise InfrastructureError(f"could not download pnpm:\n{npm.output[-800:]}")
        with tarfile.open(next(downloads.root.glob("*.tgz"))) as archive:
            archive.extractall(directory, filter="data")
        for executable in directory.glob("package/pnpm*"):
            executable.chmod(0o755)
        downloads.close()

    return get_cached_directory(f"pnpm/{PNPM_VERSION}", download_pnpm) / "package"


def _load_manager_config(parent: TempScope, pnpm: str | None) -> ManagerConfig:
    """Query npm and `pnpm` for their configuration: concurrently, and once for each directory and environment."""

    def run_config(command: list[str] | None, *args: str) -> str:
        """Return the output of `command config ARGS`, or "" if the package manager is missing or fails."""
        if not command:
            return ""
        env = {**os.environ, **_PNPM_DEFAULTS, "pnpm_config_ignore_pnpmfile": "true", "COREPACK_ENABLE_NETWORK": "0"}
        process = scope.run_process([*command, "config", *args], Path.cwd(), env, INSTALL_TIMEOUT_SECONDS)
        return process.stdout.text.strip() if process.exit_code == 0 else ""

    key = (pnpm, Path.cwd(), *sorted(item for item in os.environ.items() if _CONFIG_VARIABLE.fullmatch(item[0])))
    with _manager_configs_lock:
        if key not in _manager_configs:
            npm_command, pnpm_command = get_npm_command(), [pnpm] if pnpm else None
            with ThreadPoolExecutor() as pool, closing(parent.create_child_scope()) as scope:
                futures = (
                    pool.submit(run_config, npm_command, "list", "--json", "--no-workspaces", "--no-update-notifier"),
                    pool.submit(run_config, pnpm_command, "list", "--json"),
                    pool.submit(run_config, pnpm_command, "get", "globalconfig"),
                )
                npm_json, pnpm_json, pnpm_file = (future.result() for future in futures)
            reported_path = Path(pnpm_file.rpartition("\n")[2])
            config_file = reported_path if reported_path.is_absolute() else None
            _manager_configs[key] = ManagerConfig(_parse_config(npm_json), _parse_config(pnpm_json), config_file)
        return _manager_configs[key]


def _parse_config(output: str) -> dict[str, Any]:
    """Parse the JSON object in `output`. Warnings may precede it."""
    return json.loads(match[0]) if (match := re.search(r"^\{.*\}", output, re.M | re.S)) else {}


def build_installer_env(scope: TempScope, plugin_settings: Settings, *, with_credentials: bool) -> dict[str, str]:
    """What `dsh plugin` needs besides a temporary home: pnpm, and the user's registry settings."""
    settings = merge_settings(_load_manager_config(scope, get_pnpm_executable(scope)), plugin_settings)
    return {
        "GIT_TERMINAL_PROMPT": "0",
        **export_settings(settings, scope.root / "npmrc", with_credentials=with_credentials),
        "PATH": f"{get_pnpm_directory(scope)}{os.pathsep}{os.environ.get('PATH', '')}",
        "pnpm_config_store_dir": str(get_cache_root() / "pnpm/store"),
        "pnpm_config_cache_dir": str(get_cache_root() / "pnpm/metadata"),
        # A plugin that writes to its own files must not reach the store through a hard link.
        "pnpm_config_package_import_method": "clone-or-copy",
        # A build script runs in every run: its result must not come from the store.
        "pnpm_config_side_effects_cache": "false",
        "pnpm_config_dangerously_allow_all_builds": "false",
        "pnpm_config_update_notifier": "false",
    }


def summarize_output(output: str) -> str:
    """Return the last lines of a package manager's `output`, without progress and boilerplate."""
    noise = re.compile(
        r"\s*$|Progress:|Packages(:| are )|\s+[\w-]+ store is at|↓|dependencies:|\+|Done in "
        r"|.*\sat (.* \()?(node:internal/|\[eval\])|\S+ \w+:\s*$"
        r"|npm error (A complete log|code|path|command)|dsh: (plugin command|initialized profile)"
    )
    return "\n".join([line.rstrip()[:300] for line in output.splitlines() if not noise.match(line)][-12:])
