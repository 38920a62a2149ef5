"""Restrict the file access of the calling thread, and of the processes that it starts. See landlock(7)."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_conformance.system.confinement.policy import WRITABLE_DEVICES, Policy, is_inside

MIN_ABI = 2
"""ABI 1 refuses every rename between directories, even between writable ones."""
PSEUDO_TERMINALS = Path("/dev/pts")

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _RULE_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIRECTORY, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_READ_ACCESS = _EXECUTE | _READ_FILE | _READ_DIRECTORY
_FILE_ACCESS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_ABI_2_ACCESS = _TRUNCATE - 1
_SCOPE_SIGNAL = 2
_TRUNCATE_ABI, _SCOPE_ABI = 3, 6
_LIMITS_BY_ABI = {
    _TRUNCATE_ABI: "truncating a file while opening it for reading (Linux 6.2 refuses it)",
    _SCOPE_ABI: "signals that are not sent with kill(2) (Linux 6.12 refuses them)",
}


def call_kernel(number: int, *arguments: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    """Make the system call `number`. Raise OSError if it fails."""
    values = (ctypes.c_long(value) if isinstance(value, int) else value for value in (number, *arguments))
    if (result := ctypes.CDLL(None, use_errno=True).syscall(*values)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)


def get_abi() -> int:
    """Return 0 if the kernel lacks Landlock, or has it disabled."""
    try:
        return call_kernel(_CREATE_RULESET, None, 0, _GET_VERSION)
    except OSError:
        return 0


def list_limits(abi: int) -> tuple[str, ...]:
    return tuple(limit for first_abi, limit in _LIMITS_BY_ABI.items() if abi < first_abi)


def restrict_thread(policy: Policy, abi: int) -> None:
    """The thread must have set `no_new_privs`."""
    all_access = _ABI_2_ACCESS | (_TRUNCATE if abi >= _TRUNCATE_ABI else 0)
    attributes = struct.pack("QQQ", all_access, 0, _SCOPE_SIGNAL if abi >= _SCOPE_ABI else 0)
    ruleset = call_kernel(_CREATE_RULESET, attributes, len(attributes), 0)
    try:
        # The host opens each ancestor of a saved file to flush it. The supervisor refuses listing a hidden directory.
        _add_rule(ruleset, Path("/"), _READ_DIRECTORY)
        for path in (*list_visible_paths(Path("/"), policy.hidden), *policy.readable):
            _add_rule(ruleset, path, _READ_ACCESS)
        for path in (*policy.writable, *WRITABLE_DEVICES, PSEUDO_TERMINALS):
            _add_rule(ruleset, path, all_access)
        call_kernel(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def list_visible_paths(path: Path, hidden: tuple[Path, ...]) -> Iterator[Path]:
    """Cover all of `path` except `hidden`. A rule can only allow, and it applies to a whole tree."""
    if not any(is_inside(directory, [path]) for directory in hidden):
        yield path
    elif path not in hidden:
        with suppress(OSError):
            for child in path.iterdir():
                yield from list_visible_paths(child, hidden)


def _add_rule(ruleset: int, path: Path, access: int) -> None:
    """Ignore a `path` that is missing. A rule for a symbolic link does not apply to its target."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            access &= -1 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else _FILE_ACCESS
            call_kernel(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", access, descriptor), 0)
        finally:
            os.close(descriptor)
