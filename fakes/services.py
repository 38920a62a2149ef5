"""Scripted HTTP services on loopback that record their requests."""

import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import msgspec

PRE_SHARED_KEY = b"dsh-conformance fake service"
"""Authenticates a service over TLS under any host name, so that no certificate is needed. It is not a secret."""
_TLS_HANDSHAKE_BYTE = b"\x16"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Response(msgspec.Struct, frozen=True):
    """One scripted reply. `method` and `path` limit the requests that it answers."""

    method: str | None = None
    path: str | None = None
    status: int = 200
    headers: dict[str, str] = {}
    body: str = ""
    delay: float = 0
    disconnect: bool = False
    refuse: bool = False
    stall: bool = False
    stop: bool = False
    """The user presses Stop when the request arrives."""

    def matches(self, request: Received, path_prefix: str) -> bool:
        paths = (None, request.path, request.path.removeprefix(path_prefix) or "/")
        return (self.method or request.method).upper() == request.method and self.path in paths


class Received(msgspec.Struct, frozen=True):
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # names in lower case
    body: Any  # parsed where it is JSON, else text

    @classmethod
    def parse(cls, method: str, url: str, headers: Mapping[str, str], payload: bytes) -> Self:
        body: Any = payload.decode("utf-8", "replace")
        with suppress(ValueError):
            body = json.loads(body)
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        return cls(method, parts.path, query, {name.lower(): value for name, value in headers.items()}, body)


_NOT_FOUND = Response(status=404, body="The fake service has no reply for this request.")


def normalize_host(host: str) -> str:
    host = host.strip("[]").lower().removesuffix(".")
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return "localhost" if host in _LOOPBACK_NAMES else host


def get_address(url: str) -> tuple[str, int]:
    """Return the host and port to which a client of `url` connects."""
    parts = urlsplit(url)
    return normalize_host(parts.hostname or ""), parts.port or (443 if parts.scheme == "https" else 80)


class FakeService:
    """Responses that match a request are used in order, and the last of them repeats."""

    def __init__(
        self, responses: Iterable[Response] = (), url: str | None = None, registry: ServiceRegistry | None = None
    ) -> None:
        """`url` is the one that the service answers for. By default it is that of its loopback port."""
        self.registry = ServiceRegistry({"": self}) if registry is None else registry
        self._changed = threading.Condition()
        self._script_version = 0
        self._is_closed = False
        self._responses = list(responses)
        self._received: list[Received] = []
        self._server = _Server(self)
        self.port: int = self._server.server_address[1]
        self.is_redirected = url is not None
        self.url = (url or f"http://127.0.0.1:{self.port}").rstrip("/")
        self.address = get_address(self.url)
        self.path_prefix = urlsplit(self.url).path
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def requests(self) -> list[Received]:
        with self._changed:
            return list(self._received)

    def set_responses(self, responses: Iterable[Response]) -> None:
        """Replace the script. Each stalled request is disconnected."""
        with self._changed:
            self._responses = list(responses)
            self._script_version += 1
            self._changed.notify_all()

    def clear_requests(self) -> None:
        with self._changed:
            self._received.clear()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def take_refusal(self) -> bool:
        """Use the next response if it refuses the connection, and return whether it does."""
        with self._changed:
            is_refused = bool(self._responses) and self._responses[0].refuse
            if is_refused and len(self._responses) > 1:
                del self._responses[0]
            return is_refused

    def take_response(self, request: Received) -> Response:
        """Record `request`, and return its response after any Stop. The caller applies the delay."""
        with self._changed:
            self._received.append(request)
            matches = [response for response in self._responses if response.matches(request, self.path_prefix)]
            if len(matches) > 1:
                self._responses.remove(matches[0])
        response = matches[0] if matches else _NOT_FOUND
        if response.stop:
            self.registry.press_stop()
        return response

    def answer_request(self, request: Received) -> Response:
        """Record `request`, and return its response after the response's delay or stall."""
        version = self._script_version
        response = self.take_response(request)
        with self._changed:
            if response.stall:
                self._changed.wait_for(lambda: self._is_closed or self._script_version != version)
            else:
                self._changed.wait_for(lambda: self._is_closed, response.delay)
        return response


class ServiceRegistry(dict[str, FakeService]):
    """Services by name. Several may share an address, with different path prefixes."""

    press_stop: Callable[[], None] = staticmethod(lambda: None)

    def find_by_name_or_url(self, key: str) -> FakeService | None:
        return self.get(key) or next((service for service in self.values() if service.url == key.rstrip("/")), None)

    def list_at_address(self, address: tuple[str, int]) -> list[FakeService]:
        return [service for service in list(self.values()) if service.address == address]

    def find_service(self, address: tuple[str, int], path: str) -> FakeService | None:
        """Return the service at `address` with the longest prefix of `path`."""
        matches = (item for item in self.list_at_address(address) if f"{path}/".startswith(f"{item.path_prefix}/"))
        return max(matches, key=lambda service: len(service.path_prefix), default=None)


@cache
def _get_tls_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_psk_server_callback(lambda _identity: PRE_SHARED_KEY)
    context.set_alpn_protocols(["http/1.1"])
    context.num_tickets = 0
    return context


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, service: FakeService) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service = service

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Serve HTTP and HTTPS on the same port."""
        request.settimeout(_Handler.timeout)
        if request.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE_BYTE:
            super().finish_request(request, client_address)
            return
        with _get_tls_context().wrap_socket(request, server_side=True) as tls_socket:
            super().finish_request(tls_socket, client_address)

    def handle_error(self, request: object, client_address: object) -> None:
        """A plugin that disconnects or sends a malformed request must not print a traceback in the user's report."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def _handle_request(self) -> None:
        request = Received.parse(self.command, self.path, dict(self.headers), self._read_body())
        service = self.server.service.registry.find_service(self.server.service.address, request.path)
        response = service.answer_request(request) if service else _NOT_FOUND
        if response.disconnect or response.refuse or response.stall:
            return
        payload = response.body.encode("utf-8")
        self.send_response(response.status)
        for name, value in {"content-length": str(len(payload)), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _handle_request

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are recorded, not printed."""
