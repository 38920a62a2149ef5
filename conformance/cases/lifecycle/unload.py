"""Disable and enable the plugin in a running host, and compare the host with its state before the plugin."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import psutil
from msgspec.structs import replace

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.engine.case import Control, Findings
from dsh_conformance.explore.commands import list_command_lines
from dsh_conformance.fixtures.instrumented_host import Instrumentation, InstrumentedSession, list_plugin_processes
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.fixtures.usage import CLEANUP_TIMEOUT_SECONDS
from dsh_conformance.hosts.bridge.records import Handle
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.instrumentation import PluginToggle
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.timers import FAST_LIMITS, accelerate_timers
from dsh_conformance.hosts.turn_errors import require_turn
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip
from dsh_conformance.system.waiting import wait_until
from dsh_fakes.agent import FakeAgent
from dsh_reports.model import Finding, Level, has_failure

_HANDLE_APIS = r"child_process|subprocess|setInterval|createServer|\bwatch(File)?\(|new Worker"
_REGISTRATION_TIMEOUT_SECONDS = 1
_MAX_TIMER_GENERATIONS = 7
_MAX_TIMER_DELAY_MS = 24 * 3600 * 1000
_REENABLE_FIX = "Register everything in each call of `apply`. Module-level variables keep their values between calls."
_OPEN_CONVERSATION_FIX = "In `apply`, also set up each of `ctx.agents.list()`."


# It runs before the other cases that enable the plugin again, because it compares with the first time.
@instrumented_case(
    "lifecycle/unload",
    "Disabling the plugin must leave nothing of it behind, and enabling it again must bring everything back.",
    why="Users switch plugins, and save their settings, in a running host. What is left then runs twice, or clashes.",
    fix="Wrap each timer, listener, socket, child process and route in `ctx.effect`, and return what ends it.",
    control=Control.BEFORE_ENABLING,
)
def check_unload(
    package: Package, mounted: Mounted, instrumentation: Instrumentation, session: InstrumentedSession
) -> Findings:
    if instrumentation.enable_error:
        raise HostFault(instrumentation.enable_error)
    if mounted.owns_terminal:
        raise Skip("the plugin is an app that owns the terminal")
    host = session.host
    if not (toggle := session.toggle):
        raise Skip("the plugin's rows cannot be disabled separately from the host")
    agent = require_turn(host)
    expected_items = host.bridge.get_inventory(agent.id).subtract(toggle.control_inventory).list_labels()
    for _ in range(2):
        yield from (leaks := list(_disable_and_find_leaks(session, toggle)))
        require_turn(host, agent)
        if has_failure(leaks):
            return None
        toggle.enable()
        open_agent, agent = agent, require_turn(host)
        yield from _find_missing_items(host, expected_items, agent, open_agent)
    if mounted.added.commands and source_matches(package, _HANDLE_APIS):
        session.mark_dirty()
        try:
            command_agent = host.agent()
            for line in list_command_lines(mounted.added.commands, session.plugin.contract):
                command_agent.command(line)
        except HostFault:
            return None  # turns/commands reports a command that ends the host.
        yield from _disable_and_find_leaks(session, toggle)
        require_turn(host, agent)


def _find_missing_items(
    host: Host, expected_items: list[str], new_agent: FakeAgent, open_agent: FakeAgent
) -> Iterator[Finding]:
    def list_missing(agent: FakeAgent) -> list[str]:
        items = host.bridge.get_inventory(agent.id).list_labels()
        return [item for item in expected_items if item not in items]

    create_finding = partial(host.create_finding, action="disable, enable")
    if not wait_until(lambda: not list_missing(new_agent), CLEANUP_TIMEOUT_SECONDS, host.assert_alive):
        for item in list_missing(new_agent):
            yield create_finding(f"{item} is missing after the plugin was enabled again", fix=_REENABLE_FIX)
    elif missing_items := list_missing(require_turn(host, open_agent)):
        message = f"{missing_items[0]} is missing in a conversation that was open when the plugin was enabled again"
        yield create_finding(message, level="warn", fix=_OPEN_CONVERSATION_FIX)


def _disable_and_find_leaks(session: Session, toggle: PluginToggle) -> Iterator[Finding]:
    host, notice_count = session.host, len(session.host.notices)
    toggle.disable()
    for notice in host.notices[notice_count:]:
        if notice.kind == "log-error" and host.home.find_plugin_location(notice.stack):
            message = f"the plugin threw while it was unloading: {notice.message}"
            yield host.create_finding(message, stack=notice.stack, level="warn", fix="Do not throw from a disposer.")
    agent = host.agent()

    def list_items() -> list[str]:
        return host.bridge.get_inventory(agent.id).subtract(toggle.control_inventory).list_labels()

    def create_leak(subject: str, **fields: Any) -> Finding:
        message = f"{subject} is still there after the plugin was unloaded"
        return host.create_finding(message, action="disable", **fields)

    wait_until(lambda: all(map(_is_file_backed, list_items())), _REGISTRATION_TIMEOUT_SECONDS, host.assert_alive)
    yield from (create_leak(item, level="warn" if _is_file_backed(item) else "fail") for item in list_items())
    # A listener on a conversation's own context is removed with that conversation.
    for listener in (listener for listener in host.bridge.list_listeners() if listener.on_root):
        yield create_leak(f'a listener for "{listener.event}"', stack=listener.stack)
    wait_for_cleanup = partial(wait_until, timeout_seconds=CLEANUP_TIMEOUT_SECONDS, sleep=host.assert_alive)
    wait_for_cleanup(lambda: not any(handle.has_ref for handle in _list_handles(host, is_timeout=False)))
    for handle in _list_handles(host, is_timeout=False) + _list_recurring_timeouts(host):
        level: Level = "fail" if handle.has_ref or handle.kind == "server" else "warn"
        yield host.create_finding(handle.leak_message, action="disable", stack=handle.stack, level=level)
    wait_for_cleanup(lambda: not list_plugin_processes(session))
    for child in list_plugin_processes(session):
        stack = next((n.stack for n in host.notices if n.kind == "child" and n.pid == child.pid), "")
        with suppress(psutil.Error):
            yield create_leak(f"the child process `{' '.join(child.cmdline()):.200}`", stack=stack)


def _is_file_backed(item: str) -> bool:
    return item.startswith(("skill ", "preset "))


def _list_handles(host: Host, *, is_timeout: bool) -> list[Handle]:
    """Omit the idle connections and timers that libraries keep without holding the process open."""
    handles = (handle for handle in host.bridge.list_handles() if (handle.kind == "timeout") == is_timeout)
    return [
        handle
        for handle in handles
        if handle.has_ref or (handle.kind != "socket" and handle.call_site.count("node_modules") < 2)
    ]


def _list_recurring_timeouts(host: Host) -> list[Handle]:
    """Return the timeouts whose callback always sets a new one. A timeout that only expires is no leak."""
    timers = _list_handles(host, is_timeout=True)
    for _ in range(_MAX_TIMER_GENERATIONS):
        if call_sites := {timer.call_site for timer in timers}:
            accelerate_timers(host, replace(FAST_LIMITS, new_timers_per_site=0), ("timeout",))
            timers = [timer for timer in _list_handles(host, is_timeout=True) if timer.call_site in call_sites]
    return [timer for timer in timers if timer.ms < _MAX_TIMER_DELAY_MS]
