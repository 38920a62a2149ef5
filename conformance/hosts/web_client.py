"""HTTP requests to a host's web server."""

import json
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlsplit
from weakref import WeakKeyDictionary

from msgspec import UNSET

from dsh_conformance.hosts.host import STEP_TIMEOUT_SECONDS, Host

_MAX_RESPONSE_BYTES = 8 << 20
_EVENT_STREAM_PAUSE_SECONDS = 0.2
_EVENT_STREAM_TIMEOUT_SECONDS = 1
_login_headers: WeakKeyDictionary[Host, dict[str, str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class WebResponse:
    status: int
    """0 if there was no response."""
    text: str
    content_type: str = ""
    is_open: bool = False
    """Whether the handler had not finished: it streams, long-polls or never responds."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


def send_web_request(
    host: Host,
    method: str,
    target: str,
    body: Any = UNSET,
    *,
    headers: Mapping[str, str] = frozendict(),
    is_logged_in: bool = True,
    timeout_seconds: float = STEP_TIMEOUT_SECONDS,
) -> WebResponse:
    """Redirects are not followed. A streamed body is read until `timeout_seconds`, an event stream until it pauses."""
    address = urlsplit(host.get_web_url()).netloc
    # Any local program can send the origin that the host's own page sends.
    all_headers, content = {"origin": f"http://{address}"}, None
    if body is not UNSET:
        all_headers["content-type"] = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        content = (body if isinstance(body, str) else json.dumps(body)).encode("utf-8", "replace")
    with closing(HTTPConnection(address, timeout=timeout_seconds)) as connection:
        try:
            all_headers |= _get_login_headers(host) if is_logged_in else {}
            all_headers |= {name.lower(): value for name, value in headers.items()}
            connection.request(method, quote(target, safe="/?&=%+:@,;"), content, all_headers)
            return _read_response(connection, timeout_seconds)
        except (OSError, HTTPException, ValueError) as error:
            return WebResponse(0, f"no response: {error}", is_open=isinstance(error, TimeoutError))


def _read_response(connection: HTTPConnection, timeout_seconds: float) -> WebResponse:
    socket, response = connection.sock, connection.getresponse()
    content_type, body, is_open = response.getheader("content-type", ""), bytearray(), True
    if "event-stream" in content_type:
        socket.settimeout(_EVENT_STREAM_PAUSE_SECONDS)
        timeout_seconds = min(timeout_seconds, _EVENT_STREAM_TIMEOUT_SECONDS)
    deadline = time.monotonic() + timeout_seconds
    with suppress(OSError, HTTPException):
        while is_open and len(body) < _MAX_RESPONSE_BYTES and time.monotonic() < deadline:
            body += (chunk := response.read1(1 << 16))
            is_open = bool(chunk)
    return WebResponse(response.status, body.decode("utf-8", "replace"), content_type, is_open)


def _get_login_headers(host: Host) -> dict[str, str]:
    """Log in with the web UI's token, and return the headers that the user's browser then sends."""
    if host not in _login_headers:
        login = urlsplit(host.get_web_url())
        with closing(HTTPConnection(login.netloc, timeout=STEP_TIMEOUT_SECONDS)) as connection:
            connection.request("GET", f"/?{login.query}")
            _login_headers[host] = {"cookie": connection.getresponse().getheader("set-cookie", "").partition(";")[0]}
    return _login_headers[host]
