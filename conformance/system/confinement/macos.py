"""Confinement on macOS, with a Seatbelt profile for sandbox-exec."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from subprocess import Popen
from typing import Any

from dsh_conformance.system.confinement.policy import WRITABLE_DEVICES, Policy

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_LIMITS = (
    "connections by programs other than Node.js to a loopback server that started after the host",
    f"a program that is started through {SANDBOX_EXEC} by its full path",
)
_LISTENER = re.compile(r"^(?:tcp|udp)\S*\s+\d+\s+\d+\s+\S+\.(\d+)\s+\*\.\*", re.MULTILINE)
_DEVICE_FILTERS = ('(subpath "/dev/fd")', '(regex #"^/dev/ttys[0-9]+$")', '(literal "/dev/dtracehelper")')


def list_limits() -> tuple[str, ...]:
    return _LIMITS


def start_process(policy: Policy, command: Sequence[str], *, env: Mapping[str, str], **options: Any) -> Popen[bytes]:
    sockets = subprocess.run(["/usr/sbin/netstat", "-an"], capture_output=True, text=True, errors="replace").stdout
    rules = build_rules(policy, parse_listening_ports(sockets) - set(policy.list_own_ports()))
    (shim := policy.writable[0] / "bin/sandbox-exec").parent.mkdir(exist_ok=True)
    shim.write_text(build_shim(rules), "utf-8")
    shim.chmod(0o755)
    env = {**env, "PATH": f"{shim.parent}{os.pathsep}{env.get('PATH', os.defpath)}"}
    return Popen([SANDBOX_EXEC, "-p", f"(version 1)\n(allow default)\n{rules}", *command], env=env, **options)


def parse_listening_ports(netstat_output: str) -> set[int]:
    return {int(port) for port in _LISTENER.findall(netstat_output)}


def build_rules(policy: Policy, foreign_ports: Iterable[int]) -> str:
    """The last rule that matches decides. The file rules only deny, so that they can follow another profile."""
    writable = _format_filters(policy.writable)
    write_exceptions = [*writable, *_format_filters(WRITABLE_DEVICES), *_DEVICE_FILTERS]
    # The host opens each ancestor of a saved file to flush it.
    ancestors = _format_filters(policy.writable[0].parents, "literal")
    read_exceptions = _format_exceptions([*writable, *_format_filters(policy.readable), *ancestors])
    rules = [
        f"(deny file-write* (require-all {_format_exceptions(write_exceptions)}))",
        *(f"(deny file-read-data (require-all {path} {read_exceptions}))" for path in _format_filters(policy.hidden)),
        "(deny network-outbound)",
        '(allow network-outbound (remote ip "localhost:*"))',
        *(f"(allow network-outbound (remote unix-socket {path}))" for path in writable),
        *(f'(deny network-outbound (remote ip "localhost:{port}"))' for port in sorted(foreign_ports)),
        "(deny signal)",
        "(allow signal (target self) (target children) (target pgrp) (target same-sandbox))",
        "(deny appleevent-send lsopen job-creation)",
        # A sandbox cannot be nested, and the host runs each shell command in one. See `build_shim`.
        f'(allow process-exec (literal "{SANDBOX_EXEC}") (with no-sandbox))',
    ]
    return "\n".join(rules)


def build_shim(rules: str) -> str:
    """Return a `sandbox-exec` for PATH that appends `rules` to the caller's own profile."""
    return f"""#!/bin/sh
[ "$1" = -p ] || {{ echo 'sandbox-exec: dsh-conformance supports only -p PROFILE' >&2; exit 64; }}
profile=$2
shift 2
exec {SANDBOX_EXEC} -p "$profile"{shlex.quote(f"\n{rules}")} "$@"
"""


def _format_filters(paths: Iterable[Path], kind: str = "subpath") -> list[str]:
    return [f'({kind} "{re.sub(r'["\\]', r"\\\g<0>", path.as_posix())}")' for path in paths]


def _format_exceptions(filters: Iterable[str]) -> str:
    return " ".join(f"(require-not {path_filter})" for path_filter in filters)
