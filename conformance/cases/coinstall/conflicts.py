"""The plugin beside each other plugin that is given with --with."""

from collections.abc import Iterator

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.fixtures.coinstall import Coinstalled, CoinstallRecord, OtherPlugins
from dsh_conformance.fixtures.startup import StartupRecord
from dsh_conformance.hosts.inventory import Inventory
from dsh_reports.model import Finding, Level

_SHARED_ROW_FIX = "Put this config in a row of your own, or tell users which fields to merge in their own patch."


@case(
    "coinstall/mount",
    "Installed in either order, both plugins must keep their rows, tools, commands, routes and config.",
    why="Names are shared by the whole host. Of two rows with one id, only the later one is loaded.",
    fix="Begin every row id, tool, command, route and service with the name of your plugin.",
    control=Control.EACH_PLUGIN_ALONE,
)
def check_mount(others: OtherPlugins, records: Coinstalled) -> Findings:
    for record in records:
        shared = _describe_shared_names(*record.startups)
        findings = record.start_errors
        if not findings and record.inventory:
            findings = [*_find_lost_contributions(record, record.inventory), *_find_overwritten_config(record)]
            # In a nested `inject`, a name that is taken ends that part of the plugin, and only the log shows it.
            findings = findings or [error for error in record.logged_errors if any(n in error.message for n in shared)]
        for finding in findings:
            mentioned = [description for name, description in shared.items() if name in finding.message]
            yield record.order.describe_conflict(finding, mentioned or list(shared.values()))
    return f"with {', '.join(other.package.name for other in others)}"


@case(
    "coinstall/use",
    "Turns, commands and tools that work with each plugin alone must work with both.",
    why="Listeners form one chain, and plugins share the process and the user's directories.",
    fix="Expect other plugins' messages and events, and keep your files in a directory of your own.",
    control=Control.EACH_PLUGIN_ALONE,
    depends_on=("coinstall/mount",),
)
def check_use(records: Coinstalled) -> Findings:
    for record in records:
        yield from map(record.order.describe_conflict, record.usage_errors)


def _describe_shared_names(first: StartupRecord, second: StartupRecord) -> dict[str, str]:
    """Return a description of each name that both plugins use, such as {"read": "the tool read"}."""
    row_ids = {row.id for row in first.plugin_rows} & {row.id for row in second.plugin_rows}
    second_names = second.added.get_names_by_kind()
    return {row_id: f'the row "{row_id}"' for row_id in sorted(row_ids)} | {
        name.removeprefix("/"): f"the {kind.removesuffix('s')} {name}"
        for kind, names in first.added.get_names_by_kind().items()
        for name in names
        if name in second_names[kind]
    }


def _create_finding(record: CoinstallRecord, message: str, level: Level = "fail", fix: str = "") -> Finding:
    return Finding(message, "start the host", level=level, fix=fix, transcript=record.transcript)


def _find_lost_contributions(record: CoinstallRecord, inventory: Inventory) -> Iterator[Finding]:
    """Yield what a plugin adds when alone, and is now missing or belongs to the other plugin."""
    startups = {context.package.name: startup for context, startup in zip(record.order, record.startups, strict=True)}
    new_items = set(inventory.list_labels()) - {*startup.inventory.list_labels() for startup in startups.values()}
    for name, other_name in zip(startups, reversed(startups), strict=True):
        added, other_added = startups[name].added, startups[other_name].added
        for item in added.subtract(inventory).list_labels():
            # A section that is the complete prompt suppresses all others by design.
            level: Level = "warn" if item.startswith("prompt section") else "fail"
            yield _create_finding(record, f"the {item} of {name} is missing", level)
        for prefix, expected, others, actual in (
            ("tool ", added.tools, other_added.tools, inventory.tools),
            ("command /", added.commands, other_added.commands, inventory.commands),
        ):
            if any(item.startswith(prefix) for item in new_items):
                continue  # One plugin detected the conflict, and registered another name.
            for entry in expected:
                if entry not in actual and any(other.name == entry.name and other in actual for other in others):
                    yield _create_finding(record, f"the {prefix}{entry.name} of {other_name} replaces that of {name}")


def _find_overwritten_config(record: CoinstallRecord) -> Iterator[Finding]:
    """A patch replaces a row's whole config, so of two patches for one row only the last applies."""
    first, second = (context.package for context in record.order)
    first_ids, second_ids = ({patch.get("id") for patch in p.patches if "config" in patch} for p in (first, second))
    startup = record.startups[0]
    for row in (row for row in record.rows if row.id in first_ids & second_ids):
        expected, default, actual = (
            next((other.config for other in rows if other.id == row.id and isinstance(other.config, dict)), {})
            for rows in (startup.rows, startup.control.rows.values(), record.rows)
        )
        if lost_keys := [key for key, value in expected.items() if value not in (default.get(key), actual.get(key))]:
            message = f'both patch the row "{row.id}", and {first.name} loses its {", ".join(lost_keys)}'
            yield _create_finding(record, message, fix=_SHARED_ROW_FIX)
