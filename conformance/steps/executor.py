"""The one executor of steps: for scenarios, settings, records and screenshots."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from msgspec import ValidationError
from msgspec.structs import replace

from dsh_conformance.browser.tab import PageError, PageUnresponsiveError
from dsh_conformance.contract.node import YamlLocation
from dsh_conformance.contract.serialization import render_step
from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.steps import Step, get_step_kind
from dsh_conformance.contract.variables import expand_step
from dsh_conformance.hosts.confinement import RefusalError
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.session import Session
from dsh_conformance.steps.actions import run_action, run_word
from dsh_conformance.steps.errors import ExpectationError, HostLimitError, InvalidStepError
from dsh_conformance.steps.expectations import run_expectation
from dsh_conformance.steps.snapshots.baselines import UPDATE_OPTION, Baselines
from dsh_conformance.steps.snapshots.normalization import normalize_text
from dsh_conformance.steps.state import CONVERSATION_VARIABLE, StepResponse, StepState
from dsh_conformance.steps.terminal import TerminalDriver
from dsh_reports.model import Finding
lazy from dsh_conformance.browser.web_ui import WebUi

_KINDS_WITHOUT_HOST = ("config", "env", "files", "serve", "use-model", "start", "display", "demo")
_MAX_MESSAGE_LENGTH = 1500
_NO_LOCATION = YamlLocation()


@dataclass(frozen=True)
class StepResult:
    failure: Finding | None
    """Of the first step that failed. No later step ran."""
    response: StepResponse | None
    step_count: int
    """How many steps ran, including one that failed."""
    is_host_limit: bool
    """Whether `failure` is that the host declined a step."""
    missing_snapshots: tuple[str, ...]
    """The paths of the baselines that do not exist."""
    is_unmet_expectation: bool = False
    """Whether `failure` is an ExpectationError or a PageError, and not a fault of the host or the plugin."""
    has_timed_out: bool = False
    """Whether the host was killed for exceeding a time, memory or output limit."""


class StepExecutor:
    """Keeps its `state` from one `run` to the next. As a context manager, it closes the page on exit."""

    def __init__(
        self,
        session: Session,
        *,
        conversation_name: str = "main",
        web_ui: WebUi | None = None,
        baselines: Baselines | None = None,
        snapshot_directory: str = "",
        settings: Mapping[str, Setting] | None = None,
        drives_terminal: bool = True,
        records_trace: bool = False,
    ) -> None:
        """Without `web_ui`, the first step in the page launches a browser. `snapshot` needs `baselines`.

        `settings` replaces those of the contract. Without `drives_terminal`, a terminal bundle is an ordinary host.
        """
        self.state = StepState(session, conversation_name, web_ui)
        self.state.settings = settings or self.state.settings
        self.state.records_trace = records_trace
        self._baselines, self._snapshot_directory = baselines, snapshot_directory
        terminal = session.plugin.contract.terminal
        self._terminal = TerminalDriver(self.state, terminal) if terminal and drives_terminal else None
        self._transcript: list[str] = []
        self._missing_snapshots: list[str] = []
        self._is_host_limit = False
        self._last_error: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.state.close()

    def run(self, steps: Sequence[Step], location: YamlLocation = _NO_LOCATION) -> StepResult:
        """Run `steps`, which are written at `location`, up to the first that fails."""
        kinds, failure, index = [*map(get_step_kind, steps), None], None, -1
        self.state.defers_titles |= "generate-title" in kinds
        home, self._last_error = self.state.session.home, None
        for index, step in enumerate(steps):
            line_count = len(home.transcript)
            failure = self._try_step(step, location.get_child(index), next_kind=kinds[index + 1])
            self._transcript += [render_step(step), *(line for line in home.transcript[line_count:] if line[:1] == " ")]
            if failure and not self.state.session.is_exploring and (refusal := self.state.find_refusal()):
                raise RefusalError(refusal, failure.message)
            if failure:
                failure = self._attribute_failure(failure, step, location.get_child(index))
                break
        return StepResult(
            failure,
            self.state.response,
            index + 1,
            self._is_host_limit,
            tuple(self._missing_snapshots),
            is_unmet_expectation=isinstance(self._last_error, ExpectationError | PageError)
            and not isinstance(self._last_error, PageUnresponsiveError),
            has_timed_out=isinstance(self._last_error, HostExitedError) and self._last_error.was_killed,
        )

    def _try_step(self, step: Step, location: YamlLocation, next_kind: str | None) -> Finding | None:
        home = self.state.session.home
        try:
            self._run_step(step)
            if next_kind is None:
                self._require_health()
            self._require_no_route_error()
        except InvalidStepError as error:
            raise location.create_error(home.normalize_paths(str(error))) from None
        except (ExpectationError, PageError) as error:
            self._last_error, self._is_host_limit = error, isinstance(error, HostLimitError)
            return self._prepend_row_error(_truncate_middle(home.normalize_paths(str(error))))
        except HostFault as fault:
            is_rejected_config = get_step_kind(step) == "config" and not isinstance(fault, HostExitedError)
            if not (is_rejected_config and next_kind == "expect: error"):
                self._last_error = fault
                return fault.finding
            self.state.response = StepResponse(fault.finding.message, is_error=True)
        return None

    def _prepend_row_error(self, message: str) -> Finding:
        """A row of the plugin that has not loaded is the root cause of whatever a step then misses."""
        with suppress(HostFault):
            for finding in [] if self._terminal else self.state.find_broken_rows():
                self._is_host_limit = False
                return replace(finding, message=f"{finding.message}\n{message}")
        return Finding(message)

    def _run_step(self, step: Step) -> None:
        state, terminal = self.state, self._terminal
        # An expectation that comes first is about a started host; one after `stop` or `kill` is not.
        if not state.prepared and get_step_kind(step) not in _KINDS_WITHOUT_HOST:
            _ = terminal.host if terminal else state.host
        if isinstance(step, str):
            run_word(state, terminal, step)
            return
        if step.request and CONVERSATION_VARIABLE in f"{step.request}{step.body}":
            _ = state.agent
        try:
            step = expand_step(step, state.variables)
        except ValidationError as error:
            raise ExpectationError(f"after its variables are expanded, the step is not valid: {error}") from None
        if not step.expect:
            run_action(state, terminal, step)
        elif not (step.unless and state.response and state.response.is_error):
            value = run_expectation(state, terminal, step)
            if step.snapshot:
                self._compare_snapshot(step.snapshot, value)

    def _compare_snapshot(self, name: str, value: Any) -> None:
        if not self._baselines:
            raise InvalidStepError("`snapshot` works only in a scenario.")
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        text = normalize_text(text, self.state.session.home)
        comparison = self._baselines.compare_text(f"{self._snapshot_directory}/{name}", text)
        if comparison.state == "changed":
            message = f'expected the snapshot "{name}" ({UPDATE_OPTION} accepts a change)'
            raise ExpectationError(f"{message}\n{comparison.diff}")
        if comparison.state == "missing":
            self._missing_snapshots.append(comparison.path)

    def _require_no_route_error(self) -> None:
        """The host responds in place of a handler that throws, with a status that a step may expect."""
        for host in self.state.session.home.hosts:
            for notice in self.state.list_notices(host):
                if notice.kind == "route-error":
                    raise HostFault(host.create_finding(f"a route handler threw: {notice.message}", stack=notice.stack))

    def _require_health(self) -> None:
        if self._terminal:
            self._terminal.require_no_failed_exit()
        elif host := self.state.session.current_host:
            host.assert_alive()
        self._require_no_route_error()
        if self.state.web_ui and (errors := self.state.web_ui.list_errors()):
            raise ExpectationError(errors[0])

    def _attribute_failure(self, failure: Finding, step: Step, location: YamlLocation) -> Finding:
        session = self.state.session
        file = session.plugin.contract.file
        line = (f"{file.name}:{location.line}" if file else str(location)) if location.line else ""
        action = f"{render_step(step)}   ({line})" if failure.location and line else render_step(step)
        transcript = tuple(map(session.home.normalize_paths, self._transcript))
        return replace(failure, action=action, location=failure.location or line, transcript=transcript)


def _truncate_middle(text: str) -> str:
    half = _MAX_MESSAGE_LENGTH // 2
    return text if len(text) <= _MAX_MESSAGE_LENGTH else f"{text[:half]} … {text[-half:]}"
