"""The current value of each subject of `expect`."""

import difflib
import json
import re
from typing import Any

import msgspec

from dsh_conformance.contract.steps import Action
from dsh_conformance.hosts.process_inspection import list_child_commands, list_listening_addresses
from dsh_conformance.steps.errors import ExpectationError, HostLimitError, InvalidStepError
from dsh_conformance.steps.matchers import Missing, format_json, needs_json, select_field
from dsh_conformance.steps.paths import resolve_path
from dsh_conformance.steps.state import StepState
from dsh_conformance.steps.terminal import TerminalDriver
from dsh_fakes.services import FakeService
from dsh_fakes.wire import Message, Request
lazy from dsh_conformance.browser.appearance import find_unusable_parts, list_unreadable_text

_MAX_FILE_BYTES = 16 << 20
_MAX_CHANGE_COUNT = 8
_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(:[\d.]+)?")


def observe_subject(state: StepState, terminal: TerminalDriver | None, step: Action) -> Any:
    value = _read_subject(state, terminal, step)
    if isinstance(value, str) and needs_json(step):
        try:
            value = _parse_json(value, step.of_text)
        except ValueError as error:
            raise ExpectationError(f"expected JSON, but {error.args[0]}\nactual: {format_json(value)}") from None
    return select_field(value, step.field)


def _read_subject(state: StepState, terminal: TerminalDriver | None, step: Action) -> Any:
    match step.expect:
        case "result" | "error":
            return _get_response_text(state, expects_error=step.expect == "error")
        case "prompt":
            return _require_request(state).prompt
        case "messages":
            return [_format_message(item) for item in _require_request(state).messages if item.role != "system"]
        case "tools":
            return msgspec.to_builtins(_require_request(state).tools)
        case "title":
            return state.host.bridge.get_title(state.agent.id) or Missing("there is no title")
        case "events":
            return msgspec.to_builtins(state.agent.events())
        case "config":
            return state.session.get_config(step.of_text)
        case "file":
            return _read_file(state, step.of_text)
        case "requests":
            return msgspec.to_builtins(_require_service(state, step.of_text).requests)
        case "logs":
            return _list_logs(state)
        case "crashes":
            return [crash.message for crash in state.list_crashes()]
        case "processes":
            return list_child_commands(state.session.home)
        case "listeners":
            return list_listening_addresses(state.session.home)
        case "output" | "transcript" if terminal:
            return terminal.output if step.expect == "output" else terminal.transcript
        case "exit" if terminal:
            terminal.is_exit_observed = terminal.status is not None
            return terminal.status if terminal.is_exit_observed else Missing("the app is still running")
        case "profile-changes":
            return _list_profile_changes(state)
        case "request-changes":
            return _list_request_changes(state)
        case "control":
            control = state.page.read_control(step.of or "")
            return {"value": control.value, "checked": control.checked, "disabled": control.disabled}
        case "unreadable-text":
            return list_unreadable_text(state.page)
        case "unusable-parts":
            return [part.description for part in find_unusable_parts(state.page).values()]
        case _:
            return state.page.read_text(step.of_text or None, aria=step.matchers == ["snapshot"])


def _require_service(state: StepState, name_or_url: str) -> FakeService:
    if not (service := state.session.home.services.find_by_name_or_url(name_or_url)):
        raise InvalidStepError(f"no service answers {name_or_url}. Declare one, or add a `serve` step before this one.")
    return service


def _parse_json(text: str, path: str) -> Any:
    """JSON Lines gives a list. It is recognised by `path`, or by two consecutive lines that each start an object."""
    if path.endswith((".jsonl", ".ndjson")) or (text.startswith("{") and "}\n{" in text.replace("\r", "")):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return json.loads(text)


def _get_response_text(state: StepState, *, expects_error: bool) -> str:
    expected = "an error" if expects_error else "a result"
    if state.response is None:
        raise ExpectationError(f"expected {expected}\nactual: no step has had a response")
    if state.response.is_error != expects_error:
        actual = "the result" if expects_error else "the error"
        raise ExpectationError(f"expected {expected}\nactual: {actual} {format_json(state.response.text)}")
    return state.response.text


def _require_request(state: StepState) -> Request:
    conversation_id = state.session.conversation_ids.get(state.conversation_name)
    for request in reversed(state.session.model.requests):
        if request.is_step and request.conversation == conversation_id:
            return request
    raise ExpectationError("expected a request to the model\nactual: it has received none in this conversation")


def _format_message(message: Message) -> dict[str, Any]:
    attached = [block.get("attachment") or {} for kind in ("image", "file") for block in message.list_blocks(kind)]
    return {"role": message.role, "text": message.text, "attachments": [item.get("name", "") for item in attached]}


def _read_file(state: StepState, raw_path: str) -> str | Missing:
    path = resolve_path(state.session.home, raw_path)
    if path.is_dir():
        return "\n".join(sorted(entry.name for entry in path.iterdir()))
    if not path.is_file():
        return Missing(f"{raw_path} does not exist")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ExpectationError(f"{raw_path} is larger than {_MAX_FILE_BYTES >> 20} MB")
    return path.read_text("utf-8", "replace")


def _list_logs(state: StepState) -> list[str]:
    home, row_ids = state.session.home, state.session.spec.row_ids
    notices = (*state.list_notices(host) for host in home.hosts)
    logged = (notice for notice in notices if notice.kind in ("log-warn", "log-error"))
    return [notice.message for notice in logged if notice.row in row_ids or home.find_plugin_location(notice.stack)]


def _list_profile_changes(state: StepState) -> list[str]:
    """Return the changes to the main row's config and to the patch files that no `config` step made."""
    config = state.host.bridge.get_row_config(state.session.plugin.main_row_id)
    changes = [] if config == state.config else [f"the row's config is {format_json(config)}"]
    files = state.read_patch_files()
    return changes + [f"{path} was written" for path in files if files[path] != state.patch_files[path]]


def _list_request_changes(state: StepState) -> list[str]:
    """Unload the plugin, send the last message in a new conversation, and return the lines of a diff."""
    if not (state.last_turn and state.last_turn[1].requests and state.last_turn[0].say):
        raise InvalidStepError("`expect: request-changes` needs a `say` that reached the model before it.")
    (cause, turn), host = state.last_turn, state.host
    if not state.session.unload_plugin():
        raise HostLimitError("this host cannot unload a plugin while it runs")
    state.echo_conversation_ids.clear()
    control = host.agent().say(cause.say or "").requests[0]
    lines = list(difflib.unified_diff(_list_lines(control), _list_lines(turn.requests[0]), n=0, lineterm=""))[2:]
    return [line for line in lines if not line.startswith("@@")][:_MAX_CHANGE_COUNT]


def _list_lines(request: Request) -> list[str]:
    tools = [f"tool {tool.name}: {msgspec.json.encode(tool).decode()}" for tool in request.tools]
    return [*_TIME.sub("TIME", request.text.replace(request.conversation, "ID")).splitlines(), *sorted(tools)]
