"""Send generated requests as `request` steps, and decide which of their failures are defects."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from msgspec import UNSET

from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.contract.variables import replace_with_variables
from dsh_conformance.explore.endpoints import PLACEHOLDER, Endpoint
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.names import is_id_name
from dsh_conformance.explore.request_values import RequestValues, list_leaves
from dsh_conformance.hosts.runtime_errors import is_input_independent, is_runtime_error
from dsh_conformance.hosts.web_client import WebResponse
from dsh_conformance.steps.state import CONVERSATION_VARIABLE
from dsh_fakes.agent import Notice
from dsh_reports.model import Finding, Level

REQUEST_TIMEOUT_SECONDS = 3
"""After it, the handler is taken to stream or to long-poll. A host that has hung still fails."""
_WEBSOCKET_HEADERS = {
    "connection": "Upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
_GENERATED_ID = re.compile(r"(?=.*\d)[\w.:-]{6,80}")
_MAX_JSON_LENGTH = 2 << 20
_MAX_CAPTURES_PER_RESPONSE = 3
_VARIABLE_NAMES = (CONVERSATION_VARIABLE, "WORKSPACE", "DSH_HOME", "HOME")
_CRASH_SIGNALS = (-4, -6, -7, -8, -11)

ThrowPolicy = Callable[[Notice], Level | None]
"""Gives the level of an error that a handler threw, or None if it is no defect."""


@dataclass(frozen=True)
class Exchange:
    endpoint: Endpoint
    step: Action
    response: WebResponse
    data: Any
    """The JSON of the response, without an RPC envelope, and with this run's paths and ids as variables."""
    is_success: bool
    """False for an error status, and for JSON such as `{"ok": false}`."""

    @property
    def field_prefix(self) -> str:
        """Precedes a path into `data` in the `field` of an expectation."""
        return "result.value." if self.endpoint.is_rpc else ""


def build_request_step(endpoint: Endpoint, values: RequestValues, *, is_logged_in: bool = True) -> Action:
    def encode(value: object) -> str:
        return quote(value if isinstance(value, str) else json.dumps(value), safe="$/")

    path = PLACEHOLDER.sub(lambda match: encode(values.parameters.get(match[1], "1")), endpoint.path)
    query = "&".join(f"{name}={encode(value)}" for name, value in values.query.items())
    body = UNSET if values.body is None else values.body
    if endpoint.is_rpc:
        payload = {"args": values.body or {}} if endpoint.route.kind == "remote" else values.body or {}
        body = {"type": "client-request", "rpcId": "1", "method": endpoint.name, "payload": payload}
    return Action(
        request=f"{endpoint.method} {path}{query and f'?{query}'}",
        body=body,
        headers=_WEBSOCKET_HEADERS if endpoint.route.kind == "upgrade" else {},
        login=is_logged_in,
        within=REQUEST_TIMEOUT_SECONDS,
    )


def get_throw_level(endpoint: Endpoint, values: RequestValues, error: Notice) -> Level | None:
    """A generated request may be one that no client sends, so most errors that it causes are no defect."""
    if not (endpoint.is_method_known and is_runtime_error(error.message, error.stack)):
        return None
    if values.is_own_output:
        return "fail"
    has_schema = endpoint.route.kind == "remote" and all(
        "$schema" in part for part in endpoint.body["properties"].values()
    )
    return "warn" if values.is_derived or has_schema or is_input_independent(error.stack) else None


