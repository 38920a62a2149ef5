"""Decide the system calls that Landlock cannot, and report the writes that it refuses."""

import errno
import os
import re
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from dsh_conformance.system.confinement.landlock import PSEUDO_TERMINALS
from dsh_conformance.system.confinement.policy import Destination, Policy, Refusal, is_inside
from dsh_conformance.system.confinement.seccomp import Call
from dsh_conformance.system.confinement.syscalls import PathArgument

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_MAX_PATH_BYTES, _MAX_ADDRESS_BYTES, _MAX_MESSAGE_COUNT = 4096, 128, 1024
_MESSAGE_HEADER = struct.Struct("=QI")
_MESSAGE_BYTES = 64
_OWN_PROCESS = re.compile(r"^(/proc/(thread-)?self|/dev(?=/fd/))")
_USER_DATABASES = (Path("/run/systemd/userdb"), Path("/var/lib/sss/pipes/nss"))
"""The C library asks these sockets for the names of users and groups."""
_OPTIONAL_SERVICES = (Path("/run/nscd"), Path("/var/run/nscd"), Path("/run/systemd/journal"), Path("/dev/log"))
"""The C library tries these sockets by itself, and works without them. They are refused, but not reported."""
_UNREPORTED_WRITES = re.compile(r"^/proc/|^/dev/std(in|out|err)$|/__pycache__(/|$)")


def decide_call(policy: Policy, call: Call) -> int | None:
    """Return an errno, 0 if the call was performed here, or None to let the kernel run it."""
    try:
        if call.syscall.paths:
            return next(filter(None, (_check_path(policy, call, path) for path in call.syscall.paths)), None)
        if call.syscall.name.startswith("getdents"):
            return _check_listing(policy, call)
        if call.syscall.name == "kill":
            return _check_signal(policy, call)
        is_allowed = all(_is_address_allowed(policy, call, address) for address in _read_addresses(call))
        return None if is_allowed else errno.ECONNREFUSED
    except (OSError, OverflowError, ValueError, struct.error) as error:
        # The arguments cannot be read. Only a call that Landlock checks may still run.
        if call.syscall.paths and not call.syscall.paths[0].effect.startswith("modify"):
            return None
        if isinstance(error, PermissionError):
            # With Yama's ptrace_scope 1, only a descendant's memory can be read, and a daemon is no longer one.
            policy.on_refusal(Refusal("call", f"{call.syscall.name}(2)"), call.thread_id)
        return errno.EPERM


def _check_path(policy: Policy, call: Call, argument: PathArgument) -> int | None:
    raw_path, effect = _read_path(call, argument), argument.effect
    is_modification = effect.startswith("modify")
    # This shortcut keeps ordinary writes cheap. Landlock still refuses one that leaves through a symbolic link.
    is_ordinary = policy.is_writable(raw_path) and "/../" not in raw_path
    if not is_modification and (is_ordinary or _UNREPORTED_WRITES.search(raw_path)):
        return None
    flags = 0 if argument.flags is None else call.arguments[argument.flags]
    path = _make_absolute(call, raw_path, argument.descriptor)
    follows_link = effect == "open" or (effect == "modify" and not flags & _AT_SYMLINK_NOFOLLOW) or not raw_path
    path = _resolve_path(path) if follows_link else _resolve_path(path.parent) / path.name
    if policy.is_writable(path) or is_inside(path, [PSEUDO_TERMINALS, Path("/proc")]):
        return None
    # A call that would fail without confinement, such as mkdir of an existing directory, is no refusal.
    may_create = effect in ("create", "replace") or (effect == "open" and bool(flags & os.O_CREAT))
    if not (effect != "create" if os.path.lexists(path) else may_create and path.parent.is_dir()):
        return None
    policy.on_refusal(Refusal("write", str(path)), call.thread_id)
    return errno.EACCES if is_modification else None


def _check_listing(policy: Policy, call: Call) -> int | None:
    path = os.readlink(f"/proc/{call.thread_id}/fd/{call.get_signed_argument(0)}")  # noqa: PTH115
    if policy.is_writable(path) or policy.is_readable(path):
        return None
    policy.on_refusal(Refusal("read", path), call.thread_id)
    return errno.EACCES


