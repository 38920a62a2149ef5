"""A temporary user account in which plugins are installed and hosts are started."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from dsh_conformance.hosts.builds import MODULES_FILE, has_approved_builds
from dsh_conformance.hosts.coverage import CoverageCollector
from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.overlay import BUNDLES, Profile, build_overlay
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.packages.npm import INSTALL_TIMEOUT_SECONDS, build_installer_env
from dsh_conformance.packages.patches import Patch
from dsh_conformance.system.platforms import link_or_copy
from dsh_conformance.system.process import Process
from dsh_conformance.system.temp_scope import TempScope
from dsh_fakes.model import FakeModel


class Home(HomeDirectory):
    """As a context manager, it removes itself and its processes on exit."""

    def __init__(self, parent: TempScope, release: Release, profile: Profile, *, set_dsh_home: bool = True) -> None:
        super().__init__(parent, release, profile, set_dsh_home=set_dsh_home)
        self.hosts: list[Host] = []

    def start(
        self,
        *arguments: str,
        patches: Sequence[Patch] = (),
        env: Mapping[str, str | None] | None = None,
        cwd: Path | None = None,
        model: FakeModel | None = None,
        wait: bool = True,
        coverage: CoverageCollector | None = None,
    ) -> Host:
        """Start a host process. `patches` apply last; an app that exits by itself needs `wait=False`."""
        self.transcript.append(" ".join(["restart" if self.hosts else f"start the {self.profile} profile", *arguments]))
        if not (self.profile_directory / "package.json").exists():
            self._write_manifest({"name": "dsh-profile", "private": True}, [])
        patch_file = self.temp_scope.root / f"overlay-{len(self.hosts)}.json"
        overlay = build_overlay(self.release.version, self.profile, self.user / "Documents")
        patch_file.write_text(json.dumps([*overlay, *patches]), "utf-8")
        launcher = [*self.release.command, "--profile", self.profile, "--patch", str(patch_file)]
        command = [*launcher, *(arguments or self.arguments)]
        variables = {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}
        host = Host(self, command, cwd or self.workspace, variables, model or FakeModel(), coverage)
        self.hosts.append(host)
        try:
            return host.wait_until_loaded() if wait else host
        except BaseException:
            host.close()
            raise

    def run_plugin_command(self, *arguments: str, run_scripts: bool = False) -> Process:
        """Run `dsh plugin ...` on this profile: with registry credentials, or with `run_scripts`, never with both."""
        self.transcript.append(f"dsh plugin {' '.join(arguments)}")
        command = [*self.release.command, "plugin", "--profile", self.profile, *arguments]
        env = self.env | build_installer_env(self.temp_scope, self.registry_settings, with_credentials=not run_scripts)
        if run_scripts:
            # `add` has already verified the lockfile against the registry.
            env |= {"pnpm_config_offline": "true", "pnpm_config_trust_lockfile": "true"}
        elif has_approved_builds(self.profile_directory):
            env["pnpm_config_ignore_scripts"] = "true"
        return self.temp_scope.run_process(command, self.workspace, env, INSTALL_TIMEOUT_SECONDS)

    def copy_profile(self, source: Home) -> None:
        """Copy the packages installed in `source`, which is far faster than installing them again."""
        plugin_prefix = f"{source.plugin_directory}{os.sep}"

        def copy_file(path: str, destination: str) -> None:
            is_dependency = f"{os.sep}node_modules{os.sep}" in path and f"node_modules{os.sep}." not in path
            (link_or_copy if is_dependency and not path.startswith(plugin_prefix) else shutil.copy)(path, destination)

        shutil.copytree(source.profile_directory, self.profile_directory, symlinks=True, copy_function=copy_file)
        # On Windows pnpm records an absolute `virtualStoreDir`, and then refuses to modify a copy of the profile.
        if (file := self.profile_directory / MODULES_FILE).is_file():
            file.write_text(json.dumps(json.loads(file.read_bytes()) | {"virtualStoreDir": ".pnpm"}), "utf-8")
        self.registry_settings = dict(source.registry_settings)
        manifest = json.loads((self.profile_directory / "package.json").read_bytes())
        self._write_manifest(manifest, manifest["dsh"]["profile"]["bundles"][len(BUNDLES[source.profile]) :])
        self.set_plugin(source.plugin_name)

    def close(self) -> None:
        for host in self.hosts:
            host.close()
        self.temp_scope.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write_manifest(self, manifest: dict[str, Any], added_bundles: list[str]) -> None:
        manifest["dsh"] = {"profile": {"bundles": [*BUNDLES[self.profile], *added_bundles]}}
        self.profile_directory.mkdir(exist_ok=True)
        (self.profile_directory / "package.json").write_text(json.dumps(manifest, indent=2), "utf-8")
