"""The `expect` step: poll a subject until every matcher holds."""

import time
from typing import Any

from msgspec import UNSET

from dsh_conformance.contract.patterns import MATCH_TIMEOUT_SECONDS
from dsh_conformance.contract.steps import Action, Element
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.steps.errors import ExpectationError, InvalidStepError
from dsh_conformance.steps.matchers import find_captures, find_mismatch, format_actual
from dsh_conformance.steps.observations import observe_subject
from dsh_conformance.steps.setting_expectations import require_setting_value
from dsh_conformance.steps.state import StepState
from dsh_conformance.steps.terminal import TerminalDriver
from dsh_conformance.system.waiting import wait_until

EXPECT_TIMEOUT_SECONDS = 10.0
"""The default of `within`."""
_DEFECT_SUBJECTS = ("unreadable-text", "unusable-parts")
"""Each of their items is a whole message."""
_TIMEOUT_SECONDS_BY_SUBJECT = {
    **dict.fromkeys(("result", "error", "setting", "crashes", "profile-changes", "request-changes"), 0),
    **dict.fromkeys(_DEFECT_SUBJECTS, 0),
    **dict.fromkeys(("prompt", "messages", "tools"), 2),
}
"""A step ends with its response, and only a turn that the plugin starts later can send the model another request."""
_IO_TIMEOUT_SECONDS = 1


def run_expectation(state: StepState, terminal: TerminalDriver | None, step: Action) -> Any:
    """Return the value that met `step`. Raise ExpectationError if there is none within its timeout."""
    # That something has not happened means little while it may still be pending.
    asserts_absence = step.absent is not UNSET or step.count is not None or step.snapshot or step.expect == "requests"
    if asserts_absence and state.session.is_running:
        state.wait_unless_app_exits(lambda: state.host.bridge.wait_for_io(_IO_TIMEOUT_SECONDS))
    outcome: Any = None

    def is_met() -> bool:
        nonlocal outcome
        try:
            outcome = _evaluate(state, terminal, step)
        except ExpectationError as error:
            outcome = error
        return not isinstance(outcome, ExpectationError)

    default_timeout = _TIMEOUT_SECONDS_BY_SUBJECT.get(step.expect or "", EXPECT_TIMEOUT_SECONDS)
    sleep = time.sleep if terminal else state.sleep
    if not wait_until(is_met, default_timeout if step.within is UNSET else step.within, sleep):
        raise outcome
    if step.throughout and wait_until(lambda: not is_met(), step.throughout, lambda _: sleep(0.02)):
        raise outcome
    if step.pattern is not None:
        state.captured |= find_captures(step.pattern, outcome) or {}
    return outcome


def _evaluate(state: StepState, terminal: TerminalDriver | None, step: Action) -> Any:
    if step.expect == "setting":
        return require_setting_value(state, step)
    if step.expect == "crashes" and step.absent is True and (crashes := state.list_crashes()):
        raise HostFault(crashes[0])  # Unlike a mismatch, it has a source location.
    value = observe_subject(state, terminal, step)
    if step.expect in _DEFECT_SUBJECTS and step.absent is True and value:
        raise ExpectationError(value[0])
    try:
        mismatch = find_mismatch(step, value)
    except TimeoutError:
        reason = f"the pattern {step.pattern} timed out after {MATCH_TIMEOUT_SECONDS} s"
        raise InvalidStepError(f"{reason}. Remove its nested or overlapping repetition.") from None
    if mismatch:
        subject = " ".join(filter(None, (step.field and f"{step.field} of", step.expect, _format_of(step))))
        raise ExpectationError(f"expected {subject} {mismatch}\nactual: {format_actual(step, value)}")
    return value


def _format_of(step: Action) -> str:
    return (step.of.name or step.of.css or step.of.role or "") if isinstance(step.of, Element) else step.of_text
