"""Run generated steps, continue after a failure, and report each cause once with the steps that reproduce it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Self

from msgspec.structs import replace

from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.engine.case import SimulatedFailure
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.evaluator import get_cause
from dsh_conformance.explore.exclusions import block_excluded_routes
from dsh_conformance.explore.exploration_log import ExploredRun, ExploredSteps, get_exploration_log
from dsh_conformance.explore.reproduction import NO_CRASHES, Failure, Reproducer
from dsh_conformance.explore.step_failures import has_exited_on_purpose, list_failures, may_follow_from_refusal
from dsh_conformance.explore.step_shrinking import Steps
from dsh_conformance.explore.values import Schema
from dsh_conformance.hosts.plugin_update import list_written_package_files
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec
from dsh_conformance.hosts.turn_errors import NoSandboxError
from dsh_conformance.steps.crashes import find_notice_crashes
from dsh_conformance.steps.executor import StepExecutor, StepResult
from dsh_conformance.steps.state import StepResponse, StepState
from dsh_fakes.agent import Notice, Turn
from dsh_reports.model import Finding, Level

MAX_FAILURE_COUNT = 5
MAX_HOST_EXIT_COUNT = 2
_MAX_REPLAYS = 20
_MAX_REPLAYS_AFTER_EXIT = 5
"""Each of these replays starts a host."""
_MAX_SWITCH_COUNT = 4


@dataclass(frozen=True)
class Observation:
    """What followed from the steps of one `Explorer.run`."""

    is_complete: bool = False
    """Whether every step ran."""
    response: StepResponse | None = None
    turn: Turn | None = None
    """Of the last `say` or `command` among them."""
    failures: list[Finding] = field(default_factory=list)
    """Including those with a cause that is already known."""


class Explorer:
    """Use it as a context manager, call `run` for each input, and then yield from `report_failures`."""

    def __init__(
        self,
        context: JobContext,
        session: Session,
        replay_spec: HostSpec,
        *,
        conversation_name: str = "main",
        setup: Sequence[Step] = (),
        previous: Explorer | None = None,
        is_logged: bool = True,
    ) -> None:
        """Failures are shrunk in sessions of `replay_spec`: the `spec` of the StartupRecord of the session's profile.

        `setup` runs first, here and in every reproduction. `previous` has run in the same session, and this one
        continues from it. With `is_logged`, other cases may repeat its steps.
        """
        self.context, self.session, self._is_logged = context, session, is_logged
        self.history: list[Step] = []
        """The steps after `setup` that ran without ending a replay."""
        self.replay_spec, self.setup = replay_spec, tuple(setup)
        self._executor = StepExecutor(session, conversation_name=conversation_name, drives_terminal=False)
        block_excluded_routes(context, self.state)
        self._failures: list[Failure] = []
        self._runs: list[ExploredRun] = []
        self._exit_count = self._switch_count = 0
        self._schemas: dict[str, Schema] = {}
        self._conversation_names = (f"{conversation_name}-{number}" for number in count(2))
        # The case that caused an earlier crash reports it, and so does turns/log.
        earlier_crashes = (*find_notice_crashes(host, host.notices) for host in session.home.hosts)
        self._causes = set(map(get_cause, earlier_crashes))
        self.earlier_steps: Steps = ()
        """The history of every previous Explorer."""
        self.expects_exit = False
        """Set it before a step that may end the host on purpose."""
        if previous:
            self.ignore_causes_of(previous)
            self.earlier_steps, self.expects_exit = (*previous.earlier_steps, *previous.history), previous.expects_exit
            self._schemas, self._conversation_names = previous._schemas, previous._conversation_names
            self.state.conversation_name = previous.state.conversation_name

    def __enter__(self) -> Self:
        if self.setup:
            self.run(self.setup)
            self.history.clear()
            self._runs.clear()
        return self

    def __exit__(self, *_: object) -> None:
        self.state.close()
        if self._is_logged:
            has_package_writes = bool(list_written_package_files(self.session.home, self.session.plugin))
            steps, runs, is_usage = tuple(self.history), tuple(self._runs), self.session.spec.keeps_home
            explored = ExploredSteps(
                self.replay_spec, self.session.spec.label, self.setup, steps, has_package_writes, runs, is_usage
            )
            get_exploration_log(self.context).append(explored)
        if host := self.session.current_host:
            host.user.approves, host.user.answers = self.session.spec.approves_tool_calls, []

    @property
    def state(self) -> StepState:
        return self._executor.state

    @property
    def is_exhausted(self) -> bool:
        """Whether so much has failed that `run` no longer runs steps."""
        return len(self._failures) >= MAX_FAILURE_COUNT or self._exit_count >= MAX_HOST_EXIT_COUNT

    def ignore_causes_of(self, other: Explorer) -> None:
        self._causes |= other._causes

    def forget_cause(self, finding: Finding) -> None:
        """Report the cause of `finding` again if it recurs."""
        self._causes.discard(get_cause(finding))

    def take_coverage_gain(self) -> int:
        return host.take_coverage_gain() if (host := self.session.current_host) else 0

    def run(
        self,
        steps: Sequence[Step],
        *,
        level: Level | Callable[[Finding], Level | None] = "fail",
        is_expectation_defect: bool = False,
        fix: str = "",
        prerequisites: Sequence[Step] = (),
    ) -> Observation:
        """Run `steps` up to the first that fails, and then expect no crash.

        `level` is the most severe level of a failure. An expectation among `steps` that does not hold, or a step that
        cannot be performed, only ends them, unless `is_expectation_defect` is set. A function as `level` decides for
        each failure, and returns None for one that is no defect. Shrinking starts with the `prerequisites`, which
        are earlier steps that `steps` are known to need.
        """
        if self.is_exhausted:
            return Observation()
        state, steps = self.state, (*steps, NO_CRASHES)
        state.forget_errors()
        state.last_turn = None
        try:
            with self.session.guard_exploration():
                result = self._executor.run(steps)
        except NoSandboxError:
            self.context.record_not_exercised("shell commands: this machine has no sandbox in which the host runs them")
            result = StepResult(None, None, len(steps), False, ())
        self.session.explored_notice_ids.update(
            *(map(id, state.list_notices(host)) for host in self.session.home.hosts)
        )
        is_complete, executed = result.step_count == len(steps), steps[: result.step_count]
        failures = list_failures(state, result, is_expectation_defect=is_expectation_defect)
        if self.expects_exit and failures and has_exited_on_purpose(state, result):
            failures = []
        has_exited = bool(self.session.current_host) and not self.session.is_running
        if result.is_unmet_expectation and not is_expectation_defect:
            executed = (*executed[:-1], NO_CRASHES)
        for finding in failures:
            max_level = level(finding) if callable(level) else level
            if max_level and get_cause(finding) not in self._causes:
                self._causes.add(get_cause(finding))
                max_replays = _MAX_REPLAYS_AFTER_EXIT if has_exited else _MAX_REPLAYS
                follows_refusal = may_follow_from_refusal(finding, state)
                finding = replace(finding, level="warn") if max_level == "warn" or follows_refusal else finding
                earlier_steps = (*self.earlier_steps, *self.history)
                self._failures.append(
                    Failure(
                        finding,
                        earlier_steps,
                        tuple(prerequisites),
                        executed,
                        max_replays,
                        is_expectation_defect,
                        fix,
                        result.has_timed_out,
                        follows_refusal,
                        is_in_page=state.web_ui is not None or "demo" in self.setup,
                    )
                )
        self.history += executed[:-1]
        turn = state.last_turn[1] if state.last_turn else None
        notice_kinds = frozenset(notice.kind for notice in self.list_notices())
        self._runs.append(ExploredRun(executed, notice_kinds, bool(failures), turn))
        if turn and turn.requests:
            tools = (tool for tool in turn.requests[-1].tools if isinstance(tool.parameters, dict))
            self._schemas |= {tool.name: tool.parameters for tool in tools}
        observation = Observation(is_complete, result.response, turn, failures)
        if has_exited:
            self._exit_count += 1
            state.stop_host(kill=True)
            self.history.append("kill")
        if state.web_ui and state.web_ui.tab.is_unresponsive:
            state.close_page()
            self.history.append("refresh")
        if turn and (turn.errors or turn.is_abandoned) and self.session.spec.keeps_home:
            # A plugin may end turns on purpose from now on, so later cases must run none in this home.
            self.session.has_failed = True
            self.session.mark_dirty()
        has_failed_turn = turn and turn.errors and failures and self._switch_count < _MAX_SWITCH_COUNT
        if has_exited or has_failed_turn or (turn and turn.is_abandoned):
            # The conversation may be unsaved, or fail every later turn.
            self._switch_count += 1
            state.conversation_name = next(self._conversation_names)
            self.history.append(Action(switch=state.conversation_name))
        return observation

    def list_notices(self) -> list[Notice]:
        """Return the notices since the last `run` began."""
        return [*self.state.list_notices(host) for host in self.session.home.hosts]

    def report_failures(self) -> Iterator[Finding | SimulatedFailure]:
        """Yield each failure since the last call.

        A failure is shrunk when the evaluator confirms it, so one that is not reported costs no replay.
        """
        failures, self._failures = self._failures, []
        reproducer = Reproducer(self.context, self.replay_spec, self.setup, self._schemas)
        for failure in failures:
            is_last = failure is failures[-1]
            if failure.finding.level == "warn":
                yield reproducer.shrink_failure(failure, is_last=is_last)[1]
                continue
            earlier_steps = failure.prerequisites if failure.is_in_page else failure.earlier_steps
            finding = reproducer.describe_failure(failure, failure.finding, (*earlier_steps, *failure.steps))
            yield SimulatedFailure(finding, partial(reproducer.confirm_failure, failure, is_last=is_last))
