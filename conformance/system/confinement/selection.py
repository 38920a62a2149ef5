"""Which mechanism confines the hosts on this machine."""

import os
import sys
import threading
from collections.abc import Sequence
from functools import cache
from subprocess import Popen
from typing import Any

from dsh_conformance.system.confinement.policy import Policy
from dsh_conformance.system.errors import UsageError
from dsh_reports.model import Confinement
lazy from dsh_conformance.system.confinement import linux, macos
lazy from dsh_conformance.system.confinement.self_test import find_self_test_error

MODE_VARIABLE = "DSH_CONFORMANCE_CONFINEMENT"
_IN_PROCESS_LIMITS = (
    "writes, signals and child processes outside exploration",
    "reading your home",
    "anything that a native addon, or a program other than Node.js, does",
)
_lock = threading.Lock()


def get_confinement() -> Confinement:
    """The first call in a process runs the self-test."""
    mode = os.environ.get(MODE_VARIABLE) or "auto"
    if mode not in ("auto", "in-process"):
        raise UsageError(f'{MODE_VARIABLE} is "{mode}"; expected "auto" or "in-process"')
    if mode == "in-process":
        return Confinement("in-process", _IN_PROCESS_LIMITS, f"{MODE_VARIABLE} selects them")
    with _lock:
        return _select_mechanism()


def start_confined_process(policy: Policy, command: Sequence[str], **options: Any) -> Popen[bytes]:
    """Like Popen. The caller must add the in-process guards if `get_confinement` selects them."""
    if get_confinement().mechanism == "in-process":
        return Popen(command, **options)
    return (linux.start_process if sys.platform == "linux" else macos.start_process)(policy, command, **options)


@cache
def _select_mechanism() -> Confinement:
    if sys.platform not in ("linux", "darwin"):
        return Confinement("in-process", _IN_PROCESS_LIMITS, "this operating system has no supported mechanism")
    is_linux = sys.platform == "linux"
    try:
        limits = (linux.list_limits if is_linux else macos.list_limits)()
        reason = find_self_test_error(linux.start_process if is_linux else macos.start_process)
    except OSError as error:
        reason = f"{'Landlock with seccomp' if is_linux else 'sandbox-exec'} is not available: {error}"
    if reason:
        return Confinement("in-process", _IN_PROCESS_LIMITS, reason)
    return Confinement("landlock" if is_linux else "sandbox-exec", limits)
