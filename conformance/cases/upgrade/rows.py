"""What an upgrade does to the rows and config that users wrote into their own patch file."""

import json
import re
import textwrap
from collections.abc import Iterator

from msgspec.structs import replace

from dsh_conformance.cases.upgrade.conversations import upgrade_case
from dsh_conformance.engine.case import Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.auxiliary import create_option_skip
from dsh_conformance.fixtures.startup import require_mounted
from dsh_conformance.fixtures.upgrade import ReleaseUpgrade, get_row_reference
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.spec import Config
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.patches import Patch, iter_inserted_rows, read_patches
from dsh_conformance.settings.storage import with_field
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding

_CODE_BLOCK = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)


@upgrade_case(
    "upgrade/row",
    "A user's override of the plugin's row must still apply.",
    why="The host skips an override whose id or name matches no row, so the user's config is lost without a word.",
    fix="Keep the row's id and name.",
)
def check_row(package: Package, upgrade: ReleaseUpgrade) -> Findings:
    old, new = get_row_reference(upgrade.old), get_row_reference(upgrade.new)
    if "id" not in old:
        raise create_option_skip("the old release has no row id that an override could name")
    with upgrade.acquire_old_session() as session:
        # `disabled` represents any override: a plugin cannot reject it, and its effect is always observable.
        session.home.add_patches(old | {"disabled": True})
        upgrade.apply(session)
        try:
            host = session.host
        except HostFault as fault:
            raise Skip(f"the host does not start with the row disabled: {fault}") from None
        if not any(row.name == new.get("name") and row.state == "disabled" for row in host.bridge.list_rows()):
            change = f'"{old["id"]}" ({old.get("name")}) has become "{new.get("id")}" ({new.get("name")})'
            action = f'override row "{old["id"]}" of {upgrade.origin}, {upgrade.action}, start the host'
            finding = host.create_finding(f"the host ignores the user's override: row {change}", action=action)
            yield replace(finding, location=next(iter(package.patch_files), ""))
    if upgrade.is_replacement:
        return f"once the user has rewritten it: the host skips an override that still names {old.get('name')}"


@upgrade_case(
    "upgrade/config",
    "Each choice that the old release's config schema offered must still load.",
    why="A saved value that the new schema refuses keeps the whole plugin from loading.",
    fix="Keep accepting the old value, and map it to a new one.",
)
def check_config(upgrade: ReleaseUpgrade) -> Findings:
    if upgrade.is_replacement or not all("id" in get_row_reference(side) for side in (upgrade.old, upgrade.new)):
        raise create_option_skip("the releases share no row whose config could carry over")
    with upgrade.acquire_old_session() as session:
        host, config = session.host, session.plugin.get_row_config(session.home)
        accepted = [
            (field.name, choice)
            for field in host.bridge.list_config_choices(session.plugin.main_row_id)
            for choice in field.choices
            if not _find_config_errors(upgrade.old, host, with_field(config, field.name, choice))
        ]
        if not accepted:
            raise create_option_skip("the old release's config schema offers no choices")
        upgrade.apply(session)
        for name, choice in accepted:
            action = f"configure {json.dumps({name: choice})} with {upgrade.origin}, {upgrade.action}"
            errors = _find_config_errors(upgrade.new, session.host, with_field(config, name, choice))
            yield from (replace(error, action=action) for error in errors[:1])
    return f"{len(accepted)} choices"


def _find_config_errors(context: JobContext, host: Host, config: Config) -> list[Finding]:
    row_id = get_row_reference(context)["id"]
    try:
        # Disabled and enabled again, the row reads its config as it does at a start.
        host.update_row(row_id, disabled=True)
        host.update_row(row_id, disabled=False, config=config)
    except HostExitedError:
        raise
    except HostFault as fault:
        return [fault.finding]
    return require_mounted(context).find_inactive_rows(host)


@upgrade_case(
    "upgrade/duplicate-insert",
    "Neither the old release nor the README may leave users with a second `insert` of the bundle's row.",
    why="Older hosts then refuse to start. Newer ones load the plugin twice, or drop the bundle's row for the user's.",
    fix="Show a direct override (`- id:`, `name:`, `config:`), and tell users to delete the `insert` that they wrote.",
    depends_on=("tarball/mount",),
)
def check_duplicate_insert(context: JobContext, package: Package, upgrade: ReleaseUpgrade) -> Findings:
    row = get_row_reference(context)
    if not package.is_bundle or "id" not in row:
        raise Skip("the plugin's patch inserts no row with an id")
    if not upgrade.old.package.is_bundle and not upgrade.is_replacement:
        user_row = next((documented for _, documented in _list_documented_inserts(upgrade.old.package)), row)
        action = f"insert the row by hand, as {upgrade.origin} required, {upgrade.action}, start the host"
        yield from (replace(error, action=action) for error in _find_insert_errors(context, user_row))
    for location, documented_row in _list_documented_inserts(package):
        action = "install the plugin, copy this `insert` into the profile's patch, start the host"
        # The README may mean it as an alternative to installing the bundle, so it only warns.
        errors = _find_insert_errors(context, documented_row)
        yield from (replace(error, action=action, location=location, level="warn") for error in errors)
    errors = _find_insert_errors(context, row)
    effect = errors[0].message.splitlines()[-1] if errors else "their row replaces the bundle's row"
    return f'nothing requires an `insert`. If users still insert "{row["id"]}": {effect}'


def _find_insert_errors(context: JobContext, inserted_row: Patch) -> list[Finding]:
    """Start a fresh install in which the user's patch also inserts `inserted_row`."""
    startup, name = require_mounted(context), inserted_row.get("name")
    with context.acquire_session(startup.spec) as session:
        session.home.add_patches({"insert": [inserted_row]})
        try:
            host = session.host
        except HostFault as fault:
            return [fault.finding]
        expected_rows = [row for row in startup.plugin_rows if row.name == name]
        rows = [row for row in host.bridge.list_rows() if row.name == name]
        if len(rows) > len(expected_rows):
            states = ", ".join(f'"{row.id}" {row.state_description}' for row in rows)
            return [host.create_finding(f"{name} is loaded twice: {states}")]
        expected_keys, keys = (
            [*row.config for row in group if isinstance(row.config, dict)] for group in (expected_rows, rows)
        )
        if lost_keys := ", ".join(key for key in expected_keys if key not in keys):
            return [host.create_finding(f"the user's row replaces the bundle's row, and drops its config {lost_keys}")]
        return startup.find_inactive_rows(host)


def _list_documented_inserts(package: Package) -> Iterator[tuple[str, Patch]]:
    """Yield (location, row) for each `insert` of `package` in its README, except copies of the bundle's own."""
    for path in (path for path in package.files if re.fullmatch(r"readme[\w.-]*\.md", path, re.IGNORECASE)):
        text = package.files[path].decode("utf-8", "replace")
        for block in _CODE_BLOCK.finditer(text):
            for row in iter_inserted_rows(read_patches(textwrap.dedent(block[1]).encode())):
                if row.get("name") == package.name and not (package.is_bundle and row in package.rows):
                    yield f"{path}:{text.count('\n', 0, block.start(1)) + 1}", row
