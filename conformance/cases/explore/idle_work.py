"""What the plugin's timers do while nothing changes, after the plugin has been used."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.engine.case import Control, Findings, SimulatedFailure, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.exploration_log import get_exploration_log
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.names import is_destructive_name
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession
from dsh_conformance.fixtures.usage import Usage
from dsh_conformance.hosts.bridge.records import TimerRun
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.timers import CAUTIOUS_LIMITS, EARLY_TIMER_NOTE, FAST_LIMITS, accelerate_timers
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding

_TIMER_APIS = r"setInterval|setTimeout|\.(interval|timeout)\("
_POLLING_LIMITS = replace(FAST_LIMITS, max_delay_ms=60_000, new_timers_per_site=3)
"""A job that runs less often than once a minute may read everything."""
_CONVERSATION_COUNT = 6
_MESSAGE = "Summarize the changes of this week. " * 30
_MIN_BYTES_PER_CONVERSATION = 200
_DAY_MS = 24 * 3600 * 1000
_MAX_USE_COUNT = 20
_CRASH_FIX = "Catch errors in each timer's callback, and in every promise that nothing awaits."


def _get_skip_reason(context: JobContext) -> str | None:
    return (
        get_exploration_skip_reason(context)
        if source_matches(context.package, _TIMER_APIS)
        else "the plugin sets no timer"
    )


@case(
    "explore/idle-work",
    "After use, an idle plugin must not end the host, and should not read the whole history again and again.",
    why="Users have thousands of conversations. A timer that reads them all keeps a core busy and stalls every turn.",
    fix="Update your state from `session/event`, or read only the logs and files that have changed since the last run.",
    control=Control.ATTRIBUTION,
    isolation=Isolation.CONVERSATION,
    skip_if=_get_skip_reason,
    explained_by=("lifecycle/idle",),
    disturbs_host=True,
)
def check_idle_work(context: JobContext, _usage: Usage, session: InstrumentedSession) -> Findings:
    uses, is_cold = _list_uses(context), session.isolation is Isolation.PROCESS
    try:
        host = _repeat_uses(context, uses, session)
        if host.bridge.get_activity(_POLLING_LIMITS.max_delay_ms).timers:
            yield from _find_growing_work(session)
        if uses:
            accelerate_timers(host, CAUTIOUS_LIMITS if is_cold else FAST_LIMITS)
    except HostFault as fault:
        session.mark_dirty()
        if not uses or session.home.hosts[-1].process.exit_code == 0:
            raise Skip("a timer ended the host, which lifecycle/idle tests") from None
        yield SimulatedFailure(_describe_crash(fault, uses), partial(_confirm_crash, context, uses), EARLY_TIMER_NOTE)


def _list_uses(context: JobContext) -> list[Step]:
    """Return the first explored call of each tool and subcommand, except those that stop or delete something."""
    uses: dict[str, Step] = {}
    for entry in (entry for entry in get_exploration_log(context) if entry.label == "usage"):
        for step in (step for step in entry.steps if isinstance(step, Action)):
            name = " ".join([*(step.command or "").split()[:2], *(reply.call for reply in step.model if reply.call)])
            if name and not is_destructive_name(name):
                uses.setdefault(name, step)
    return list(uses.values())[:_MAX_USE_COUNT]


def _repeat_uses(context: JobContext, uses: Sequence[Step], session: Session) -> Host:
    """The cases that explored `uses` report their failures."""
    with Explorer(context, session, session.spec) as explorer:
        for step in uses:
            session.mark_dirty()
            explorer.run([step], level=lambda _: None)
    return session.host


def _confirm_crash(context: JobContext, uses: Sequence[Step], session: Session) -> Iterator[Finding]:
    host = _repeat_uses(context, uses, session)
    try:
        accelerate_timers(host, CAUTIOUS_LIMITS)
    except HostFault as fault:
        yield _describe_crash(fault, uses)


def _describe_crash(fault: HostFault, uses: Sequence[Step]) -> Finding:
    action = f"{render_steps(uses)}\n# Then leave the host idle until the plugin's timers are due."
    return replace(fault.finding, action=action, fix=_CRASH_FIX)


def _find_growing_work(session: Session) -> Iterator[Finding]:
    host = session.host
    host.bridge.start_counting_reads()
    if not (baseline := _measure_timers(host)):
        return
    for _ in range(_CONVERSATION_COUNT):
        host.agent().say(_MESSAGE)
    if not any(_describe_growth(baseline.get(site), run) for site, run in _measure_timers(host).items()):
        return
    # A plugin may read only the conversations that were active recently, or do its work only once.
    session.mark_dirty()
    host.bridge.set_clock(int(time.time() * 1000) + _DAY_MS)
    for site, run in _measure_timers(host).items():
        if growth := _describe_growth(baseline.get(site), run):
            message = f"while nothing changes, a timer {growth} every {run.ms / 1000:g} s"
            action = f"add {_CONVERSATION_COUNT} conversations, and leave the host idle"
            yield host.create_finding(message, action=action, stack=site, level="warn")


def _measure_timers(host: Host) -> dict[str, TimerRun]:
    """For each recurring timer, by its call site, return the cheaper of its last two runs."""
    host.bridge.take_timer_runs()
    accelerate_timers(host, _POLLING_LIMITS)
    runs_by_site = defaultdict(list)
    for run in host.bridge.take_timer_runs():
        runs_by_site[run.call_site].append(run)
    open_sites = {timer.call_site for timer in host.bridge.get_activity(_POLLING_LIMITS.max_delay_ms).timers}
    # The very last run may not have finished.
    recurring = {site: runs[1:-1][-2:] for site, runs in runs_by_site.items() if len(runs) > 2 and site in open_sites}
    return {
        site: min(runs, key=lambda run: (run.log_count, run.file_count, run.byte_count))
        for site, runs in recurring.items()
    }


def _describe_growth(before: TimerRun | None, after: TimerRun) -> str:
    before = before or TimerRun(after.call_site, after.ms, 0, after.file_count, after.byte_count)
    if after.log_count - before.log_count >= _CONVERSATION_COUNT:
        return "reads the log of every conversation again"
    if after.file_count - before.file_count >= _CONVERSATION_COUNT:
        return "reads or rewrites a file for every conversation again"
    if after.byte_count - before.byte_count >= _CONVERSATION_COUNT * _MIN_BYTES_PER_CONVERSATION:
        return "reads or rewrites a growing file in full"
    return ""
