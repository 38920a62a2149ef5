"""Repeat the steps of a failure in other sessions: to shrink them, and to confirm it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from dsh_conformance.contract.node import ContractError
from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import PAGE_KINDS, Action, get_step_kind
from dsh_conformance.engine.artifacts import attach_evidence
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.evaluator import get_cause
from dsh_conformance.explore.exclusions import block_excluded_routes
from dsh_conformance.explore.step_failures import TEMPLATE_ERROR, list_failures
from dsh_conformance.explore.step_shrinking import Steps, shrink_steps
from dsh_conformance.explore.values import Schema
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.hosts.turn_errors import NoSandboxError
from dsh_conformance.steps.executor import StepExecutor
from dsh_reports.model import Finding

NO_CRASHES = Action(expect="crashes", absent=True)
ENVIRONMENT_KINDS = ("files", "config", "env")
_REPLAY_TIMEOUT_SECONDS = 10
"""For shrinking a timeout. The evaluator confirms the result with the usual one."""
_WEB_STEP = Action(request="/")
"""A scenario runs in the web profile only if it has a step that needs that profile."""
_REFUSAL_NOTE = "dsh-conformance had refused an action of the plugin, which may be the cause."
_TEMPLATE_FIX = "Give a prompt section that quotes stored text `interpolate: false`."


@dataclass(frozen=True)
class Failure:
    finding: Finding
    earlier_steps: Steps
    prerequisites: Steps
    steps: Steps
    max_replays: int
    is_expectation_defect: bool
    fix: str
    has_timed_out: bool
    follows_refusal: bool
    is_in_page: bool
    """A replay then needs a new host and a browser, which is too slow for shrinking."""


@dataclass(frozen=True)
class Reproducer:
    context: JobContext
    spec: HostSpec
    setup: Steps
    schemas: Mapping[str, Schema]
    """The parameters of each tool."""

    def shrink_failure(self, failure: Failure, *, is_last: bool) -> tuple[Steps, Finding]:
        if failure.is_in_page:
            steps = (*failure.prerequisites, *failure.steps)
            return steps, self.describe_failure(failure, failure.finding, steps)
        findings_by_text: dict[str, Finding] = {}

        def replay(steps: Steps) -> Steps | None:
            with self.context.acquire_session(self.spec, Isolation.PLUGIN) as session:
                if failure.has_timed_out:
                    session.set_step_timeout(_REPLAY_TIMEOUT_SECONDS)
                reproduction = self._reproduce_failure(failure, steps, session)
                session.set_step_timeout()
            if not reproduction:
                return None
            findings_by_text[repr(reproduction[0])] = reproduction[1]
            return reproduction[0]

        steps = (*failure.earlier_steps, *failure.steps)
        # Most failures need no history, except for the environment that it set up.
        environment = [step for step in failure.earlier_steps if get_step_kind(step) in ENVIRONMENT_KINDS]
        steps = (failure.earlier_steps and replay((*environment, *failure.prerequisites, *failure.steps))) or steps
        steps = shrink_steps(steps, replay, self.schemas, failure.max_replays)
        if is_last:
            self.context.shared.pool.close_idle_sessions(self.spec)
        return steps, findings_by_text.get(repr(steps)) or self.describe_failure(failure, failure.finding, steps)

    def confirm_failure(self, failure: Failure, session: Session, *, is_last: bool) -> Iterator[Finding]:
        candidates = [self.shrink_failure(failure, is_last=is_last)[0]]
        for steps in [*candidates, *(_list_longer_paths(failure) if failure.is_in_page else ())]:
            if reproduction := self._reproduce_failure(failure, steps, session):
                yield reproduction[1]
                return
            session.reset()

    def describe_failure(self, failure: Failure, finding: Finding, steps: Steps) -> Finding:
        if not get_step_kind(steps[-1]).startswith("expect"):
            steps = (*steps, NO_CRASHES)  # A scenario needs an expectation.
        action = render_steps((*self.setup, *steps, *self._get_suffix(steps)))
        fix = finding.fix or (_TEMPLATE_FIX if TEMPLATE_ERROR in finding.message else failure.fix)
        message = f"{finding.message}\n{_REFUSAL_NOTE}" if failure.follows_refusal else finding.message
        return replace(finding, message=message, action=action, level=failure.finding.level, fix=fix)

    def _reproduce_failure(self, failure: Failure, steps: Steps, session: Session) -> tuple[Steps, Finding] | None:
        """If `steps` fail as `failure` did, return them up to the one that failed, and the finding."""
        # A candidate that lacks the step that defines a variable may be invalid.
        with (
            suppress(ContractError, NoSandboxError),
            session.guard_exploration(),
            StepExecutor(session, drives_terminal=False, records_trace=True) as executor,
        ):
            block_excluded_routes(self.context, executor.state)
            result = executor.run((*self.setup, *steps))
            for finding in list_failures(executor.state, result, is_expectation_defect=failure.is_expectation_defect):
                if get_cause(finding) == get_cause(failure.finding) and result.step_count > len(self.setup):
                    executed = steps[: result.step_count - len(self.setup)]
                    finding = attach_evidence(self.context, finding, executor.state.web_ui)
                    return executed, self.describe_failure(failure, finding, executed)
        return None

    def _get_suffix(self, steps: Steps) -> Steps:
        """Return what selects the profile. It comes after the step that fails, so it changes nothing else."""
        is_other_profile = self.spec.profile == "web" and self.context.run.profile != "web"
        has_web_step = not {"request", *PAGE_KINDS}.isdisjoint(map(get_step_kind, (*self.setup, *steps)))
        return (_WEB_STEP,) if is_other_profile and not has_web_step else ()


def _list_longer_paths(failure: Failure) -> list[Steps]:
    """Return the steps since the failure's surface was first opened in this language, and then all steps."""
    steps = (*failure.earlier_steps, *failure.steps)
    opening = next((step for step in failure.prerequisites if get_step_kind(step) == "open"), None)
    start = max((index for index, step in enumerate(steps) if _sets_language(step)), default=0)
    if opening not in steps[start:]:
        return [steps]
    displays = (step for step in failure.prerequisites if get_step_kind(step) == "display")
    return [(*displays, *steps[steps.index(opening, start) :]), steps]


def _sets_language(step: object) -> bool:
    return isinstance(step, Action) and bool(step.display and step.display.language)
