"""Request every endpoint, and keep varying the requests that reach code which has not run yet."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from dsh_conformance.contract.serialization import render_step
from dsh_conformance.contract.steps import Action
from dsh_conformance.explore.budget import Deadline
from dsh_conformance.explore.endpoints import PLACEHOLDER, Endpoint
from dsh_conformance.explore.request_values import RequestGenerator, RequestValues
from dsh_conformance.explore.route_client import Exchange, RouteClient, build_request_step, get_throw_level

MAX_REQUEST_COUNT = 700
"""After it, only endpoints that have had no request get one."""
_ROUND_COUNT = 5
_MAX_MISSES_PER_ROUND = 2
_MAX_MISSES_FOR_SETTINGS = 8
"""A switch may gain nothing until the feature that it turns on is used."""
_MAX_REQUESTS_PER_ROUND = 40
_MAX_TIMEOUT_COUNT = 2
_MIN_GAIN_OF_ERROR = 2
"""A rejected request that gains less has only reached another validation error."""


@dataclass
class _Progress:
    sent_steps: set[str] = field(default_factory=set)
    base: RequestValues | None = None
    """The request whose variants are tried."""
    first_request: tuple[RequestValues, Action] | None = None
    last_success: Exchange | None = None
    response_texts: set[str] = field(default_factory=set)
    timeout_count: int = 0
    is_retired: bool = False


class RouteSearch:
    def __init__(
        self, client: RouteClient, generator: RequestGenerator, list_endpoints: Callable[[], Sequence[Endpoint]]
    ) -> None:
        """`list_endpoints` is called before each round, because a request may make the plugin add routes."""
        self._client, self._generator, self._list_endpoints = client, generator, list_endpoints
        self._progress: defaultdict[Endpoint, _Progress] = defaultdict(_Progress)
        self._deadline = Deadline()
        self._endpoints: Sequence[Endpoint] = ()
        self._not_found_texts: set[str] = set()

    def run(self) -> None:
        """Leave out the endpoints that may end the host."""
        # Settings turn on the features behind other routes.
        for endpoint in sorted(self._list_endpoints(), key=_get_priority):
            if endpoint.is_settings and not (endpoint.is_destructive or endpoint.may_end_host):
                self._explore_endpoint(endpoint, _MAX_REQUESTS_PER_ROUND)
        for round_index in range(_ROUND_COUNT):
            self._endpoints = self._list_endpoints()
            request_count = self._client.request_count
            endpoints = [endpoint for endpoint in self._endpoints if not endpoint.may_end_host]
            for endpoint in sorted(endpoints, key=_get_priority):
                if round_index or (endpoint.is_settings and not self._progress[endpoint].sent_steps):
                    self._explore_endpoint(endpoint, _MAX_REQUESTS_PER_ROUND)
                # What the first round stores is read before anything deletes it.
                elif not endpoint.is_destructive:
                    self._explore_endpoint(endpoint, 1)
            if round_index and self._client.request_count == request_count:
                break
            if round_index == 1:
                self._repeat_first_writes()
            self.repeat_reads()

    def repeat_reads(self) -> None:
        """Read the state that the other requests have left."""
        for exchange in self.list_successful_reads():
            if not self._progress[exchange.endpoint].is_retired and self._has_time:
                self._send_request(exchange.endpoint, RequestValues(), exchange.step)

    def _repeat_first_writes(self) -> None:
        """The first request is the most plausible one, and may have been sent in a state that disabled its feature."""
        for endpoint in self._endpoints:
            progress = self._progress[endpoint]
            is_action = not (endpoint.is_read or endpoint.is_settings or endpoint.is_destructive)
            if is_action and progress.first_request and not progress.is_retired and self._has_time:
                self._send_request(endpoint, *progress.first_request)

    def request_exits(self) -> None:
        """Request once each endpoint that may end the host."""
        for endpoint in self._endpoints:
            if endpoint.may_end_host and (endpoint.is_method_known or endpoint.method == "POST") and self._has_time:
                values = next(self._generator.list_requests(endpoint))
                self._send_request(endpoint, values, build_request_step(endpoint, values))

    def list_successful_reads(self) -> list[Exchange]:
        reads = (progress.last_success for endpoint, progress in self._progress.items() if endpoint.is_read)
        return list(filter(None, reads))

    def list_answering_endpoints(self) -> list[Endpoint]:
        return [endpoint for endpoint, progress in self._progress.items() if progress.last_success]

    def list_untried_endpoints(self) -> list[Endpoint]:
        untried = (endpoint for endpoint in self._endpoints if not self._progress[endpoint].sent_steps)
        return [endpoint for endpoint in untried if endpoint.is_method_known and endpoint.origin != "guess"]

    @property
    def _has_time(self) -> bool:
        return not (self._deadline.has_passed or self._client.explorer.is_exhausted)

    def _explore_endpoint(self, endpoint: Endpoint, max_request_count: int) -> None:
        progress = self._progress[endpoint]
        is_settings_writer = endpoint.is_settings and not endpoint.is_read
        allowed_misses = _MAX_MISSES_FOR_SETTINGS if is_settings_writer else _MAX_MISSES_PER_ROUND
        requests = self._generator.list_requests(endpoint, progress.base)
        while max_request_count and allowed_misses and not progress.is_retired and self._has_time:
            is_first, had_success = not progress.sent_steps, bool(progress.last_success)
            if not (is_first or self._client.request_count < MAX_REQUEST_COUNT) or not (values := next(requests, None)):
                return
            if render_step(step := build_request_step(endpoint, values)) in progress.sent_steps:
                continue
            exchange, has_gained = self._send_request(endpoint, values, step)
            max_request_count, allowed_misses = max_request_count - 1, allowed_misses - (not has_gained)
            if exchange.response.status in (404, 405) and not has_gained:
                # A path that the source names may belong to a feature that a later request turns on.
                has_parameters = bool(PLACEHOLDER.search(endpoint.path))
                is_doubtful = not endpoint.is_method_known or (endpoint.origin == "guess" and not has_parameters)
                progress.is_retired |= is_first and is_doubtful
                if not has_parameters:
                    return
            # A request that passes more of the handler's validation is a better start for the variants.
            if (exchange.is_success or has_gained) and not (is_first or had_success or values.is_derived):
                progress.base = values
                requests = self._generator.list_requests(endpoint, values)

    def _send_request(self, endpoint: Endpoint, values: RequestValues, step: Action) -> tuple[Exchange, bool]:
        """Also return whether the request reached new code."""
        client, progress = self._client, self._progress[endpoint]
        history_length = len(client.explorer.history)
        exchange = client.send(endpoint, step, partial(get_throw_level, endpoint, values))
        response, last_success = exchange.response, progress.last_success
        progress.sent_steps.add(render_step(step))
        progress.first_request = progress.first_request or (values, step)
        progress.timeout_count += response.is_open
        if exchange.is_success:
            self._generator.add_response(endpoint, exchange.data)
            # The response with the most content is the best one to repeat.
            if not last_success or len(response.text) >= len(last_success.response.text):
                progress.last_success = exchange
        else:
            self._generator.add_rejection(endpoint, response.text)
        # Collecting coverage takes longer than most requests, and a repeated error or read has run no new code.
        texts = self._not_found_texts if response.status in (404, 405) else progress.response_texts
        text = response.text.replace(endpoint.path, "")
        is_repeated = text in texts and (endpoint.is_read or not exchange.is_success)
        texts.add(text)
        gain = 0 if is_repeated else client.explorer.session.home.hosts[-1].take_coverage_gain()
        has_gained = gain >= (1 if exchange.is_success else _MIN_GAIN_OF_ERROR)
        progress.is_retired |= response.is_open and (progress.timeout_count >= _MAX_TIMEOUT_COUNT or not has_gained)
        if not response.status and not response.is_open:
            progress.is_retired = True  # It ended the host, or closed the connection.
        # Replays and later cases get only the requests that may have changed the state in a new way.
        is_new_write = (
            exchange.is_success and not endpoint.is_read and (has_gained or endpoint.is_settings or not last_success)
        )
        if (
            not is_new_write
            and len(client.explorer.history) == history_length + 1
            and (last_success or not exchange.is_success)
        ):
            del client.explorer.history[history_length:]
        return exchange, has_gained


def _get_priority(endpoint: Endpoint) -> tuple[bool, ...]:
    """Reads supply the values for writes."""
    return not endpoint.is_read, endpoint.is_destructive
