"""Which of the errors that follow generated steps are defects of the plugin."""

from msgspec.structs import replace

from dsh_conformance.engine.evaluator import get_cause
from dsh_conformance.explore.commands import is_deliberate_exit
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.steps.executor import StepResult
from dsh_conformance.steps.state import StepState
from dsh_reports.model import Finding

TEMPLATE_ERROR = "prompt variable"
"""In each of the host's errors for {{braces}} in a prompt section."""


def list_failures(state: StepState, result: StepResult, *, is_expectation_defect: bool) -> list[Finding]:
    """Return the failure of the last step, if it is a defect, and every crash."""
    transcript = result.failure.transcript if result.failure else ()
    crashes = [replace(crash, transcript=transcript[-60:]) for crash in state.list_crashes()]
    is_defect = result.failure and (is_expectation_defect or _is_defect(state, result))
    failures = [*([result.failure] if result.failure and is_defect else []), *crashes]
    # One error may reach both the turn and the log, with different prefixes.
    distinct: dict[object, Finding] = {}
    for finding in failures:
        distinct.setdefault(finding.location or get_cause(finding), finding)
    return list(distinct.values())


def has_exited_on_purpose(state: StepState, result: StepResult) -> bool:
    host = state.session.current_host
    return bool(host and not (result.has_timed_out or state.list_crashes()) and is_deliberate_exit(host))


def _is_defect(state: StepState, result: StepResult) -> bool:
    """A turn may end in an error on purpose, after generated input has set a budget or chosen a model."""
    assert result.failure
    turn = state.last_turn[1] if state.last_turn else None
    error = next((error for error in turn.errors if error.message in result.failure.message), None) if turn else None
    if not (turn and error):
        return not result.is_unmet_expectation
    is_rejected = any(request.rejection for request in turn.all_requests)
    return is_rejected or is_runtime_error(error.message, error.stack) or TEMPLATE_ERROR in error.message


def may_follow_from_refusal(finding: Finding, state: StepState) -> bool:
    """Users are offline too, so a programming error after a blocked connection does not."""
    notice_kinds = {notice.kind for host in state.session.home.hosts for notice in state.list_notices(host)}
    is_offline_exit = not state.session.is_running and not is_runtime_error(finding.message)
    return finding.level == "fail" and ("refusal" in notice_kinds or ("connection" in notice_kinds and is_offline_exit))
