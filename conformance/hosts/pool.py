"""The pool of sessions. Nothing else reuses a host process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.system.errors import Blocked, Skip


class HostPool:
    def __init__(self, create_session: Callable[[HostSpec, Isolation], Session] = Session) -> None:
        self._create_session = create_session
        self._lock = threading.Lock()
        self._idle: list[Session] = []
        self._retired: list[Session] = []

    @contextmanager
    def acquire_session(self, spec: HostSpec, isolation: Isolation, *, is_setup: bool = False) -> Iterator[Session]:
        """Yield a session. Its host starts on first use. A use with `is_setup` does not make it count as reused."""
        session = self._take_idle(spec, isolation) or self._create_session(spec, isolation)
        try:
            yield session
        except Skip, Blocked:
            raise
        except BaseException:
            session.mark_dirty()
            raise
        finally:
            session.is_reused = session.is_reused or not is_setup
            self._release(session)

    def take_sessions(self, spec: HostSpec) -> list[Session]:
        """Remove and return the sessions of `spec` that are not in use, the discarded ones first."""
        return self._remove(lambda session: session.spec == spec)

    def close_idle_sessions(self, spec: HostSpec) -> None:
        """Free the memory of hosts that no case will ask for again."""
        if not spec.keeps_home:
            self.close_sessions(spec)

    def close_sessions(self, spec: HostSpec) -> None:
        for session in self.take_sessions(spec):
            session.close()

    def _take_idle(self, spec: HostSpec, isolation: Isolation) -> Session | None:
        with self._lock:
            session = next((idle for idle in self._idle if (idle.spec, idle.isolation) == (spec, isolation)), None)
            if session is None:
                return None
            self._idle.remove(session)
        if not session.is_reusable:
            self._release(session)
            return None
        session.begin_reuse()
        return session

    def _release(self, session: Session) -> None:
        is_reusable = session.is_reusable and session.isolation is not Isolation.PROCESS
        if not is_reusable and not (session.spec.keeps_home and session.has_started):
            session.close()
            return
        if not is_reusable:
            session.retire()
        with self._lock:
            (self._idle if is_reusable else self._retired).append(session)
        session.spec.temp_scope.cleanup_callbacks.append(lambda: self._remove(lambda other: other is session))

    def _remove(self, predicate: Callable[[Session], bool]) -> list[Session]:
        with self._lock:
            removed = [session for session in (*self._retired, *self._idle) if predicate(session)]
            self._retired = [session for session in self._retired if session not in removed]
            self._idle = [session for session in self._idle if session not in removed]
        return removed
