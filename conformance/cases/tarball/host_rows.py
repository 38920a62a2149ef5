"""What the mounted plugin changes in the host, and what it expects to find there."""

from collections.abc import Iterator

from msgspec.structs import replace

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.control import get_control_snapshot
from dsh_conformance.fixtures.startup import Mounted, StartupRecord
from dsh_conformance.hosts.overlay import OUTBOUND_ROWS
from dsh_conformance.packages.package import Package
from dsh_reports.model import Finding, Level, has_failure

_DECLARE_FIX = "If the change is intended, list the row under `changes-rows` in conformance.yml."
_OTHER_APP_PREFIXES = ("headless-", "sdk-", "acp")


@case(
    "tarball/host-rows",
    "The host's own rows, tools and commands must stay as they are without the plugin.",
    why="A row that reuses an id replaces the host's silently, and a tool that reuses a name can break a host row.",
    fix="Give your rows and tools names of your own. List rows that you mean to change under `changes-rows`.",
    control=Control.PLUGIN_FREE_RECORD,
    explained_by=("tarball/host-packages",),
)
def check_host_rows(context: JobContext, package: Package, mounted: Mounted) -> Findings:
    yield from find_host_changes(context, mounted)
    row_ids = {row.id for row in mounted.rows}
    # The host silently ignores a patch for a row that it does not have.
    for row_id in (str(patch["id"]) for patch in package.patches if patch.get("id")):
        if row_id in row_ids or row_id.startswith(_OTHER_APP_PREFIXES):
            continue
        if row_id not in get_control_snapshot(context, "web").rows:
            message = f'the patch is for a row "{row_id}", which the host does not have'
            fix = "Correct the id, or remove that patch."
            yield Finding(message, location=package.patch_files[0], level="warn", fix=fix)


def find_host_changes(context: JobContext, startup: StartupRecord) -> list[Finding]:
    findings = list(_find_row_changes(context, startup))
    missing = startup.control.inventory.subtract(startup.inventory)
    names = [*(f"tool {tool.name}" for tool in missing.tools), *(f"command {item.name}" for item in missing.commands)]
    if names and not context.contract.changes_rows and not startup.owns_terminal:
        level: Level = "fail" if has_failure(findings) else "warn"
        findings.append(Finding(f"these are missing from the host: {', '.join(names)}", level=level))
    return [replace(finding, action=f"start the {startup.profile} profile") for finding in findings]


def _find_row_changes(context: JobContext, startup: StartupRecord) -> Iterator[Finding]:
    package, declared_ids = context.package, context.contract.changes_rows
    rows = {row.id: row for row in startup.rows}
    inserted_names = {row.get("id"): row.get("name") for row in package.rows}
    patched_ids = {patch.get("id") for patch in package.patches if "insert" not in patch}
    location = next(iter(package.patch_files), "")
    # A patch is written on purpose, so it is a warning until the contract lists the intended changes.
    patch_level: Level = "fail" if declared_ids else "warn"
    for baseline in startup.control.rows.values():
        if baseline.id in declared_ids or not (row := rows.get(baseline.id)):
            continue
        subject = f'the host\'s row "{row.id}"'
        if inserted_names.get(row.id, baseline.name) != baseline.name:
            yield Finding(f'the row id "{row.id}" is the host\'s own: {baseline.name} is replaced', location=location)
        elif baseline.state == "active" and row.is_broken:
            yield Finding(f"{subject} {row.state_description}")
        elif startup.owns_terminal:
            continue
        elif baseline.state == "active" and row.state == "disabled":
            level = patch_level if row.id in patched_ids else "fail"
            yield Finding(f"{subject} is disabled", location=location, level=level, fix=_DECLARE_FIX)
        elif row.id in patched_ids and row.id not in OUTBOUND_ROWS:
            before, after = (config if isinstance(config, dict) else {} for config in (baseline.config, row.config))
            if lost_keys := [key for key in before if key not in after]:
                message = f"the patch replaces the whole config of {subject}, which drops {', '.join(lost_keys)}"
                fix = f"Repeat those keys in your patch. {_DECLARE_FIX}"
                yield Finding(message, location=location, level=patch_level, fix=fix)
            elif declared_ids and before != after:
                yield Finding(f"the patch changes {subject}", location=location, fix=_DECLARE_FIX)


@case(
    "tarball/imports",
    "A package that the plugin imports on demand should be installed with it.",
    why="An undeclared package is found in the author's checkout, and nowhere else.",
    fix='Add it to "dependencies".',
    control=Control.ATTRIBUTION,
    level="warn",
)
def check_imports(package: Package, mounted: Mounted) -> Findings:
    fields = ("optionalDependencies", "peerDependenciesMeta")
    optional_names = {name for field in fields for name in package.get_field(field) or ()}
    for item in mounted.unresolved_imports:
        if not any(f"{item.specifier}/".startswith(f"{name}/") for name in optional_names):
            yield Finding(f'"{item.specifier}" cannot be found once the plugin is installed', location=item.location)
