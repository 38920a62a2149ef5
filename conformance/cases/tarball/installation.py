"""Installing and mounting the tarball."""

import json

from dsh_conformance.cases.tarball.host_rows import find_host_changes
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.install import Installed
from dsh_conformance.fixtures.startup import Startup
from dsh_conformance.packages.package import Package
from dsh_conformance.system.errors import InfrastructureError, Skip
from dsh_reports.model import Finding

_ACTION = "dsh plugin add"
# These keep no state and are compared by structure, so a second copy works.
_STATELESS_PACKAGES = ("schemastery", "cosmokit")


@case(
    "tarball/install",
    "The host's own `dsh plugin add` must install the plugin, and should need no approval of an install script.",
    why="pnpm runs no install script unless the user approves it, and the checkout's node_modules is not there.",
    fix="Depend only on published packages that need no install script, and ship what a script would have built.",
    control=Control.PACKAGE,
    depends_on=("tarball/pack",),
    explained_by=("tarball/files",),
)
def check_install(package: Package, installation: Installed) -> Findings:
    if installation.failure:
        yield Finding(installation.failure, _ACTION)
    elif installation.approved_builds:
        names = ", ".join(name.partition("@file:")[0] for name in installation.approved_builds)
        message = f"the installation stops until the user approves the install scripts of {names}"
        message += "\nThey were approved and run for the other cases."
        yield Finding(message, _ACTION, "package.json", "warn")
    if package.is_bundle:
        return None
    if package.patch_files:
        message = "the patch is empty, so installing the plugin loads nothing; it was tested with a row added by hand"
        fix = "Insert its row there, unless users are to add it."
        yield Finding(message, location=package.patch_files[0], level="warn", fix=fix)
    return "no dsh.bundle, so it is mounted by a row, as its users must"


@case(
    "tarball/version",
    "The host's version gate must accept the plugin.",
    why="A refused plugin cannot be installed. A caret range does not reach the next 0.x minor version.",
    fix='State the hosts that you have tested in "engines": {"dsh": "..."}. It takes the place of the peer ranges. '
    "A prerelease comes before its release, so >=0.2.1 leaves out 0.2.1-rc.2. To check on another host, pass --host.",
    control=Control.PACKAGE,
    depends_on=("tarball/install",),
)
def check_version(context: JobContext, installation: Installed, startup: Startup) -> Findings:
    version, accepted_versions = context.job.version, startup.accepted_versions
    if not installation.version_errors:
        if accepted_versions is None and startup.rows:
            raise Skip("this host has no version gate")
        return None
    if context.job.lacks_claimed_host:
        raise InfrastructureError(
            f"the plugin claims only hosts newer than DSH {version} ({installation.version_errors[0]}), and none "
            "of them could be fetched. The other cases ran under an exemption. To use an install of a host that it "
            "claims, pass --host VERSION --host PATH."
        )
    lines = [f"DSH {version} refuses the plugin: {installation.version_errors[0]}"]
    if accepted_versions is not None:
        lines.append(f"Of the supported hosts, the plugin claims {', '.join(accepted_versions) or 'none'}.")
    yield Finding("\n".join([*lines, "The other cases ran under an exemption."]), _ACTION, "package.json")


@case(
    "tarball/host-packages",
    "The plugin must not install a second copy of a host package.",
    why="The copy shadows the host's own: classes no longer match, and the host may disable its own rows.",
    fix='Move it from "dependencies" to "peerDependencies".',
    control=Control.PLUGIN_FREE_RECORD,
    depends_on=("tarball/install",),
)
def check_host_packages(context: JobContext, package: Package, installation: Installed, startup: Startup) -> Findings:
    if package.target.kind == "link":
        return None
    modules = installation.home.profile_directory / "node_modules"
    patterns = (f"{parent}@deepseek-ai/*/package.json" for parent in ("", "*/node_modules/", "@*/*/node_modules/"))
    host_names = {"/".join(row.name.split("/")[:2]) for row in startup.control.rows.values()} | {"@deepseek-ai/cordis"}
    changes = find_host_changes(context, startup) if startup.rows and not startup.errors else []
    consequences = [finding.message for finding in changes if finding.level == "fail"]
    for manifest in (json.loads(file.read_bytes()) for pattern in patterns for file in modules.glob(pattern)):
        name = manifest.get("name", "")
        message = f"{name}@{manifest.get('version')} is installed beside the host's own"
        if name == package.name or name.endswith(_STATELESS_PACKAGES):
            continue
        if name in host_names:
            yield Finding("\n".join([message, *consequences]), _ACTION, "package.json")
        else:
            yield Finding(message, _ACTION, "package.json", "warn")


@case(
    "tarball/mount",
    "Every row of the installed plugin must become active, and a turn must then complete.",
    why="The host starts, and exits with 0, even when a plugin failed to load or never stops waiting.",
    fix="Make the module and its `apply` run without throwing in a new DSH_HOME, with the default config.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("tarball/install",),
    explained_by=("tarball/files",),
)
def check_mount(startup: Startup) -> Findings:
    yield from startup.errors
    return f"in the {startup.profile} profile"
