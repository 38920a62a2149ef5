"""A temporary directory and every process started in it. Closing the scope removes both."""

import itertools
import math
import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

import psutil

from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.platforms import remove_tree
from dsh_conformance.system.process import Process, Spawn

SCOPE_VARIABLE = "CONFORMANCE_TEMP_SCOPE"
"""Inherited by every descendant, so that a detached process can still be attributed to its scope."""
_MIN_FREE_BYTES = 16 << 20
_CLOCK_RESOLUTION_SECONDS = 0.02


def _list_processes() -> list[psutil.Process]:
    """Every process on the machine. Two `psutil.Process` objects are equal if PID and creation time are."""
    processes = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            processes.append(psutil.Process(pid))
    return processes


class TempScope:
    def __init__(self, root: Path, parent: TempScope | None = None) -> None:
        self.root = root
        self.cleanup_callbacks: list[Callable[[], object]] = []
        """Called once, when the scope closes."""
        self._parent = parent
        self._child_numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._is_closed = False
        self._children: list[TempScope] = []
        self._started_processes: list[psutil.Process] = []
        self._preexisting_processes = set(_list_processes())

    @classmethod
    def create_temporary(cls, parent: Path | None = None) -> TempScope:
        return cls(Path(tempfile.mkdtemp(prefix="dshc-", dir=parent)).resolve())

    def create_child_scope(self) -> TempScope:
        """Return a nested scope, which can be closed before this one."""
        with self._lock:
            self._require_open()
            child = TempScope(self.root / str(next(self._child_numbers)), self)
            child.root.mkdir()
            self._children.append(child)
            return child

    def start_process(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], spawn: Spawn = Popen) -> Process:
        with self._lock:
            self._require_open()
            process = Process(command, cwd, {**env, SCOPE_VARIABLE: str(self.root)}, spawn)
            self._started_processes.append(process.handle)
            return process

    def run_process(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], timeout_seconds: float) -> Process:
        process = self.start_process(command, cwd, env)
        process.close_input()
        if not process.wait(timeout_seconds):
            process.kill()
            summary = " ".join([Path(command[0]).name, *command[1:]])
            raise InfrastructureError(f"`{summary}` timed out after {timeout_seconds:g} s\n{process.output[-1000:]}")
        return process

    def is_disk_full(self) -> bool:
        return shutil.disk_usage(self.root).free < _MIN_FREE_BYTES

    def adopt_process(self, pid: int, alive_time: float = math.inf) -> None:
        """Register a descendant process that had `pid` at the Unix time `alive_time`."""
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            # A process created after `alive_time` has reused the PID.
            if process.create_time() <= alive_time + _CLOCK_RESOLUTION_SECONDS:
                self._started_processes.append(process)

    def list_processes(self) -> list[psutil.Process]:
        """Every live process that was started here, directly or not."""
        children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        creation_times: dict[psutil.Process, float] = {}
        candidates = [*scope._started_processes for scope in self._list_scopes()]
        for process in _list_processes():
            if process.pid == os.getpid() or (process in self._preexisting_processes and process not in candidates):
                continue
            with suppress(psutil.Error, OSError):
                creation_times[process] = process.create_time()
                children[process.ppid()].append(process)
                if Path(process.environ().get(SCOPE_VARIABLE, "")).is_relative_to(self.root):
                    candidates.append(process)
        alive = []
        for process in candidates:
            with suppress(psutil.Error):
                if process not in alive and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
                    # Windows keeps a dead parent's PID in ppid(). A process older than its parent is not its child.
                    parent_time = creation_times.get(process, math.inf)
                    candidates += [child for child in children[process.pid] if creation_times[child] >= parent_time]
        return alive

    def kill_processes(self) -> None:
        # A process may start another just before it is killed.
        for _ in range(200):
            if not (alive := self.list_processes()):
                return
            for process in alive:
                with suppress(psutil.Error):
                    process.kill()
            threading.Event().wait(0.01)

    def close(self) -> None:
        for scope in self._list_scopes():
            with scope._lock:
                scope._is_closed = True
        self.kill_processes()
        for scope in self._list_scopes():
            with suppress(IndexError):
                while True:
                    scope.cleanup_callbacks.pop()()
        remove_tree(self.root)
        if parent := self._parent:
            with parent._lock, suppress(ValueError):
                parent._children.remove(self)

    def _list_scopes(self) -> list[TempScope]:
        return [self, *(descendant for child in list(self._children) for descendant in child._list_scopes())]

    def _require_open(self) -> None:
        if self._is_closed:
            raise InfrastructureError("the run has ended")
