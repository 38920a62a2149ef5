"""The state that cases and fixtures share: for one process, and for one plugin on one host."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dsh_conformance.contract import Contract
from dsh_conformance.engine.case import CaseRegistry
from dsh_conformance.engine.job import Job, Options
from dsh_conformance.hosts.coverage import CoverageCollector
from dsh_conformance.hosts.overlay import Profile
from dsh_conformance.hosts.pool import HostPool
from dsh_conformance.hosts.releases.installs import Release, find_release
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.packages.pack import pack_plugin
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.target import Target
from dsh_conformance.system.errors import Skip
from dsh_conformance.system.temp_scope import TempScope
from dsh_reports.model import Plugin, Run

_MAX_REFUSAL_COUNT = 20


class Memo:
    """Computes each key at most once, whichever threads ask for it. An exception is a result too."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._futures: dict[Hashable, Future[Any]] = {}

    def get[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            is_new = key not in self._futures
            future: Future[T] = self._futures.setdefault(key, Future())
        if is_new:
            try:
                future.set_result(compute())
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def discard(self, key: Hashable) -> None:
        self._futures.pop(key, None)

    def clear(self) -> None:
        self._futures.clear()


class RunContext(AbstractContextManager["RunContext"]):
    """What all jobs of one process share: temporary files, hosts, tarballs and plugin-free controls."""

    def __init__(self, registry: CaseRegistry, parent_directory: Path | None = None) -> None:
        self.registry = registry
        self.temp_scope = TempScope.create_temporary(parent_directory)
        self.pool = HostPool()
        self.memo = Memo()
        self._package_scopes: dict[Target, TempScope] = {}

    def get_release(self, version: str, location: str = "") -> Release:
        return self.memo.get(("release", version, location), lambda: find_release(version, location, self.temp_scope))

    def get_package(self, target: Target, *, ignore_scripts: bool) -> Package:
        """Pack `target` once, so that every host gets the same bytes."""

        def pack_target() -> Package:
            scope = self._package_scopes[target] = self.temp_scope.create_child_scope()
            return pack_plugin(target, scope, ignore_scripts=ignore_scripts)

        return self.memo.get(target, pack_target)

    def discard_package(self, target: Target) -> None:
        self.memo.discard(target)
        if scope := self._package_scopes.pop(target, None):
            scope.close()

    def close(self) -> None:
        self.temp_scope.close()

    def __exit__(self, *_: object) -> None:
        self.close()


class JobContext:
    """One plugin, with its contract, on one host."""

    def __init__(self, shared: RunContext, job: Job, options: Options, control_profile: Profile | None = None) -> None:
        self.shared = shared
        self.job = job
        self.options = options
        self.control_profile = control_profile
        """Set on a plugin-free control: the profile of the plugin that it is compared with."""
        self.contract = Contract() if control_profile else job.load_contract()
        self.is_auxiliary = False
        """Set for an old release or another plugin, which the contract may not fit."""
        self.coverage: CoverageCollector | None = None
        """Set by the runner, for the plugin under test."""
        self.temp_scope = shared.temp_scope.create_child_scope()
        self.memo = Memo()
        self.planned: set[Hashable] = set()
        """The cases and fixtures that the scheduler will run."""
        self.run = Run(Plugin(), job.version, target=job.target.raw_text)
        """Fixtures and cases add notes, discoveries and artifacts. Only the runner adds results."""

    @property
    def is_control(self) -> bool:
        return self.control_profile is not None

    @property
    def release(self) -> Release:
        return self.shared.get_release(self.job.version, self.job.location)

    @property
    def package(self) -> Package:
        if self.is_control:
            raise Skip("the control has no plugin")
        return self.shared.get_package(self.job.target, ignore_scripts=self.options.ignore_scripts)

    def acquire_session(
        self, spec: HostSpec, isolation: Isolation = Isolation.PROCESS, *, is_setup: bool = False
    ) -> AbstractContextManager[Session]:
        isolation = Isolation.PROCESS if self.options.cold else isolation
        return self.shared.pool.acquire_session(spec, isolation, is_setup=is_setup)

    def get_control(self, profile: Profile) -> JobContext:
        """Return the same host without a plugin. All jobs share it, so each of its fixtures runs once."""
        key = ("control", self.job.version, self.job.location, profile)
        return self.shared.memo.get(key, lambda: JobContext(self.shared, self.job, Options(), profile))

    def create_auxiliary_context(self, job: Job, control_profile: Profile | None = None) -> JobContext:
        """Return a context for `job` that adds nothing to the report, and closes with this one."""
        directory = str(self.temp_scope.root / "auxiliary")
        options = replace(self.options, output_directory=directory, old_release=None, others=())
        context = JobContext(self.shared, job, options, control_profile)
        context.is_auxiliary = True
        self.temp_scope.cleanup_callbacks.append(context.close)
        return context

    def add_note(self, text: str) -> None:
        if text not in self.run.notes:
            self.run.notes.append(text)

    def record_refusal(self, description: str) -> None:
        if description not in self.run.refused and len(self.run.refused) < _MAX_REFUSAL_COUNT:
            self.run.refused.append(description)

    def record_not_exercised(self, text: str) -> None:
        """`text` names a part of the plugin, and says why it did not run."""
        if text not in self.run.not_exercised:
            self.run.not_exercised.append(text)

    def close(self) -> None:
        self.temp_scope.close()
        self.memo.clear()
