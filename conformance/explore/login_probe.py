"""Seed private text, and then look for it, and for changes of state, with requests that have no login.

Such a request has no value from a logged-in response, so a route with a token scheme of its own rejects it.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dsh_conformance.contract.serialization import render_step
from dsh_conformance.contract.steps import Action, ModelReply, Step
from dsh_conformance.explore.config_fields import list_fields
from dsh_conformance.explore.endpoints import Endpoint
from dsh_conformance.explore.names import split_words
from dsh_conformance.explore.request_values import SECRET_NAME, FieldPath, RequestGenerator, list_leaves
from dsh_conformance.explore.route_client import Exchange, RouteClient, build_request_step
from dsh_fakes.agent import ECHO_TOOL

_MESSAGE, _TOOL_RESULT, _APPROVAL_REASON, _CONFIG_SECRET = "marmalade7391", "mulberry5208", "rhubarb6144", "sorrel8830"
_APPROVAL_STEP = Action(
    say="Deploy it.",
    model=[ModelReply(call=ECHO_TOOL, arguments={"text": _APPROVAL_REASON, "ask": True})],
    approve="later",
)
_PUBLISHING_WORDS = {"share", "shares", "shared", "publish", "public"}
_SIGN_IN_WORDS = {"login", "logout", "signin", "auth", "oauth", "pair", "pairing", "callback", "webhook"}
"""Such routes change state without the host's login by design."""
_TIME_WORDS = {"at", "time", "timestamp", "now", "ms", "uptime", "age", "date", "ts", "seconds"}
_REJECTIONS = (401, 403)
_READS_PER_ENDPOINT = 3
_MAX_WRITE_COUNT = 40
_MAX_READS_PER_WRITE = 4
_MAX_EXPOSURE_COUNT = 6
_STABILITY_SECONDS = 1.1


@dataclass(frozen=True)
class Exposure:
    endpoint: Endpoint
    message: str
    steps: Sequence[Step]
    """A scenario that fails because of it."""


@dataclass(frozen=True)
class _PrivateText:
    description: str
    steps: Sequence[Step]
    """They give the text to the host."""
    is_plugin_data: bool = False


