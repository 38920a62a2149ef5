"""What a confined process may do, whichever mechanism enforces it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

WRITABLE_DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx"))
_PHRASES = {
    "write": "writing",
    "read": "reading",
    "signal": "sending a signal to",
    "spawn": "starting the program",
    "call": "the system call",
}


class Refusal(Struct, frozen=True):
    action: Literal["write", "read", "signal", "spawn", "call"]
    target: str
    """A path, a program, "process PID", or the name of a system call whose arguments could not be read."""

    def __str__(self) -> str:
        return f"{_PHRASES[self.action]} {self.target}"


class Destination(Struct, frozen=True):
    """An address and a port, or the path of a Unix socket."""

    host: str = ""
    port: int = 0
    path: str = ""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """All paths are resolved. A callback's `int` is the id of the process that made the attempt."""

    writable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    """Nothing in these directories can be read, unless it is in `readable` or `writable`."""
    readable: tuple[Path, ...]
    check_connection: Callable[[Destination, int], bool]
    """Returns whether the connection is allowed, and reports it if not."""
    list_own_ports: Callable[[], Iterable[int]]
    """The loopback ports that can be reached now, for a mechanism whose rules are fixed at the start."""
    list_own_pids: Callable[[], Iterable[int]]
    """The processes that can be signalled."""
    on_refusal: Callable[[Refusal, int], None]

    @cached_property
    def _writable_prefixes(self) -> tuple[str, ...]:
        return _format_prefixes((*self.writable, *WRITABLE_DEVICES))

    def is_writable(self, path: str | Path) -> bool:
        return f"{path}{os.sep}".startswith(self._writable_prefixes)

    def is_readable(self, path: str | Path) -> bool:
        return not is_inside(path, self.hidden) or is_inside(path, (*self.readable, *self.writable))


def is_inside(path: str | Path, directories: Iterable[Path]) -> bool:
    """Whether the normalized `path` is one of `directories` or is below one. It is faster than `is_relative_to`."""
    return f"{path}{os.sep}".startswith(_format_prefixes(directories))


def _format_prefixes(directories: Iterable[Path]) -> tuple[str, ...]:
    return tuple(f"{directory}".rstrip(os.sep) + os.sep for directory in directories)
