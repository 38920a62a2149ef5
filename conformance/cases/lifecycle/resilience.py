"""The host must survive a missing service, a missing program, a dead child process and idle time."""

from collections.abc import Iterator

from msgspec.structs import replace

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.engine.case import Control, Findings, SimulatedFailure, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.commands import list_command_lines
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession, get_toggle, list_plugin_processes
from dsh_conformance.fixtures.startup import Mounted, PluginSession, StartupRecord
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.timers import CAUTIOUS_LIMITS, EARLY_TIMER_NOTE, FAST_LIMITS, accelerate_timers
from dsh_conformance.hosts.turn_errors import PROMPT, find_turn_errors, require_turn
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding

_ERROR_EVENT_DELAY_SECONDS = 0.25
_REAL_IDLE_SECONDS = 3.0


def _skip_without_commands(package: Package, mounted: Mounted) -> str | None:
    if not (mounted.added.commands or source_matches(package, r"""['"`.]commands\b""")):
        return "the plugin does not use the command registry"
    return "the plugin needs the web profile, which always has a command registry" if mounted.profile == "web" else None


@instrumented_case(
    "lifecycle/no-commands",
    "A plugin that does not require the command registry must work without one.",
    why="Profiles that are built for one job often have no commands.",
    fix='Register commands inside `ctx.inject(["commands"], ...)` and all else outside it, or add it to `inject`.',
    control=Control.NORMAL_USE,
    skip_if=_skip_without_commands,
    explained_by=("lifecycle/idle", "lifecycle/unload"),
)
def check_no_commands(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    host = session.host
    if host.bridge.requires_service(session.spec.row_ids, "commands"):
        raise Skip("the plugin requires the command registry")
    if session.spec.profile == "base" and (toggle := get_toggle(session, mounted)):
        toggle.disable()
        host.update_row("commands", disabled=True)
        toggle.enable(require_active=False)
        yield from _find_errors_without_commands(host, mounted)
        toggle.disable()
        host.update_row("commands", disabled=False)
        toggle.enable()
    else:
        with context.acquire_session(mounted.spec) as new_session:
            host = new_session.start_host(patches=[{"id": "commands", "disabled": True}])
            yield from _find_errors_without_commands(host, mounted)


def _find_errors_without_commands(host: Host, mounted: StartupRecord) -> Iterator[Finding]:
    action, agent = "take a turn in a host that has no command registry", host.agent()
    failed_rows = [row for row in host.bridge.list_rows() if row.id in mounted.spec.row_ids and row.state == "failed"]
    if errors := [host.create_row_finding(row) for row in failed_rows] or find_turn_errors(host, agent.say(PROMPT)):
        yield from (replace(error, action=action) for error in errors)
        return
    tool_names = {tool.name for tool in host.bridge.get_inventory(agent.id).tools}
    for tool in mounted.added.tools:
        if tool.name not in tool_names:
            message = f"tool {tool.name} is missing when the host has no command registry"
            yield host.create_finding(message, action=action, level="warn")


def _skip_without_children(package: Package, mounted: Mounted) -> str | None:
    stacks = (notice.stack for notice in mounted.notices if notice.kind == "child")
    if any(map(mounted.host.home.find_plugin_location, stacks)) or source_matches(package, "child_process|subprocess"):
        return None
    return "the plugin starts no process"


@case(
    "lifecycle/minimal-path",
    "The host must start and converse when the programs that the plugin runs are not on PATH.",
    why="Not every user has your tools, and a desktop app does not get the PATH of their shell.",
    fix='Listen for "error" on every child process, and tell the user what to install.',
    control=Control.NORMAL_USE,
    skip_if=_skip_without_children,
    explained_by=("lifecycle/idle",),
)
def check_minimal_path(mounted: Mounted, session: PluginSession) -> Findings:
    (empty_directory := session.home.temp_scope.root / "no-programs").mkdir()
    session.set_env({name: str(empty_directory) for name in session.home.env if name.upper() == "PATH"})
    try:
        errors = find_turn_errors(session.host, session.get_agent().say(PROMPT))
        # A command may refuse to work, but must not end the host.
        for line in list_command_lines(mounted.added.commands, session.plugin.contract):
            session.get_agent().command(line)
        session.host.assert_alive(_ERROR_EVENT_DELAY_SECONDS)
    except HostExitedError as fault:
        errors = [fault.finding] if session.home.hosts[-1].process.exit_code else []
    yield from (replace(error, action=f"with nothing on PATH: {error.action}") for error in errors)


@instrumented_case(
    "lifecycle/child-death",
    "The host must survive the death of the plugin's child process.",
    why="Helpers crash, and users end them. A write to a dead child raises an error that ends the host.",
    fix='Listen for "error" on the child and on its stdin, and do not throw when it exits.',
    control=Control.NORMAL_USE,
    skip_if=_skip_without_children,
    disturbs_host=True,
)
def check_child_death(session: InstrumentedSession) -> Findings:
    host = session.host
    agent = require_turn(host)
    if not (children := list_plugin_processes(session)):
        raise Skip("the plugin keeps no process running")
    session.mark_dirty()
    host.transcript.append("kill the plugin's child process")
    host.bridge.kill_at_next_turn([child.pid for child in children])
    try:
        agent.say(PROMPT)  # This turn may fail; the next must complete.
        host.assert_alive(_ERROR_EVENT_DELAY_SECONDS)
        require_turn(host, agent)
        host.assert_alive(_ERROR_EVENT_DELAY_SECONDS)
    except HostFault as fault:
        yield replace(fault.finding, action="kill the plugin's child process, take a turn")


@instrumented_case(
    "lifecycle/idle",
    "The host must stay alive while it is idle and the plugin's timers come due.",
    why="One uncaught error or unhandled rejection ends the host, with every open conversation.",
    fix="Catch errors in each timer's callback, and in every promise that nothing awaits.",
    control=Control.ATTRIBUTION,
    explained_by=(),
    disturbs_host=True,
)
def check_idle(session: InstrumentedSession) -> Findings:
    for error in _find_idle_errors(session):
        is_cold = session.isolation is Isolation.PROCESS
        yield error if is_cold else SimulatedFailure(error, _find_idle_errors, EARLY_TIMER_NOTE)


def _find_idle_errors(session: Session) -> Iterator[Finding]:
    """A shared host does not wait for a slow start, so a timeout that guards one may fire too early in it."""
    host, is_cold = session.host, session.isolation is Isolation.PROCESS
    try:
        agent = require_turn(host)
        host.transcript.append("leave the host idle until the plugin's timers are due")
        host.assert_alive(_REAL_IDLE_SECONDS if is_cold else 0)
        if any(handle.ms for handle in host.bridge.list_handles()):
            session.mark_dirty()
            accelerate_timers(host, CAUTIOUS_LIMITS if is_cold else FAST_LIMITS)
            agent.wait_until_idle()
    except HostFault as fault:
        # Some plugins close an idle host on purpose.
        if host.process.exit_code != 0:
            yield fault.finding
