"""What a script that runs one task relies on: the exit, and stdout."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated

import msgspec

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import fixture
from dsh_conformance.fixtures.startup import Mounted, list_allowed_profiles
from dsh_conformance.hosts.bridge.records import Handle
from dsh_conformance.hosts.faults import HostFault, summarize_stderr
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_conformance.system.errors import Skip
from dsh_fakes.model import MAX_UNSCRIPTED_STEPS
from dsh_reports.model import Finding

_ACTION = "run one task in the headless profile, with DSH_HOME unset"
_OPEN_HANDLE_FIX = "Close the timer, socket, watcher or thread in the disposer of a `ctx.effect`."
_EXIT_TIMEOUT_SECONDS = 7
"""The host gives its plugins 5 seconds to unload."""


@dataclass
class HeadlessRecord:
    host: Host
    """It has ended. Its output and notices remain."""
    errors: list[Finding] = field(default_factory=list)
    """What kept the task from running to its end."""
    exit_code: int | None = None
    """None if the process did not exit by itself."""
    open_handles: list[Handle] = field(default_factory=list)
    child_stack: str = ""
    """Where a child process that was still running had been spawned."""


@fixture()
def run_headless_task(context: JobContext, mounted: Mounted) -> HeadlessRecord:
    is_required = "headless" in context.contract.profiles
    if "headless" not in list_allowed_profiles(context.contract):
        raise Skip("the contract leaves out the headless profile")
    if mounted.owns_terminal and not is_required:
        raise Skip("the plugin is an app that owns the terminal")
    if mounted.profile == "web" and not (is_required or context.is_control):
        raise Skip("the plugin is for the web only")
    spec = replace(mounted.spec, profile="headless", instrumentation="handles", sets_dsh_home=False)
    with context.acquire_session(spec) as session:
        try:
            # With "-" the task is read from stdin, so the rows can be inspected first.
            host = session.start_host("-")
            row_ids = {row.id for row in mounted.plugin_rows}
            broken_rows = [row for row in host.bridge.list_rows() if row.id in row_ids and row.is_broken]
            if broken_rows and not is_required and all(row.state == "waiting" for row in broken_rows):
                raise Skip(f"in the headless profile the plugin {broken_rows[0].state_description}")
            errors = [host.create_row_finding(row) for row in broken_rows]
            return HeadlessRecord(host, errors) if errors else _run_task(host)
        except HostFault as fault:
            return HeadlessRecord(session.home.hosts[-1], [fault.finding])


Headless = Annotated[HeadlessRecord, run_headless_task]


def _run_task(host: Host) -> HeadlessRecord:
    def list_handle_reports() -> list[object]:
        return [notice.data for notice in host.notices if notice.kind == "open-handles"]

    host.bridge.report_open_handles_after_unload(_EXIT_TIMEOUT_SECONDS)
    host.process.write(PROMPT)
    host.process.close_input()
    host.wait_until(lambda seconds: host.process.wait(seconds) or bool(list_handle_reports()), "the headless run")
    if host.process.exit_code is not None:
        return HeadlessRecord(host, exit_code=host.process.exit_code)
    handles = msgspec.convert(list_handle_reports()[0], list[Handle])
    pids = {process.pid for process in host.temp_scope.list_processes()}
    child_stack = next((notice.stack for notice in host.notices if notice.kind == "child" and notice.pid in pids), "")
    return HeadlessRecord(host, open_handles=[handle for handle in handles if handle.has_ref], child_stack=child_stack)


@case(
    "lifecycle/headless",
    "A headless run must answer and then exit by itself, with DSH_HOME unset.",
    why="Scripts and CI wait for the process to end, and most users never set DSH_HOME.",
    fix="End every timer, socket and child on unload. Find the home with `dshHomePath` of @deepseek-ai/dsh-home-paths.",
    control=Control.PLUGIN_FREE_HOST,
)
def check_headless(headless: Headless) -> Findings:
    host = headless.host
    create_finding = partial(host.create_finding, action=_ACTION)
    if headless.errors:
        yield from (msgspec.structs.replace(error, action=_ACTION) for error in headless.errors)
    elif headless.open_handles:
        for handle in headless.open_handles:
            yield create_finding(handle.leak_message, stack=handle.stack, fix=_OPEN_HANDLE_FIX)
    elif headless.exit_code is None:
        message = f"the host is still running {_EXIT_TIMEOUT_SECONDS} s after the answer"
        cause = ": a child process of the plugin has not exited" if headless.child_stack else ""
        yield create_finding(f"{message}{cause}", stack=headless.child_stack)
    # The fake user presses Stop on a plugin that keeps the agent going, and the host then exits with 1.
    elif headless.exit_code and len(host.model.requests) <= MAX_UNSCRIPTED_STEPS:
        if notice := next((notice for notice in host.notices if notice.kind == "turn-error"), None):
            yield create_finding(notice.message, stack=notice.stack)
        else:
            stderr = host.process.stderr.text
            message = f"the host exited with status {headless.exit_code}\n{summarize_stderr(stderr)}"
            yield create_finding(message.strip(), stack=stderr)


@case(
    "lifecycle/stdout",
    "In a headless run, stdout must hold the answer and nothing else.",
    why="Scripts read the answer from stdout, and the SDK and ACP profiles speak their protocol over it.",
    fix="Log with `ctx.logger`, and do not let a child process inherit stdout.",
    control=Control.PLUGIN_FREE_HOST,
)
def check_stdout(mounted: Mounted, headless: Headless) -> Findings:
    host = headless.host
    stdout, answer = host.process.stdout.text, host.model.default.text
    may_change_answer = any(listener.event == "llm/stream" for listener in mounted.added.listeners)
    if notice := next((notice for notice in host.notices if notice.kind == "print" and notice.message), None):
        message = f"the plugin printed {notice.message!r} to stdout, which must hold only the answer"
        yield host.create_finding(message, action=_ACTION, stack=notice.stack)
    elif headless.exit_code == 0 and not may_change_answer and stdout.strip() != answer:
        yield host.create_finding(f"stdout: expected only the answer {answer!r}; got {stdout[:200]!r}", action=_ACTION)
