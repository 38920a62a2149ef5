"""Python's end of the bridge: JSON Lines over a loopback socket that the host authenticates on with a secret."""

import itertools
import os
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from io import BufferedReader
from typing import Any

import msgspec
from msgspec import Raw, Struct

from dsh_conformance.hosts.faults import JsError
from dsh_fakes.agent import Notice

_MAX_LINE_BYTES = 256 << 20
_AUTHENTICATION_TIMEOUT_SECONDS = 60


class Frame(Struct):
    """A notice, a request from the host, or the response to a call."""

    id: int = 0
    notice: Notice | None = None
    method: str = ""
    body: Raw = Raw(b"null")
    value: Raw = Raw(b"null")
    error: JsError | None = None


class BridgeConnection:
    def __init__(self, on_notice: Callable[[Notice], None], on_request: Callable[[str, Raw], object]) -> None:
        self._on_notice = on_notice
        self._on_request = on_request
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(0.5)
        self._socket: socket.socket | None = None
        self._send_lock = threading.Lock()
        self._queued_lines: list[bytes] = []
        self._ids = itertools.count(1)
        self._pending_calls: dict[int, Future[Frame]] = {}
        self.port: int = self._server.getsockname()[1]
        self.secret = secrets.token_hex(16)
        self.guard_secret = secrets.token_hex(16)
        """Admits one request per socket from a worker or a child process, for which the host may wait synchronously."""
        self.error: Exception | None = None
        """Set if a frame could not be handled."""
        threading.Thread(target=self._accept_peers, daemon=True).start()

    def call(self, operation: str, args: dict[str, Any]) -> Future[Frame]:
        call_id = next(self._ids)
        response = self._pending_calls[call_id] = Future()
        self._send({"id": call_id, "operation": operation, "args": args})
        return response

    def close(self) -> None:
        self._server.close()

    def _send(self, message: dict[str, Any]) -> None:
        line = msgspec.json.encode(message, enc_hook=os.fspath) + b"\n"
        # JavaScript's line reader also breaks at these two characters.
        line = line.replace("\u2028".encode(), rb"\u2028").replace("\u2029".encode(), rb"\u2029")
        # The host's exit is detected through its process.
        with self._send_lock, suppress(OSError):
            if self._socket:
                self._socket.sendall(line)
            else:
                self._queued_lines.append(line)

    def _accept_peers(self) -> None:
        while self._server.fileno() >= 0:
            with suppress(OSError):
                peer, _ = self._server.accept()
                threading.Thread(target=self._serve_peer, args=(peer,), daemon=True).start()

    def _serve_peer(self, peer: socket.socket) -> None:
        with peer, peer.makefile("rb") as lines, suppress(OSError, msgspec.DecodeError):
            peer.settimeout(_AUTHENTICATION_TIMEOUT_SECONDS)
            secret = lines.readline(64).strip()
            if secret == self.guard_secret.encode():
                frame = msgspec.json.decode(_read_line(lines), type=Frame)
                peer.sendall(msgspec.json.encode(self._on_request(frame.method, frame.body)))
            elif secret == self.secret.encode() and not self._socket:
                peer.settimeout(None)
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._send_lock:
                    peer.sendall(b"".join(self._queued_lines))
                    self._socket = peer
                self._read_frames(lines)

    def _read_frames(self, lines: BufferedReader) -> None:
        try:
            while (line := _read_line(lines)).endswith(b"\n"):
                frame = msgspec.json.decode(line, type=Frame)
                if frame.notice:
                    self._on_notice(frame.notice)
                elif frame.method:
                    self._send({"id": frame.id, "value": self._on_request(frame.method, frame.body)})
                else:
                    self._pending_calls.pop(frame.id).set_result(frame)
        except Exception as error:
            self.error = error


def _read_line(lines: BufferedReader) -> bytes:
    """Return the next line, or b"" after a socket error: the host's exit is detected through its process."""
    try:
        return lines.readline(_MAX_LINE_BYTES)
    except OSError:
        return b""
