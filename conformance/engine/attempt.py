"""Run a case's function once, and record what it yielded. The evaluator decides what that means."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from dsh_conformance.engine.case import Case, Findings, SimulatedFailure
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import SpecFunction, call_with_injection, get_spec_function
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.system.errors import Blocked, Skip
from dsh_reports.model import Finding, has_failure

Replay = Callable[[Session], Iterable[Finding]]
_Check = Callable[[Session], Iterable[Finding | SimulatedFailure]]


@dataclass
class Attempt:
    findings: list[Finding] = field(default_factory=list)
    detail: str = ""
    error: Exception | None = None
    """What ended the function without a verdict: Skip, Blocked, InfrastructureError or a defect of this tool."""
    spec: HostSpec | None = None
    is_reused: bool = False
    """Whether it ran in a host process that an earlier case had used."""
    replays: list[Replay] = field(default_factory=list)
    """One for each SimulatedFailure."""
    unconfirmed_note: str = ""

    @property
    def has_failed(self) -> bool:
        return has_failure(self.findings)


def collect_findings(findings: Iterable[Finding | SimulatedFailure] | Findings) -> Attempt:
    """Exhaust `findings`. A HostFault is one more finding."""
    attempt, iterator = Attempt(), iter(findings)
    try:
        while True:
            if isinstance(item := next(iterator), SimulatedFailure):
                attempt.replays.append(item.replay)
                attempt.unconfirmed_note = item.unconfirmed_note
                item = item.finding
            attempt.findings.append(item)
    except StopIteration as end:
        attempt.detail = end.value or ""
    except HostFault as fault:
        attempt.findings.append(fault.finding)
    return attempt


def get_first_attempt(case: Case, context: JobContext) -> Attempt | None:
    """Run `case` once for each job. Return None if the first attempt of a prerequisite did not succeed."""

    def compute() -> Attempt | None:
        for case_id in case.depends_on if not context.is_control else ():
            earlier = get_first_attempt(context.shared.registry.find_case(case_id), context)
            if not earlier or earlier.has_failed or not isinstance(earlier.error, Skip | None):
                return None
        return run_attempt(case, context, case.get_isolation(context.contract))

    return context.memo.get(case, compute)


def list_cases_of(get_spec: SpecFunction, context: JobContext) -> list[Case]:
    """Return every case, selected or not, whose session has the spec function `get_spec`."""
    return [case for case in context.shared.registry.list_cases() if get_spec_function(case.check) is get_spec]


def run_attempt(case: Case, context: JobContext, isolation: Isolation, *, is_rerun: bool = False) -> Attempt:
    spec = None
    try:
        if reason := case.skip_if and call_with_injection(case.skip_if, context, name=case.name):
            raise Skip(reason)
        check = partial(call_with_injection, case.check, context, name=case.name)
        if not (get_spec := get_spec_function(case.check)):
            return collect_findings(check())
        spec = call_with_injection(get_spec, context, name=case.name)
        spec = replace(spec, keeps_home=False) if is_rerun else spec
        return _run_in_session(lambda session: check(session=session), context, spec, isolation)
    except HostFault as fault:
        return Attempt([fault.finding])
    except Exception as error:
        return Attempt(error=error, spec=spec)


def run_replay(replay: Replay, context: JobContext, spec: HostSpec) -> Attempt:
    try:
        return _run_in_session(replay, context, replace(spec, keeps_home=False), Isolation.PROCESS)
    except HostFault as fault:
        return Attempt([fault.finding])
    except Blocked as error:
        return Attempt(error=error)


def _run_in_session(check: _Check, context: JobContext, spec: HostSpec, isolation: Isolation) -> Attempt:
    with context.acquire_session(spec, isolation) as session:
        is_reused = session.is_reused
        attempt = collect_findings(check(session))
        if attempt.has_failed:
            session.has_failed = True
            session.mark_dirty()
    attempt.spec, attempt.is_reused = spec, is_reused
    return attempt
