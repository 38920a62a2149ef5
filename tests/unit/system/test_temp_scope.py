"""Which processes and local sockets belong to a run, where PIDs are reused and pipes have no file."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from dsh_conformance.hosts.network import ConnectionAttempt, is_connection_allowed
from dsh_conformance.system.temp_scope import TempScope

READ_STDIN = [sys.executable, "-c", "import sys; sys.stdin.read()"]


@pytest.fixture
def scope(tmp_path):
    scope = TempScope.create_temporary(tmp_path)
    yield scope
    scope.close()


@pytest.fixture
def unrelated_process(scope):
    """Started after `scope` was created, and not by it."""
    with subprocess.Popen(READ_STDIN, stdin=subprocess.PIPE) as process:
        yield process


def test_a_process_older_than_its_reported_parent_is_not_killed(scope, unrelated_process, monkeypatch):
    time.sleep(0.05)
    scope_process = scope.start_process(READ_STDIN, scope.root, os.environ)
    get_ppid = psutil.Process.ppid
    monkeypatch.setattr(
        psutil.Process,
        "ppid",
        lambda self: scope_process.popen.pid if self.pid == unrelated_process.pid else get_ppid(self),
    )
    scope.kill_processes()
    assert scope_process.wait(10)
    assert unrelated_process.poll() is None
    scope_process.close_input()


def test_a_reused_pid_is_not_adopted(scope, unrelated_process):
    process = psutil.Process(unrelated_process.pid)
    scope.adopt_process(process.pid, alive_time=process.create_time() - 1)
    assert process not in scope.list_processes()
    scope.adopt_process(process.pid, alive_time=time.time())
    assert process in scope.list_processes()


def test_a_descendant_that_reuses_the_pid_of_an_older_process_is_found(tmp_path, monkeypatch):
    root = tmp_path.resolve()
    with subprocess.Popen(
        READ_STDIN, stdin=subprocess.PIPE, env=os.environ | {"CONFORMANCE_TEMP_SCOPE": str(root)}
    ) as descendant:
        with monkeypatch.context() as patch:
            patch.setattr(psutil.Process, "_get_ident", lambda self: (self.pid, 1.0))
            scope = TempScope(root)
        assert descendant.pid in [process.pid for process in scope.list_processes()]


def test_a_named_pipe_is_allowed_while_its_listener_lives(scope):
    host_scope = scope.create_child_scope()
    listener = host_scope.start_process(READ_STDIN, scope.root, os.environ)
    (host_scope.root / f"listener-{listener.popen.pid}-0-1").write_text(r"\\.\pipe\Tiny", "utf-8")
    paths = [r"\\.\pipe\Tiny", r"\\?\pipe\tiny", "//./pipe/tiny", r"\\.\pipe\other", "\0other"]
    assert [path for path in paths if is_connection_allowed(ConnectionAttempt(path=path), scope, set())] == paths[:3]
    listener.kill()
    assert not is_connection_allowed(ConnectionAttempt(path=paths[0]), scope, set())
