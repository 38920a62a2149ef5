"""Make, or fetch, the tarball that users would install."""

import os
import re
import shutil
from pathlib import Path

from dsh_conformance.packages import npm
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.project import Project, load_project, select_packer
from dsh_conformance.packages.target import Target
from dsh_conformance.system.errors import InfrastructureError, UsageError
from dsh_conformance.system.process import Process
from dsh_conformance.system.temp_scope import TempScope

_PACKING_VARIABLE = "DSH_CONFORMANCE_PACKING"


class PackError(Exception):
    """`npm publish` or `pnpm publish` would stop with this output."""


def pack_plugin(target: Target, parent: TempScope, *, ignore_scripts: bool) -> Package:
    scope = parent.create_child_scope()
    if target.kind == "tarball":
        shutil.copyfile(target.location, scope.root / "plugin.tgz")
    elif target.directory:
        _pack_directory(target.directory, target, scope, ignore_scripts)
    else:
        _download_target(target, scope)
    return Package(next(scope.root.glob("*.tgz")), target)


def _pack_directory(directory: Path, target: Target, scope: TempScope, ignore_scripts: bool) -> None:
    project = load_project(directory, target.raw_text)
    manifest, packer = project.manifest, select_packer(project)
    if not (manifest.get("name") and manifest.get("version")):
        raise UsageError(f'{target.raw_text} is not a DSH plugin: package.json needs a "name" and a "version"')
    # A gate that one of these scripts starts must not start them again.
    ignore_scripts |= _PACKING_VARIABLE in os.environ or os.environ.get("npm_lifecycle_event") in ("prepack", "prepare")  # noqa: SIM112
    commands = [["pack", f"--pack-destination={scope.root}"]]
    if ignore_scripts:
        commands[0].append("--ignore-scripts")
    elif "prepublishOnly" in (manifest.get("scripts") or ()) and os.environ.get("npm_command") != "publish":  # noqa: SIM112
        commands.insert(0, ["run", "prepublishOnly"])
    for command in commands:
        if packer == "pnpm":
            process = _run_pnpm_in_project(project, command, scope)
        else:
            options = ["--loglevel=error"] if command[0] == "pack" else []
            process = npm.run_npm(scope, [*command, *options], directory, {_PACKING_VARIABLE: "1"})
        if process.exit_code == 0:
            continue
        output = npm.summarize_output(process.output)
        code = npm.parse_pnpm_error(process)[0] if packer == "pnpm" else ""
        if code.startswith("ERR_PNPM_CATALOG") and project.workspace_patterns:
            raise InfrastructureError(
                f"{target.raw_text} uses a catalog of Yarn or Bun, which pnpm cannot resolve. "
                f"Pack it with its own package manager, and check the tarball.\n{output}"
            )
        if project.lacks_build_tools and not ignore_scripts and not re.search("CATALOG|WORKSPACE", code):
            raise InfrastructureError(
                f"`{packer} {command[0]}` could not build {target.raw_text}. Install its dependencies first "
                f"({packer} install), or build it yourself and pass --ignore-scripts.\n{output}"
            )
        raise PackError(output)


def _run_pnpm_in_project(project: Project, command: list[str], scope: TempScope) -> Process:
    env = {_PACKING_VARIABLE: "1"}
    if project.workspace_patterns and command[0] == "pack":
        env["NPM_CONFIG_WORKSPACE_DIR"] = str(project.root)
        command = [*command, *(f"--workspace-packages={pattern}" for pattern in project.workspace_patterns)]
    return npm.run_pnpm(scope, command, project.directory, env)


def _download_target(target: Target, scope: TempScope) -> None:
    process = npm.download_package(scope, target.location, npm.get_pnpm_executable(scope))
    if process.exit_code == 0:
        return
    if re.search(r"^npm error code (E404|ETARGET)$", process.stderr.text, re.M):
        raise UsageError(f"{target.raw_text}: there is no such file or directory, and no such package in the registry")
    raise InfrastructureError(f"could not fetch {target.raw_text}:\n{npm.summarize_output(process.output)}")