def _read_path(call: Call, argument: PathArgument) -> str:
    if argument.path is None or not (address := call.arguments[argument.path]):
        return ""
    return os.fsdecode(call.read_memory(address, _MAX_PATH_BYTES).partition(b"\0")[0])


def _make_absolute(call: Call, path: str, descriptor_index: int | None = None) -> Path:
    descriptor = _AT_FDCWD if descriptor_index is None else call.get_signed_argument(descriptor_index)
    process = f"/proc/{call.thread_id}"
    return Path(process, "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}", _OWN_PROCESS.sub(process, path))


def _resolve_path(path: Path) -> Path:
    """Like `path.resolve()`, but with three system calls if the file or its directory exists."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return path.resolve() if path.is_symlink() or path == path.parent else _resolve_path(path.parent) / path.name
    try:
        # The link of a pipe or a socket is no absolute path, so the result stays in /proc.
        return Path("/proc", Path(f"/proc/self/fd/{descriptor}").readlink())
    finally:
        os.close(descriptor)


def _read_addresses(call: Call) -> Iterator[bytes]:
    """Yield each `struct sockaddr` to which the call connects or sends."""
    name, arguments = call.syscall.name, call.arguments
    if name in ("connect", "sendto"):
        ranges = [arguments[1:3] if name == "connect" else arguments[4:6]]
    else:
        message_count = min(call.get_signed_argument(2), _MAX_MESSAGE_COUNT) if name == "sendmmsg" else 1
        headers = (call.read_memory(arguments[1] + index * _MESSAGE_BYTES, 12) for index in range(message_count))
        ranges = [_MESSAGE_HEADER.unpack(header) for header in headers]
    for address, size in ranges:
        if address and (size := size & 0xFFFFFFFF):
            yield call.read_memory(address, min(size, _MAX_ADDRESS_BYTES))


def _is_address_allowed(policy: Policy, call: Call, address: bytes) -> bool:
    (family,) = struct.unpack_from("H", address)
    if family in (socket.AF_INET, socket.AF_INET6):
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        port = int.from_bytes(address[2:4])
        if port == 0:
            # getaddrinfo connects to port 0 to sort its results, and ping sends to it.
            return host in ("127.0.0.1", "::1")
        return policy.check_connection(Destination(host.removeprefix("::ffff:"), port), call.thread_id)
    if family != socket.AF_UNIX:
        return family == socket.AF_NETLINK or (family == socket.AF_UNSPEC and call.syscall.name == "connect")
    if address[2:3] == b"\0":
        return policy.check_connection(Destination(path=os.fsdecode(address[2:])), call.thread_id)
    path = _resolve_path(_make_absolute(call, os.fsdecode(address[2:].partition(b"\0")[0])))
    if not path.exists() or is_inside(path, _USER_DATABASES):
        return True
    return not is_inside(path, _OPTIONAL_SERVICES) and policy.check_connection(
        Destination(path=str(path)), call.thread_id
    )


def _check_signal(policy: Policy, call: Call) -> int | None:
    pid, session_id = call.get_signed_argument(0), os.getsid(call.thread_id)
    if pid == 0:
        return None
    if pid != -1:
        # A session can be joined only by inheritance, and a confined process starts a new one.
        targets = {target for target, target_session_id in _list_targets(pid) if target_session_id != session_id}
        if not targets:
            return None
        # A process that ends while they are listed is in neither set.
        if not (targets - set(policy.list_own_pids())) & {target for target, _ in _list_targets(pid)}:
            # Landlock would refuse a signal to a process that an earlier host in the same home started.
            try:
                os.kill(pid, call.get_signed_argument(1))
            except OSError as error:
                return error.errno
            return 0
    target = f"process {pid}" if pid > 0 else "every process" if pid == -1 else f"process group {-pid}"
    policy.on_refusal(Refusal("signal", target), call.thread_id)
    return errno.EPERM


def _list_targets(pid: int) -> Iterator[tuple[int, int]]:
    """Yield the id and the session of each live process that `kill(pid)` would signal."""
    for target in [pid] if pid > 0 else psutil.pids():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if (pid > 0 or os.getpgid(target) == -pid) and psutil.Process(target).status() != psutil.STATUS_ZOMBIE:
                yield target, os.getsid(target)
