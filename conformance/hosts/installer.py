"""Add a plugin to a profile and remove it, with the host's own `dsh plugin` command."""

import json
import re
from urllib.parse import unquote

from msgspec import Struct

from dsh_conformance.hosts.builds import approve_builds, list_unbuilt_packages
from dsh_conformance.hosts.home import Home
from dsh_conformance.packages.npm import is_machine_fault, parse_pnpm_error, summarize_output
from dsh_conformance.packages.npmrc import read_plugin_registries
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.project import load_project
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.process import Process

# Both match whole lines of the host's stderr. Text from a plugin's manifest appears there only inside JSON.
_EXEMPTION = re.compile(r"^dsh: [^{\n]* allow-version (\S+) --dsh-version \S+ --accept-risk$", re.M)
_VERSION_ERROR = re.compile(
    r"^(?:dsh: [\w ]+: )?Plugin (\S+) is incompatible with dsh \S+: requirements "
    r'(\{(?:"(?:[^"\\]|\\.)*"[:,]?)*\})\.',
    re.M,
)
_UNPUBLISHED_CODES = ("ERR_PNPM_FETCH_404", "ERR_PNPM_NO_MATCHING_VERSION")


class Installation(Struct):
    home: Home
    version_errors: list[str] = []
    """The requirements that the host's version check rejected, before the exemption."""
    exemptions: list[str] = []
    """The NAME@VERSION of each package that was exempted."""
    approved_builds: list[str] = []
    """The NAME@VERSION of each package whose build script was approved."""
    failure: str = ""
    unresolved_error: str = ""
    """pnpm's error, if a dependency or its version is not in the registry."""


def add_plugin(home: Home, package: Package) -> Installation:
    """Install `package`, with the registry settings of its directory."""
    if package.target.directory:
        home.registry_settings |= read_plugin_registries(package.target.directory)
    installation = install_specifier(home, package.install_spec, package.name)
    if installation.failure:
        failure = installation.failure.replace(str(package.tarball), package.tarball.name)
        installation.failure = _describe_unpublished_dependency(package, installation.unresolved_error) + failure
    elif not package.is_bundle:
        home.add_patches(*package.patches)
    return installation


def install_specifier(home: Home, specifier: str, package_name: str) -> Installation:
    """Run `dsh plugin add`, and grant what the host asks a user for: version exemptions and build approvals."""
    installation = Installation(home)
    was_installed = (home.profile_directory / "node_modules" / package_name).exists()
    process = home.run_plugin_command("add", specifier)
    if parse_pnpm_error(process)[0] == "ERR_PNPM_IGNORED_BUILDS":
        _approve_unbuilt_packages(installation)
        if not was_installed:
            _remove_dependency(home, package_name)
        process = home.run_plugin_command("add", specifier)
    if process.exit_code != 0 and (exemptions := sorted(set(_EXEMPTION.findall(process.stderr.text)))):
        matches = _VERSION_ERROR.findall(process.stderr.text)
        installation.version_errors = [f"{name} requires {_format_ranges(ranges)}" for name, ranges in matches]
        installation.exemptions = exemptions
        exempt_packages(home, exemptions)
        process = home.run_plugin_command("add", specifier)
    if process.exit_code != 0:
        installation.failure = _summarize_failure(home, process)
        if is_machine_fault(process):
            raise InfrastructureError(f"the plugin's dependencies could not be fetched:\n{installation.failure}")
        code, text = parse_pnpm_error(process)
        installation.unresolved_error = text if code in _UNPUBLISHED_CODES else ""
    elif _approve_unbuilt_packages(installation):
        process = home.run_plugin_command("rebuild", "--pending", run_scripts=True)
        if process.exit_code != 0:
            installation.failure = f"an approved install script failed:\n{_summarize_failure(home, process)}"
    return installation


def _approve_unbuilt_packages(installation: Installation) -> bool:
    """Approve the build scripts that have not run. Return False if there is none."""
    if packages := list_unbuilt_packages(installation.home.profile_directory):
        approve_builds(installation.home.profile_directory, packages)
        installation.approved_builds = sorted({*installation.approved_builds, *packages})
    return bool(packages)


def _remove_dependency(home: Home, package_name: str) -> None:
    """Roll back a failed add, as the plugin manager does. The host activates only a dependency that is new."""
    manifest_file = home.profile_directory / "package.json"
    manifest = json.loads(manifest_file.read_bytes())
    manifest.get("dependencies", {}).pop(package_name, None)
    manifest_file.write_text(json.dumps(manifest, indent=2), "utf-8")


def _summarize_failure(home: Home, process: Process) -> str:
    summary = home.normalize_paths(summarize_output(process.output))
    return summary or f"`dsh plugin` exited with status {process.exit_code}"


def _describe_unpublished_dependency(package: Package, error: str) -> str:
    """Return a line that names the `workspace:` dependency that pnpm's `error` is about, or ""."""
    if not (error and package.target.directory):
        return ""
    for name in load_project(package.target.directory, package.target.raw_text).list_dependencies("workspace:"):
        version_range = package.get_field("dependencies", name)
        if version_range and re.search(rf"[\s/]{re.escape(name)}(?![\w./-])", unquote(error)):
            return f"the workspace dependency {name}@{version_range} is not published: publish it first, or bundle it\n"
    return ""


def _format_ranges(requirements: str) -> str:
    """Format the JSON object `requirements`, with each version range once."""
    names_by_range: dict[str, list[str]] = {}
    for name, version_range in json.loads(requirements).items():
        names_by_range.setdefault(version_range, []).append(name)
    return ", ".join(
        f"{name} {version_range}{f' (and {len(other_names)} more)' if other_names else ''}"
        for version_range, (name, *other_names) in names_by_range.items()
    )


def exempt_packages(home: Home, packages: list[str]) -> None:
    for package in packages:
        home.run_plugin_command("allow-version", package, "--dsh-version", home.release.version, "--accept-risk")


def remove_plugin(home: Home, package: Package) -> str:
    """Run `dsh plugin remove`, and delete a manually added row. Return the command's output if it failed."""
    process = home.run_plugin_command("remove", package.name)
    if not package.is_bundle:
        home.patch_file.unlink()
    return home.normalize_paths(summarize_output(process.output)) if process.exit_code != 0 else ""
