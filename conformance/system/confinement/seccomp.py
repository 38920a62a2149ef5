"""Suspend the system calls of a thread's processes until Python has answered them. See seccomp_unotify(2)."""

import ctypes
import errno
import os
import select
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
lazy import fcntl

from dsh_conformance.system.confinement.landlock import call_kernel
from dsh_conformance.system.confinement.syscalls import ARCHITECTURES, IO_URING_SETUP, SECCOMP, SUPERVISED, Syscall

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _JUMP_IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _UNSUPPORTED = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_FIRST_X32_NUMBER = 0x40000000
_SET_MODE_FILTER = 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION = struct.Struct("=QI4xi12x6Q")
_RESPONSE = struct.Struct("=QqiI")


class Call(NamedTuple):
    syscall: Syscall
    thread_id: int
    arguments: tuple[int, ...]

    def get_signed_argument(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def read_memory(self, address: int, size: int) -> bytes:
        """The result is shorter than `size` if the mapping ends. Raise OSError if the process cannot be read."""
        descriptor = os.open(f"/proc/{self.thread_id}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, address)
        finally:
            os.close(descriptor)


def build_filter(machine: str) -> bytes:
    """Return the BPF program. Each instruction is its code, the jumps if true and if false, and its operand."""
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_JUMP_IF_EQUAL, 0, 3, ARCHITECTURES[machine]),
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_JUMP_IF_AT_LEAST, 1, 0, _FIRST_X32_NUMBER),
        (_JUMP_IF_EQUAL, 0, 1, IO_URING_SETUP.get_number(machine)),
        (_RETURN, 0, 0, _UNSUPPORTED),
    ]
    for number, syscall in _index_syscalls(machine).items():
        block = [(_RETURN, 0, 0, _NOTIFY)]
        if syscall.condition:
            index, mask = syscall.condition
            test = [(_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * index), (_JUMP_IF_ANY_BIT, 0, 1, mask)]
            block = [*test, *block, (_RETURN, 0, 0, _ALLOW)]
        program += [(_JUMP_IF_EQUAL, 0, len(block), number), *block]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, (_RETURN, 0, 0, _ALLOW)])


def install_filter(machine: str) -> int:
    """Filter the calling thread, which must have set `no_new_privs`. Return the descriptor for `answer_calls`."""
    program = build_filter(machine)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    flags = _SPEC_ALLOW | _NEW_LISTENER | _WAIT_KILLABLE_RECV
    return call_kernel(SECCOMP.get_number(machine) or 0, _SET_MODE_FILTER, flags, header)


def answer_calls(listener: int, machine: str, decide: Callable[[Call], int | None]) -> None:
    """Run until no filtered process is left. `decide` returns an errno, 0 for success, or None to run the call."""
    syscalls, poller = _index_syscalls(machine), select.poll()
    poller.register(listener, select.POLLIN)
    with suppress(OSError):  # Linux 6.6 added this optimization.
        fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)
    try:
        while poller.poll()[0][1] & select.POLLIN:
            # The caller may be interrupted or killed at any time.
            with suppress(FileNotFoundError, InterruptedError):
                notification = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
                call_id, thread_id, number, *arguments = _NOTIFICATION.unpack(notification)
                error = decide(Call(syscalls[number], thread_id, tuple(arguments)))
                fcntl.ioctl(listener, _SEND, _RESPONSE.pack(call_id, 0, -(error or 0), _CONTINUE * (error is None)))
    finally:
        os.close(listener)


def _index_syscalls(machine: str) -> dict[int, Syscall]:
    return {number: syscall for syscall in SUPERVISED if (number := syscall.get_number(machine)) is not None}
