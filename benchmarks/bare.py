"""The host alone: B, and the install lifecycle run with the host's own commands."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsh_conformance.engine.context import RunContext
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.packages.npm import get_pnpm_directory
from dsh_conformance.system.platforms import get_npm_command

EXIT_WHEN_LOADED = "export const apply = (ctx) => void ctx.root.loader.await().then(() => process.exit(0))"


class BareHost:
    def __init__(self, run_context: RunContext) -> None:
        self.dsh = run_context.get_release(DEFAULT_HOST).command
        self.path = f"{get_pnpm_directory(run_context.temp_scope)}{os.pathsep}{os.environ['PATH']}"

    def measure_start(self) -> float:
        """B: from process start until the base profile has loaded, with no plugin and no compile cache."""
        with self._create_home() as home:
            return _measure_seconds(lambda: self._start_host(home))

    def measure_lifecycle(self, plugin: Path) -> float:
        with self._create_home() as home:

            def run_lifecycle() -> None:
                pack = [*(get_npm_command() or ()), "pack", f"--pack-destination={home}"]
                subprocess.run(pack, cwd=plugin, check=True, capture_output=True)
                self._run_dsh(home, "plugin", "--profile", "bare", "add", str(next(home.glob("*.tgz"))))
                self._start_host(home)
                self._run_dsh(home, "plugin", "--profile", "bare", "remove", plugin.name)
                self._start_host(home)

            return _measure_seconds(run_lifecycle)

    @contextmanager
    def _create_home(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as directory:
            home = Path(directory)
            (home / "exit.mjs").write_text(EXIT_WHEN_LOADED, "utf-8")
            row = {"id": "exit", "name": (home / "exit.mjs").as_uri()}
            (home / "patch.json").write_text(json.dumps([{"insert": [row]}]), "utf-8")
            self._run_dsh(home, "plugin", "--profile", "bare", "version-exemptions")
            yield home

    def _start_host(self, home: Path) -> None:
        self._run_dsh(home, "--profile", "bare", "--patch", "patch.json")

    def _run_dsh(self, home: Path, *arguments: str) -> None:
        homes = dict.fromkeys(("HOME", "USERPROFILE", "DSH_HOME", "TMPDIR"), str(home))
        env = {**os.environ, **homes, "PATH": self.path, "DSH_TELEMETRY_DISABLED": "1"}
        subprocess.run([*self.dsh, *arguments], cwd=home, env=env, check=True, capture_output=True, timeout=120)


def _measure_seconds(action) -> float:
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time
