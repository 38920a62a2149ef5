"""`expect: setting`: whether a setting of the contract has a value, in one of the locations that can show it."""

import json
from contextlib import suppress

from msgspec import UNSET
lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.sources import File, get_command_line
from dsh_conformance.contract.steps import Action
from dsh_conformance.contract.values import Value, format_value, parse_scalar
from dsh_conformance.contract.variables import expand_variables
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.steps.errors import ExpectationError, HostLimitError, InvalidStepError
from dsh_conformance.steps.markers import find_markers, find_request_mismatch, list_expected_markers, quote_markers
from dsh_conformance.steps.matchers import select_field
from dsh_conformance.steps.paths import get_step_path, resolve_path
from dsh_conformance.steps.state import StepState
from dsh_conformance.system.timeouts import get_step_timeout
from dsh_conformance.system.waiting import wait_until
from dsh_fakes.agent import FakeAgent, Turn
from dsh_fakes.wire import Request


def require_setting_value(state: StepState, step: Action) -> None:
    """Raise ExpectationError unless the step before `step` shows the expected value."""
    name = step.of_text
    if not (setting := state.settings.get(name)):
        raise InvalidStepError(f'there is no setting "{name}". {format_suggestion(name, state.settings, "settings")}')
    if not state.last_turn:
        raise InvalidStepError("`expect: setting` needs a `say` or a `command` before it.")
    (cause, turn), value = state.last_turn, _parse_value(setting, step)
    detail = "" if value is None else f" ({name} = {format_value(value)})"
    if step.observed_in == "status":
        mismatch = _find_status_mismatch(setting, cause, turn, value, detail)
    elif step.observed_in == "file" and value is not None:
        mismatch = _find_file_mismatch(state, setting, cause, turn, value)
    elif step.observed_in == "subagent":
        mismatch = find_request_mismatch(setting, _wait_for_subagent(state, turn), None, value, detail)
        mismatch = mismatch and f"in the subagent, {mismatch}"
    elif turn.requests:
        title = state.host.bridge.get_title(turn.conversation) if setting.observe.title else None
        mismatch = find_request_mismatch(setting, turn.requests[0], title, value, detail)
    else:
        mismatch = "the model never received the message"
    if mismatch:
        raise ExpectationError("\n".join(filter(None, [mismatch, state.last_command_error])))
    # A plugin that failed to load shows no marker either.
    marker_sets = setting.observe.markers_by_location.values()
    has_marker = any(list_expected_markers(setting, markers, value) for markers in marker_sets)
    if not has_marker and (findings := state.find_broken_rows()):
        raise HostFault(findings[0])


def _parse_value(setting: Setting, step: Action) -> Value | None:
    """Return the value of `equals` with its declared type, or None for `absent: true`."""
    if step.equals is UNSET:
        return None
    text = format_value(step.equals)
    for spelling in (text, format_value(number) if (number := parse_scalar(text)) is not None else text):
        if matches := [value for value in setting.known_values if format_value(value) == spelling]:
            return matches[0]
    known_values = map(format_value, setting.known_values)
    raise InvalidStepError(f'the setting has no value "{text}". {format_suggestion(text, known_values, "values")}')


def _find_status_mismatch(setting: Setting, cause: Action, turn: Turn, value: Value | None, detail: str) -> str | None:
    """A status may name other values too, such as the default."""
    calls = [(reply.call, reply.arguments or {}) for reply in cause.model]
    for status in setting.statuses:
        if (status.command == cause.command) if status.command else (status.tool, status.arguments) in calls:
            text = turn.result.text if turn.result else "\n".join(result.text for result in turn.tool_results)
            actual = find_markers(setting, status.shows, text)
            expected = list_expected_markers(setting, status.shows, value)
            if expected[0] in actual if expected else not actual:
                return None
            source = status.command or status.tool
            return f'{source} should show {quote_markers(expected)}{detail}, but returned "{text[:300]}"'
    raise InvalidStepError("`in: status` must follow the command or the tool call of the setting's `status`.")


def _find_file_mismatch(state: StepState, setting: Setting, cause: Action, turn: Turn, value: Value) -> str | None:
    for file in (source.file for source in setting.sources if source.file):
        if not turn.result or get_command_line(file.save, value, setting.get_value_name(value) or "") != cause.command:
            continue
        path = resolve_path(state.session.home, expand_variables(get_step_path(file), state.variables))
        text = path.read_text("utf-8-sig", "replace") if path.is_file() else None
        if text is not None and _read_value(file, text) == format_value(value):
            return None
        actual = "is a directory" if path.is_dir() else "does not exist" if text is None else f"holds {text[:200]!r}"
        response = f'{cause.command} returned {{kind: "{turn.result.kind}"}}'
        return f"{response}. {file.path} should hold {format_value(value)}, but {actual}"
    raise InvalidStepError("`in: file` must follow the `save` command for the value of `equals`.")


def _read_value(file: File, text: str) -> str | None:
    if file.key is None:
        return text.strip()
    with suppress(ValueError, YAMLError):
        value = select_field(YAML(typ="safe", pure=True).load(text) if file.is_yaml else json.loads(text), file.key)
        return format_value(value) if isinstance(value, Value) else None
    return None


def _wait_for_subagent(state: StepState, turn: Turn) -> Request:
    """Return the first request of the subagent that `turn` started. Older hosts end `turn` without waiting for it."""
    host, parent_ids = state.host, state.session.conversation_ids.values()

    def list_requests() -> list[Request]:
        requests = host.model.requests[state.last_turn_request_index :]
        return [request for request in requests if request.is_step and request.conversation not in parent_ids]

    has_failed = any(result.is_error for result in turn.tool_results)
    if has_failed or not wait_until(list_requests, get_step_timeout(), state.sleep):
        raise HostLimitError(f"no subagent started: {' '.join(result.text for result in turn.tool_results)}")
    with suppress(HostFault):  # A subagent that has finished is closed.
        FakeAgent(host, list_requests()[0].conversation).wait_until_idle()
    state.agent.wait_until_idle()
    return list_requests()[0]
