"""The confinement of one host process, and the record of what it refused."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from msgspec import Struct

from dsh_conformance.hosts.access_paths import (
    WRITABLE_VARIABLE,
    list_hidden_paths,
    list_readable_paths,
    list_writable_paths,
)
from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.network import ConnectionAttempt, is_connection_allowed, list_bound_addresses
from dsh_conformance.system.confinement.policy import WRITABLE_DEVICES, Destination, Policy, Refusal
from dsh_conformance.system.confinement.selection import get_confinement, start_confined_process
from dsh_conformance.system.errors import InfrastructureError
from dsh_fakes.agent import Notice

REFUSAL_FIX = (
    "Keep files under DSH_HOME or os.tmpdir(), and signal only your own processes. "
    f"To let the plugin write in another directory, name it in {WRITABLE_VARIABLE}."
)
_DNS_PORT = 53
_GUARD_VARIABLE = "CONFORMANCE_GUARD"
"""bridge/inheritance.js gives it to every child process, with the stack that started the child."""
_PERMISSION_ERROR = re.compile(
    r"\b(?:EACCES: permission denied|EPERM: operation not permitted), \w+ '([^'\n\0]+)'( \(blocked by dsh-conformance)?"
)
"""The message of a Node.js system error, and the suffix that bridge/action-guard.js adds."""


class RefusedAction(Struct, frozen=True):
    """What bridge/action-guard.js reports."""

    refusal: Refusal
    stack: str = ""


class HostConfinement:
    def __init__(
        self,
        home: HomeDirectory,
        cwd: Path,
        env: Mapping[str, str],
        bridge_port: int,
        on_notice: Callable[[Notice], None],
    ) -> None:
        self.is_in_process = get_confinement().mechanism == "in-process"
        self.refused_actions: dict[Refusal, str] = {}
        """Each with the stack of its first attempt, which is empty for a native module."""
        self._home = home
        self._bridge_port = bridge_port
        self._on_notice = on_notice
        hidden = () if self.is_in_process else list_hidden_paths()
        self.policy = Policy(
            writable=(*list_writable_paths(home), cwd.resolve()),
            hidden=hidden,
            readable=list_readable_paths(home, env.get("PATH", ""), hidden) if hidden else (),
            check_connection=self._check_connection,
            list_own_ports=self._list_own_ports,
            list_own_pids=lambda: (process.pid for process in home.temp_scope.list_processes()),
            on_refusal=lambda refusal, pid: self.record_refusal(refusal, _get_spawn_stack(pid)),
        )
        self.spawn = partial(start_confined_process, self.policy)

    @property
    def guard_settings(self) -> dict[str, object]:
        """For bridge/action-guard.js."""
        writable = [str(path) for path in (*self.policy.writable, *WRITABLE_DEVICES)]
        return {"writable": writable, "guardsWrites": not self.is_in_process}

    def record_refusal(self, refusal: Refusal, stack: str) -> None:
        self.refused_actions.setdefault(refusal, stack)
        self._home.on_refusal(self._home.normalize_paths(str(refusal)))
        self._on_notice(Notice("refusal", str(refusal), stack))

    def record_refusals_in_error(self, error_text: str, stack: str) -> None:
        """Some refusals are known only from their error: a read, or a write that ended its worker thread."""
        for path, guard_suffix in _PERMISSION_ERROR.findall(error_text):
            is_new = Refusal("write", path) not in self.refused_actions
            if is_new and (guard_suffix or not self.policy.is_readable(os.path.realpath(path))):
                self.record_refusal(Refusal("write" if guard_suffix else "read", path), stack)

    def find_cause(self, error_text: str) -> Refusal | None:
        """Return the refused action whose path, program or process `error_text` names."""
        self.record_refusals_in_error(error_text, error_text)
        for refusal in list(self.refused_actions):
            pattern = rf"spawn {re.escape(refusal.target)} ENOENT" if refusal.action == "spawn" else None
            if re.search(pattern or rf"(?<![\w.-]){re.escape(refusal.target)}(?![\w/\\.-])", error_text):
                return refusal
        return None

    def _check_connection(self, destination: Destination, pid: int) -> bool:
        attempt = ConnectionAttempt(destination.host, destination.port, destination.path)
        open_ports = self._home.open_ports | {self._bridge_port}
        if is_connection_allowed(attempt, self._home.temp_scope, open_ports):
            return True
        stack = _get_spawn_stack(pid)
        # The C library may ask a name server even about localhost. guard.js reports the host's other look-ups by name.
        if attempt.port != _DNS_PORT or self._home.find_plugin_location(stack):
            self._on_notice(Notice("connection", str(attempt), stack))
        return False

    def _list_own_ports(self) -> Iterable[int]:
        bound_ports = (port for _, port in list_bound_addresses(self._home.temp_scope, "inet"))
        return {self._bridge_port, *self._home.open_ports, *bound_ports}


class RefusalError(InfrastructureError):
    """A check failed after confinement had refused an action, so the plugin may not be at fault."""

    def __init__(self, refusal: object, symptom: str) -> None:
        super().__init__(f"confinement refused {refusal}, which may have caused this: {symptom}\n{REFUSAL_FIX}")


def _get_spawn_stack(pid: int) -> str:
    with suppress(psutil.Error, OSError, KeyError, ValueError, TypeError):
        return str(json.loads(psutil.Process(pid).environ()[_GUARD_VARIABLE])["stack"])
    return ""
