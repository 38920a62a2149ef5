"""What remains once the plugin has been used: processes, files and changes to the profile."""

from collections import defaultdict
from pathlib import Path

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.fixtures.restart import Killed, Removed, Restarted
from dsh_conformance.fixtures.usage import ACTION, Usage, list_refused_writes
from dsh_conformance.hosts.host import Host

_APPLICATION_DATA_DIRECTORIES = (".config", ".cache", ".local", "AppData", "Library", ".npm")


@case(
    "lifecycle/restart",
    "After use, the host must quit and start again with every row active.",
    why="A plugin that damages the profile, or cannot read what it wrote, locks the user out at the next start.",
    fix="Change the profile only through the host's settings service, and test reading your own files back.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("turns/text",),
)
def check_restart(usage: Usage, restarted: Restarted) -> Findings:
    yield from usage.errors + restarted.start_errors


@case(
    "lifecycle/uninstall",
    "After use and removal, the host must start as if the plugin had never been there.",
    why="A row or a link that the plugin wrote into the user's files points at nothing once it is removed.",
    fix="Keep every change to the host inside your own patch file.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("lifecycle/restart",),
    explained_by=("tarball/remove",),
)
def check_uninstall(removed: Removed) -> Findings:
    yield from removed.start_errors


@case(
    "lifecycle/orphans",
    "No child process may outlive the host, whether it quits or is killed.",
    why="Each restart adds another, until memory runs out.",
    fix="End the child in a `ctx.effect` disposer, and have it exit when its stdin closes.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("lifecycle/restart",),
)
def check_orphans(usage: Usage, killed: Killed) -> Findings:
    yield from usage.orphans or killed.orphans


@case(
    "lifecycle/writes",
    "The plugin must keep its data under DSH_HOME, or where the system keeps applications' data.",
    why="Users move DSH_HOME. Data in a fixed ~/.dsh is shared by all their homes, and left behind by a move.",
    fix="Build paths with `ctx.get('dshHomePath')`.",
    control=Control.ATTRIBUTION,
    depends_on=("turns/text",),
)
def check_writes(usage: Usage) -> Findings:
    writes_by_directory: defaultdict[str, list[tuple[Host, Path, str]]] = defaultdict(list)
    for host, path, stack in usage.writes:
        is_inside = path.is_relative_to(host.home.user)
        directory = path.relative_to(host.home.user).parts[0] if is_inside else str(path.parent)
        writes_by_directory[directory].append((host, path, stack))
    for host, path, stack in {
        path.parent: (host, path, stack) for host, path, stack in list_refused_writes(usage)
    }.values():
        message = f"the plugin tried to write {path}, and confinement refused it"
        yield host.create_finding(message, action=ACTION, stack=stack, level="warn")
    accepted_directories = set()
    for directory, writes in writes_by_directory.items():
        host, path, _ = writes[0]
        other_count = sum(other_host is host for other_host, _, _ in writes) - 1
        message = f"the plugin wrote {path}{f' and {other_count} more' if other_count else ''}"
        stack = next((stack for _, _, stack in writes if stack), "")
        if directory == ".dsh":
            yield host.create_finding(f"DSH_HOME is elsewhere, but {message}", action=ACTION, stack=stack)
        elif directory not in _APPLICATION_DATA_DIRECTORIES:
            yield host.create_finding(message, action=ACTION, stack=stack, level="warn")
        else:
            accepted_directories.add(host.home.normalize_paths(str(path.parent)))
    return f"the plugin writes in {', '.join(sorted(accepted_directories)[:3])}" if accepted_directories else None


@case(
    "lifecycle/connections",
    "The plugin should not connect to anything that the user did not ask for.",
    why="dsh-conformance blocks the connection, so code that needs it is not tested. Users may not expect it.",
    fix="Say so in your README. To test that code, declare a fake service in conformance.yml.",
    control=Control.ATTRIBUTION,
    level="warn",
    depends_on=("turns/text",),
)
def check_connections(usage: Usage) -> Findings:
    for host, notice in usage.list_notices("connection"):
        if usage.was_explored(notice):
            continue  # The user asked for it, with a tool or a command.
        message = f"dsh-conformance blocked the plugin's connection to {notice.message}"
        yield host.create_finding(message, action=ACTION, stack=notice.stack)
