"""Which connections a host may make: only to what this run itself opened."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil
from msgspec import Struct

from dsh_conformance.system.temp_scope import TempScope

_PIPE_PREFIX = re.compile(r"[\\/]{2}[.?][\\/]pipe[\\/]", re.IGNORECASE)


class ConnectionAttempt(Struct):
    host: str = ""
    port: int = 0
    path: str = ""
    stack: str = ""
    protocol: Literal["tcp", "tls", "udp", "dns"] = "tcp"

    def __str__(self) -> str:
        return self.path or f"{self.host}:{self.port}"


def is_connection_allowed(attempt: ConnectionAttempt, temp_scope: TempScope, open_ports: set[int]) -> bool:
    if attempt.path:
        return _is_own_socket_path(attempt.path, temp_scope)
    if not _is_loopback(attempt.host):
        return False
    return attempt.port in open_ports or attempt.port in (port for _, port in list_bound_addresses(temp_scope, "inet"))


def _is_own_socket_path(path: str, temp_scope: TempScope) -> bool:
    """Whether a Unix socket or named pipe is in the temporary directory, or a process of this run listens on it."""
    if _normalize_pipe_name(path) in _read_listener_records(temp_scope):
        return True
    if _PIPE_PREFIX.match(path):
        # Resolving the path of a named pipe would connect to it.
        return False
    with suppress(OSError, ValueError):
        if Path(path).resolve().is_relative_to(temp_scope.root):
            return True
    # psutil writes the NUL bytes of an abstract socket's name as "@".
    return path.replace("\0", "@") in list_bound_addresses(temp_scope, "all")


def _normalize_pipe_name(path: str) -> str:
    """Windows accepts several prefixes for a named pipe, and ignores letter case. Other paths are unchanged."""
    prefix = _PIPE_PREFIX.match(path)
    return "//./pipe/" + path[prefix.end() :].replace("\\", "/").lower() if prefix else path


def _read_listener_records(temp_scope: TempScope) -> set[str]:
    """The paths that bridge/listeners.js has recorded for live processes. psutil cannot list named pipes."""
    live_pids = {str(process.pid) for process in temp_scope.list_processes()}
    paths = set()
    for record in temp_scope.root.glob("*/listener-*"):
        with suppress(OSError, ValueError):
            if record.name.split("-")[1] in live_pids:
                paths.add(_normalize_pipe_name(record.read_text("utf-8")))
    return paths


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback or address.is_unspecified


def list_bound_addresses(temp_scope: TempScope, kind: str) -> list[Any]:
    """Return each (ip, port) or socket path on which a process of `temp_scope` listens."""
    addresses = []
    for process in temp_scope.list_processes():
        with suppress(psutil.Error, OSError):
            addresses += [socket.laddr for socket in process.net_connections(kind) if socket.laddr and not socket.raddr]
    return addresses