class RouteClient:
    def __init__(self, explorer: Explorer) -> None:
        self.explorer = explorer
        self.request_count = 0
        self._steps_by_variable: dict[str, list[Step]] = {}
        """The steps that define each captured id."""
        self._steps_by_route: dict[str, list[Step]] = {}
        """The steps after which each route appeared."""

    def send(self, endpoint: Endpoint, step: Action, get_level: ThrowPolicy = lambda _: None) -> Exchange:
        explorer = self.explorer
        host = explorer.session.current_host
        notice_index, history_length = len(host.notices) if host else 0, len(explorer.history)

        def list_errors() -> list[Notice]:
            notices = host.notices[notice_index:] if host else []
            return [notice for notice in notices if notice.kind in ("route-error", "log-error")]

        def classify_failure(finding: Finding) -> Level | None:
            normalize_paths = explorer.session.home.normalize_paths
            errors = [error for error in list_errors() if normalize_paths(error.message) in finding.message]
            return self.get_exit_level(finding, default=get_level(errors[0]) if errors else None)

        self.request_count += 1
        explorer.state.response = None
        prerequisites = self._list_prerequisites(endpoint, step)
        observation = explorer.run([step], level=classify_failure, prerequisites=prerequisites)
        response = (observation.response and observation.response.web_response) or WebResponse(0, "")
        data, is_success = _parse_response(endpoint, response)
        exchange = Exchange(endpoint, step, response, data, is_success)
        # A step that throws would end every replay, and the others that changed nothing would only slow it.
        if explorer.session.is_running and (observation.failures or response.status in (0, 401, 403, 404, 405)):
            del explorer.history[history_length:]
        elif is_success:
            self._capture_ids(exchange, [*prerequisites, step])
        if explorer.session.is_running and (self.request_count == 1 or (is_success and not endpoint.is_read)):
            for route in explorer.session.host.bridge.list_routes():
                self._steps_by_route.setdefault(route.path, [*prerequisites, step] if self.request_count > 1 else [])
        variables = explorer.state.variables
        names = [*_VARIABLE_NAMES, *explorer.state.captured]
        data = replace_with_variables(data, {name: variables[name] for name in names if name in variables})
        return Exchange(endpoint, step, response, data, is_success)

    def get_exit_level(self, finding: Finding, *, default: Level | None) -> Level | None:
        """Return `default` if the host is alive, and None if a handler ended it on purpose."""
        host = self.explorer.session.home.hosts[-1]
        if host.process.exit_code is None:
            return default
        has_fatal_error = any(notice.kind == "fatal-error" for notice in host.notices)
        has_crashed = has_fatal_error or host.was_killed or host.process.exit_code in _CRASH_SIGNALS
        return "fail" if has_crashed or finding.location else None

    def _list_prerequisites(self, endpoint: Endpoint, step: Action) -> list[Step]:
        """Return the earlier steps that added the route of `endpoint`, and those that created the ids in `step`."""
        names = re.findall(r"\$(id\d+)", f"{step.request} {step.body}")
        steps = [
            *self._steps_by_route.get(endpoint.route.path, ()),
            *(*self._steps_by_variable.get(name, ()) for name in names),
        ]
        return list({id(item): item for item in steps}.values())

    def _capture_ids(self, exchange: Exchange, steps: list[Step]) -> None:
        """An id that the plugin generated is different in a replay, so later steps refer to it by a variable."""
        state = self.explorer.state
        known = {*state.captured.values(), *state.session.conversation_ids.values()}
        ids = {
            value: ".".join(map(str, path))
            for path, value in list_leaves(exchange.data)
            if isinstance(value, str) and is_id_name(str(path[-1])) and _GENERATED_ID.fullmatch(value)
            if value not in known and value not in f"{exchange.step}" and not any("." in str(key) for key in path)
        }
        for value, path in list(ids.items())[:_MAX_CAPTURES_PER_RESPONSE]:
            state.captured[name := f"id{len(state.captured) + 1}"] = value
            capture = Action(expect="result", field=exchange.field_prefix + path, pattern=f"(?<{name}>.+)")
            self.explorer.history.append(capture)
            self._steps_by_variable[name] = [*steps, capture]


def _parse_response(endpoint: Endpoint, response: WebResponse) -> tuple[Any, bool]:
    data = None
    with suppress(ValueError, RecursionError):
        data = json.loads(response.text) if len(response.text) <= _MAX_JSON_LENGTH else None
    if endpoint.is_rpc:
        result = data.get("result") if isinstance(data, dict) else None
        if not (isinstance(result, dict) and result.get("ok")):
            return None, False
        data = result.get("value")
    is_refusal = isinstance(data, dict) and (
        data.get("ok") is False or data.get("success") is False or bool(data.get("error"))
    )
    return data, response.is_success and not is_refusal
