"""The plugin's recovery from one failed file write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action, Step, get_step_kind
from dsh_conformance.engine.case import Control, Findings, SimulatedFailure, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.explored_uses import Use, interleave_uses
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.write_records import add_record, list_files_with, read_files
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.exploration import continue_exploration
from dsh_conformance.fixtures.explored_uses import get_explored_uses
from dsh_conformance.fixtures.startup import Mounted, StartupRecord, UsageSession
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.steps.executor import StepExecutor
from dsh_conformance.system.errors import Skip
from dsh_fakes.agent import Notice
from dsh_reports.model import Finding, Level

_MAX_CANDIDATES = 24
_MAX_FAULTED_USES = 4
_MAX_FAULTS_PER_USE = 4
_MAX_VIOLATIONS = 2
_FILE_TIMEOUT_SECONDS = 2
_NOT_STOPPED = Action(expect="events", field="data.reason.kind", absent="aborted", within=0)
_RETRY_FIX = "Do not keep the failure. If writes are chained on one promise, continue after a rejection: "
_RETRY_FIX += "`queue = queue.catch(() => {}).then(write)`. Release locks and flags in `finally`."
_LOSS_FIX = "Write a temporary file and rename it over the old one. Keep the old data until that has succeeded."


@dataclass(frozen=True)
class _Violation:
    """Steps whose last expectation did not hold in the usage session. A new session must confirm it."""

    use: Use
    steps: tuple[Step, ...]
    summary: str
    fix: str
    location: str
    level: Level = "fail"


def _list_candidates(context: JobContext, mounted: StartupRecord) -> list[Use]:
    """Return the uses during which the plugin wrote a file."""
    writes_in_turn = any(notice.kind == "plugin-write" for notice in mounted.notices)
    candidates = [
        use
        for use in get_explored_uses(context, mounted)
        if (writes_in_turn if use.label == "turn" else use.has_succeeded and "plugin-write" in use.notice_kinds)
        and not use.has_crashed
    ]
    return interleave_uses(candidates)[:_MAX_CANDIDATES]


def _skip_without_writes(context: JobContext, mounted: Mounted) -> str | None:
    if reason := get_exploration_skip_reason(context):
        return reason
    return None if _list_candidates(context, mounted) else "no turn, tool or command of the plugin writes a file"


class _WriteTester:
    def __init__(self, explorer: Explorer, mounted: StartupRecord) -> None:
        self.explorer, self._inventory = explorer, mounted.added
        self.violations: list[_Violation] = []
        self.fault_count = 0
        self.untried_labels: set[str] = set()
        self._tested_sites: set[tuple[str, frozenset[str]]] = set()
        self._records = (f"record{number}x" for number in count(1))

    def test_use(self, use: Use) -> None:
        """A use is tested only if it succeeds twice, because one that cannot be repeated says nothing on a retry."""
        home = self.explorer.session.home
        if len(self._tested_sites) >= _MAX_FAULTED_USES or len(self.violations) >= _MAX_VIOLATIONS:
            if all(label != use.label for label, _ in self._tested_sites):
                self.untried_labels.add(use.label)
            return
        for has_records in (True, False):
            records = [next(self._records) if has_records else "" for _ in range(2)]
            steps = [self._build_step(use, record) for record in records]
            if all(self._is_successful(step) and self._list_notices("plugin-write") for step in steps):
                break
        else:
            return
        writes = self._list_notices("plugin-write")
        sites = (use.label, frozenset(home.find_plugin_location(notice.stack) for notice in writes))
        if sites in self._tested_sites:
            return
        self._tested_sites.add(sites)
        for fault in _list_faults(writes):
            violation_count = len(self.violations)
            records = [records[-2], records[-1], *(next(self._records) if has_records else "" for _ in range(2))]
            if not self._test_fault(use, fault, records) or len(self.violations) > violation_count:
                return
            records = [records[1], records[3]]

    def _test_fault(self, use: Use, fault: Action, records: list[str]) -> bool:
        """`records` are those of two earlier runs, the run that fails and the retry. Return False to end the use."""
        first, second, failed, retried = records
        steps: list[Step] = [self._build_step(use, first), self._build_step(use, second)]
        before = self._read_files()
        paths = list_files_with(before, second) if second else []
        accumulates = bool(paths and list_files_with(before, first))
        steps += [fault, self._build_step(use, failed)]
        has_crashed = bool(self.explorer.run(steps[-2:]).failures)
        faults = self._list_notices("write-fault")
        if self.explorer.session.is_running:
            self.explorer.state.host.bridge.fail_next_write(None)
        self.fault_count += len(faults)
        if has_crashed or not faults:
            return not has_crashed
        location = self.explorer.session.home.find_plugin_location(faults[0].stack)

        def add_violation(last_steps: Sequence[Step], summary: str, fix: str, level: Level = "fail") -> bool:
            summary = f"{use.label}: after one failed {fault.fail_write}, {summary}"
            self.violations.append(_Violation(use, (*steps, *last_steps), summary, fix, location, level))
            return False

        kept = [second] if accumulates else [second, failed]
        if paths and set(before).isdisjoint(holders := list_files_with(self._read_files(), *kept)):
            # The plugin may recover the data from a new file, such as a temporary one.
            expectation = Action(expect="file", of=paths[0], pattern="|".join(kept), within=_FILE_TIMEOUT_SECONDS)
            return add_violation(
                ["restart", expectation], "earlier data is lost", _LOSS_FIX, "warn" if holders else "fail"
            )
        steps.append(retry := self._build_step(use, retried))
        if not self._is_successful(retry):
            turn = self.explorer.state.last_turn[1] if self.explorer.state.last_turn else None
            if turn and "aborted" in turn.endings:
                return add_violation([_NOT_STOPPED], "it does not end although writes work again", _RETRY_FIX)
            return add_violation([Action(expect="result")], "it fails although writes work again", _RETRY_FIX)
        after = self._read_files()
        if accumulates and not list_files_with(after, second):
            return add_violation(["restart", _expect_record(paths[0], second)], "earlier data is lost", _LOSS_FIX)
        # A path with the record in its name differs for each record.
        if paths and second not in paths[0] and not list_files_with(after, retried):
            summary = "it reports success and no longer saves"
            return add_violation(["restart", _expect_record(paths[0], retried)], summary, _RETRY_FIX)
        return True

    def _build_step(self, use: Use, record: str) -> Action:
        return add_record(use.step, record, self._inventory) if record else use.step

    def _is_successful(self, step: Action) -> bool:
        observation = self.explorer.run([step])
        has_ended = observation.is_complete and observation.turn and not observation.turn.is_stopped
        return bool(has_ended) and not (observation.response and observation.response.is_error)

    def _list_notices(self, kind: str) -> list[Notice]:
        """Those of the last run."""
        return [notice for notice in self.explorer.list_notices() if notice.kind == kind]

    def _read_files(self) -> dict[str, bytes]:
        home = self.explorer.session.home
        notices = (*host.notices for host in home.hosts)
        return read_files((notice.message for notice in notices if notice.kind == "plugin-write"), home)


def _expect_record(path: str, record: str) -> Action:
    return Action(expect="file", of=path, contains=record, within=_FILE_TIMEOUT_SECONDS)


def _list_faults(writes: Sequence[Notice]) -> list[Action]:
    """The first write and the first rename, and then those of each other file."""
    names_by_kind: dict[str, dict[str, None]] = {}
    for notice in writes:
        names_by_kind.setdefault(notice.data, {})[Path(notice.message).name] = None
    faults = [Action(fail_write="rename" if kind == "rename" else "write") for kind in names_by_kind]
    for fault, names in zip(list(faults), names_by_kind.values(), strict=True):
        faults += [replace(fault, of=name) for name in list(names)[1:] if name]
    return faults[:_MAX_FAULTS_PER_USE]


def _reproduce(violation: _Violation, steps: Sequence[Step], session: Session) -> Iterator[Finding]:
    with session.guard_exploration(), StepExecutor(session, drives_terminal=False) as executor:
        result = executor.run(steps)
    if result.failure and result.step_count == len(steps):
        yield Finding(
            f"{violation.summary}\n{result.failure.message}",
            action=render_steps(steps),
            location=violation.location,
            level=violation.level,
            fix=violation.fix,
            transcript=result.failure.transcript[-60:],
        )


def _confirm(
    context: JobContext, mounted: StartupRecord, violation: _Violation
) -> Iterator[Finding | SimulatedFailure]:
    """The steps must pass without the fault: a full store or a limited history explains them otherwise."""
    prefixes: list[Sequence[Step]] = [[], violation.use.file_steps, list(violation.use.earlier_steps)]
    for prefix in {repr(prefix): prefix for prefix in prefixes}.values():
        steps = [*prefix, *violation.steps]
        with context.acquire_session(mounted.spec, Isolation.PLUGIN) as session:
            with session.guard_exploration(), StepExecutor(session, drives_terminal=False) as executor:
                if executor.run([step for step in steps if get_step_kind(step) != "fail-write"]).failure:
                    continue
            session.reset()
            findings = list(_reproduce(violation, steps, session))
        for finding in findings:
            yield (
                SimulatedFailure(finding, partial(_reproduce, violation, steps)) if finding.level == "fail" else finding
            )
        break
    context.shared.pool.close_idle_sessions(mounted.spec)


@case(
    "explore/write-faults",
    "After one failed file write, the same operation must work again, and earlier data must remain.",
    why="A virus scanner, a sync client or a full disk makes single writes fail. The user then tries again.",
    fix="Catch the error of each write, also of one that nothing awaits, and listen for `error` on each stream.",
    control=Control.NORMAL_USE,
    isolation=Isolation.CONVERSATION,
    skip_if=_skip_without_writes,
    disturbs_host=True,
)
def check_write_faults(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    with continue_exploration(context, mounted, session) as explorer:
        tester = _WriteTester(explorer, mounted)
        candidates = _list_candidates(context, mounted)
        file_steps = list({repr(step): step for use in candidates for step in use.file_steps}.values())
        explorer.run(file_steps)
        for use in candidates:
            tester.test_use(use)
    if labels := ", ".join(sorted(tester.untried_labels)):
        context.record_not_exercised(f"{labels} with a failed write: at most {_MAX_FAULTED_USES} uses get one")
    findings = [*explorer.report_failures(), *(*_confirm(context, mounted, item) for item in tester.violations)]
    yield from findings
    if not (tester.fault_count or findings):
        raise Skip("no use that writes a file can be repeated")
    return f"{tester.fault_count} failed write{'s' * (tester.fault_count != 1)}"
