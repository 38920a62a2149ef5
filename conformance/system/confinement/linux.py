"""Confinement on Linux: Landlock for files, and a seccomp supervisor for the rest."""

import ctypes
import platform
import struct
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from subprocess import Popen
from typing import Any

from dsh_conformance.system.confinement import landlock, seccomp
from dsh_conformance.system.confinement.policy import Policy
from dsh_conformance.system.confinement.supervisor import decide_call
from dsh_conformance.system.confinement.syscalls import ARCHITECTURES, CAPGET, CAPSET, PRCTL

_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522
_KEPT_CAPABILITIES = 0b100_1111_1111
"""CAP_CHOWN to CAP_SETUID, and CAP_NET_BIND_SERVICE. Root loses the rest, such as rebooting and setting the clock."""


def list_limits() -> tuple[str, ...]:
    """Return what this kernel cannot refuse. Raise OSError if it cannot confine at all."""
    if (abi := landlock.get_abi()) < landlock.MIN_ABI:
        raise OSError(
            "Landlock ABI 1 refuses ordinary renames; Linux 5.19 is needed" if abi else "Landlock is disabled"
        )
    if platform.machine() not in ARCHITECTURES:
        raise OSError(f"the system calls of {platform.machine()} are not known")
    return landlock.list_limits(abi)


def start_process(policy: Policy, command: Sequence[str], **options: Any) -> Popen[bytes]:
    """Both mechanisms apply to one thread and are inherited, so a short-lived thread replaces a launcher program."""
    machine = platform.machine()
    with ThreadPoolExecutor(1) as confined_thread:
        listener = confined_thread.submit(_restrict_thread, policy, machine).result()
        arguments = (listener, machine, partial(decide_call, policy))
        threading.Thread(target=seccomp.answer_calls, args=arguments, daemon=True).start()
        return confined_thread.submit(lambda: Popen(command, **options)).result()


def _restrict_thread(policy: Policy, machine: str) -> int:
    landlock.call_kernel(PRCTL.get_number(machine) or 0, _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    landlock.restrict_thread(policy, landlock.get_abi())
    header, sets = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    landlock.call_kernel(CAPGET.get_number(machine) or 0, header, sets)
    kept_sets = (capabilities & _KEPT_CAPABILITIES for capabilities in struct.unpack_from("3I", sets.raw))
    landlock.call_kernel(CAPSET.get_number(machine) or 0, header, struct.pack("3I12x", *kept_sets))
    return seccomp.install_filter(machine)