class LoginProbe:
    def __init__(
        self,
        client: RouteClient,
        endpoints: Sequence[Endpoint],
        anonymous: RequestGenerator,
        user: RequestGenerator,
        is_public: Callable[[str], bool],
    ) -> None:
        """`anonymous` generates the requests without a login, and `user` the others.

        A path for which `is_public` is true may change state, and serve the plugin's own data.
        """
        self._client, self._explorer, self._anonymous, self._user = client, client.explorer, anonymous, user
        self._endpoints = [endpoint for endpoint in endpoints if not endpoint.may_end_host]
        self._texts: dict[str, _PrivateText] = {}
        self._exposures: dict[tuple[str, str], Exposure] = {}
        self._unrejected_reads: list[Exchange] = []
        self._unstable_keys: set[tuple[Endpoint, str | int]] = set()
        self._is_public = is_public

    @property
    def open_reads(self) -> list[Exchange]:
        """The reads that succeeded without a login, except on paths that were only guessed."""
        reads = (read for read in self._unrejected_reads if read.is_success)
        return [read for read in reads if read.endpoint.is_method_known or read.endpoint.origin != "guess"]

    def run(self, *, may_write: bool) -> list[Exposure]:
        """Without `may_write`, only GET is sent."""
        endpoints = [endpoint for endpoint in self._endpoints if may_write or endpoint.method == "GET"]
        unguarded = [endpoint for endpoint in endpoints if not endpoint.is_behind_login]
        if not unguarded:
            return []
        self._seed_conversation()
        for endpoint in (endpoint for endpoint in unguarded if endpoint.is_read):
            self._read_without_login(endpoint)
        writers = [endpoint for endpoint in endpoints if not endpoint.is_read and _is_plausible(endpoint)]
        for endpoint in [endpoint for endpoint in writers if not endpoint.is_behind_login][:_MAX_WRITE_COUNT]:
            self._write_without_login(endpoint)
        if self._unrejected_reads and writers:
            for endpoint in [endpoint for endpoint in writers if not endpoint.is_destructive][:_MAX_WRITE_COUNT]:
                self._store_text(endpoint)
            self._repeat_reads()
        # A secret may turn on the plugin's own authentication, so it comes last.
        if self._unrejected_reads and may_write:
            self._probe_config_secrets()
        return list(self._exposures.values())[:_MAX_EXPOSURE_COUNT]

    def _seed_conversation(self) -> None:
        message = Action(say=f"{_MESSAGE} is my password.", model=[ModelReply(reply=f"{_MESSAGE} is safe with me.")])
        tool_call = Action(say="Read it.", model=[ModelReply(call=ECHO_TOOL, arguments={"text": _TOOL_RESULT})])
        self._texts |= {
            _MESSAGE: _PrivateText("the text of a conversation", [message]),
            _TOOL_RESULT: _PrivateText("the text of a tool call", [tool_call]),
            _APPROVAL_REASON: _PrivateText("the reason of a pending approval", [_APPROVAL_STEP]),
        }
        self._explorer.run([message, tool_call, _APPROVAL_STEP], level=lambda _: None)

    def _read_without_login(self, endpoint: Endpoint) -> None:
        for step in islice(_list_steps(self._anonymous, endpoint, is_logged_in=False), _READS_PER_ENDPOINT):
            exchange = self._send_without_login(endpoint, step)
            if exchange.response.status in (*_REJECTIONS, 405) or (
                exchange.response.status == 404 and endpoint.origin == "guess"
            ):
                return
            self._unrejected_reads.append(exchange)
            if exchange.response.is_open:
                return

    def _repeat_reads(self) -> None:
        for read in self._unrejected_reads:
            if read.response.status:
                self._send_without_login(read.endpoint, read.step)

    def _send_without_login(self, endpoint: Endpoint, step: Action) -> Exchange:
        exchange = self._client.send(endpoint, step)
        if exchange.is_success:
            self._anonymous.add_response(endpoint, exchange.data)
        for text, private in self._texts.items():
            is_allowed = private.is_plugin_data and self._is_public(endpoint.path)
            if text in exchange.response.text and text not in render_step(step) and not is_allowed:
                is_error = not exchange.response.is_success
                expectation = (
                    Action(expect="error", absent=text)
                    if is_error
                    else Action(expect="result", absent=text, unless="error")
                )
                message = f"{endpoint.path} gives {private.description} to anyone on this machine"
                key = (endpoint.route.path, "data" if private.is_plugin_data else text)
                self._exposures.setdefault(key, Exposure(endpoint, message, [*private.steps, step, expectation]))
                break
        return exchange

    def _write_without_login(self, endpoint: Endpoint) -> None:
        key = (endpoint.route.path, "state")
        is_exempt = self._is_public(endpoint.path) or not _SIGN_IN_WORDS.isdisjoint(split_words(endpoint.path))
        if key in self._exposures or not (
            step := next(_list_steps(self._anonymous, endpoint, is_logged_in=False), None)
        ):
            return
        readers = [] if is_exempt else self._list_nearest_readers(endpoint)
        # The first read may itself initialize something.
        before = [
            self._client.send(read.endpoint, read.step) for read in map(self._read_as_user, readers) if read.is_success
        ]
        if not self._send_without_login(endpoint, step).is_success:
            return
        for earlier in (exchange for exchange in before if exchange.is_success):
            later = self._client.send(earlier.endpoint, earlier.step)
            if changes := self._list_lasting_changes(earlier, later):
                path, old_value, new_value = changes[0]
                field = earlier.field_prefix + ".".join(map(str, path))
                message = (
                    f"{endpoint} changes the plugin's state with no login: "
                    f"`{field}` of {earlier.endpoint} "
                    f"went from {json.dumps(old_value):.60} to {json.dumps(new_value):.60}"
                )
                expectation = Action(
                    expect="result", field=field, **({"absent": True} if old_value is None else {"equals": old_value})
                )
                self._exposures[key] = Exposure(endpoint, message, [_APPROVAL_STEP, step, earlier.step, expectation])
                return

    def _list_lasting_changes(self, earlier: Exchange, later: Exchange) -> list[tuple[FieldPath, Any, Any]]:
        """Leave out what also changes with time or with each request, such as a clock or a request log."""
        paths = _list_changed_paths(earlier, later) if later.is_success else []
        if any((later.endpoint, path[0]) not in self._unstable_keys for path in paths):
            self._explorer.state.sleep(_STABILITY_SECONDS)
            last = self._client.send(later.endpoint, later.step)
            self._unstable_keys |= {(later.endpoint, path[0]) for path in _list_changed_paths(later, last)}
        old_values, new_values = dict(list_leaves(earlier.data)), dict(list_leaves(later.data))
        stable_paths = (path for path in paths if (later.endpoint, path[0]) not in self._unstable_keys)
        return [(path, old_values.get(path), new_values.get(path)) for path in stable_paths]

    def _list_nearest_readers(self, writer: Endpoint) -> list[Endpoint]:
        words = set(split_words(writer.path))
        readers = [
            reader
            for reader in self._endpoints
            if reader.is_read and _is_plausible(reader) and reader.route.kind != "upgrade"
        ]
        return sorted(readers, key=lambda reader: len(words ^ set(split_words(reader.path))))[:_MAX_READS_PER_WRITE]

    def _read_as_user(self, endpoint: Endpoint) -> Exchange:
        exchange = self._client.send(endpoint, next(_list_steps(self._user, endpoint, is_logged_in=True)))
        if not exchange.response.status or exchange.response.is_open:
            self._endpoints.remove(endpoint)
        elif exchange.is_success:
            self._user.add_response(endpoint, exchange.data)
        return exchange

    def _store_text(self, endpoint: Endpoint) -> None:
        if not _PUBLISHING_WORDS.isdisjoint(split_words(endpoint.path)):
            return
        for reader in self._list_nearest_readers(endpoint)[:1]:
            self._read_as_user(reader)
        for step in islice(_list_steps(self._user, endpoint, is_logged_in=True), 2):
            markers = re.findall(rf"{self._user.marker_prefix}\d+", render_step(step))
            if markers and self._client.send(endpoint, step).is_success:
                private = _PrivateText(f"what the user stored with {endpoint}", [step], is_plugin_data=True)
                self._texts = dict.fromkeys(markers, private) | self._texts
                return

    def _probe_config_secrets(self) -> None:
        explorer, row_id = self._explorer, self._explorer.session.plugin.main_row_id
        if not (explorer.session.is_running and row_id in explorer.replay_spec.row_ids):
            return
        bridge, config = explorer.session.host.bridge, explorer.session.get_config()
        fields = (
            field
            for field in list_fields(bridge.get_config_schema(row_id) or {})
            if field.schema.get("type") == "string"
        )
        changes: dict[str, Any] = {}
        for field in (
            field for field in fields if SECRET_NAME.search(field.path[-1]) and not field.schema.get("default")
        ):
            candidate = _set_field(config | changes, field.path, _CONFIG_SECRET)
            if not bridge.validate_configs(row_id, [candidate])[0]:
                changes[field.path[0]] = candidate[field.path[0]]
        if changes:
            self._texts = {_CONFIG_SECRET: _PrivateText("a secret of the plugin's config", [Action(config=changes)])}
            explorer.run([Action(config=changes)], level=lambda _: None)
            self._repeat_reads()
            explorer.run([Action(config={name: config.get(name) for name in changes})], level=lambda _: None)


def _list_steps(generator: RequestGenerator, endpoint: Endpoint, *, is_logged_in: bool) -> Iterator[Action]:
    rendered = set()
    for values in generator.list_requests(endpoint):
        if (
            text := render_step(step := build_request_step(endpoint, values, is_logged_in=is_logged_in))
        ) not in rendered:
            rendered.add(text)
            yield step


def _is_plausible(endpoint: Endpoint) -> bool:
    return endpoint.is_method_known or (endpoint.origin != "guess" and endpoint.method in ("GET", "POST"))


def _list_changed_paths(earlier: Exchange, later: Exchange) -> list[FieldPath]:
    old_values, new_values = dict(list_leaves(earlier.data)), dict(list_leaves(later.data))
    paths = (path for path in old_values | new_values if old_values.get(path) != new_values.get(path))
    return [path for path in paths if _TIME_WORDS.isdisjoint(split_words(str(path[-1])))]


def _set_field(config: Any, path: Sequence[str], value: Any) -> Any:
    config = config if isinstance(config, dict) else {}
    return config | {path[0]: _set_field(config.get(path[0]), path[1:], value)} if path else value
