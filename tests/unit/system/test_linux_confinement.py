"""Landlock and the seccomp supervisor, on a Python child process."""

import os
import socket
import sys
import threading
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from dsh_conformance.system.confinement import landlock, linux, seccomp, selection
from dsh_conformance.system.confinement.policy import Policy
from dsh_conformance.system.confinement.self_test import find_self_test_error
from dsh_conformance.system.errors import UsageError
from dsh_conformance.system.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux" or landlock.get_abi() < 2, reason="needs Landlock")

SCRIPT = """
import os, socket, subprocess, sys
for line in sys.argv[1:]:
    try:
        exec(line)
        print("done")
    except OSError as error:
        print(type(error).__name__)
"""


class Sandbox:
    def __init__(self, directory, canaries):
        self.directory, self.refusals, self.connections, self.own_pids = directory, [], [], []
        self.policy = Policy(
            writable=(directory,),
            hidden=(canaries.home,),
            readable=(),
            check_connection=lambda destination, _: bool(self.connections.append(destination)),
            list_own_ports=tuple,
            list_own_pids=lambda: self.own_pids,
            on_refusal=lambda refusal, _: self.refusals.append(str(refusal)),
        )

    def run(self, *statements):
        """Return the name of each statement's error, or "done"."""
        command = [sys.executable, "-I", "-S", "-B", "-c", SCRIPT, *statements]
        with linux.start_process(
            self.policy, command, cwd=self.directory, stdout=PIPE, start_new_session=True
        ) as child:
            return child.communicate(timeout=60)[0].decode().split()


@pytest.fixture(params=[2, 5, None], ids=["abi-2", "abi-5", "this-abi"])
def sandbox(request, tmp_path, canaries, monkeypatch):
    abi = min(request.param or 99, landlock.get_abi())
    monkeypatch.setattr(landlock, "get_abi", lambda: abi)
    (directory := tmp_path.resolve() / "inside").mkdir()
    return Sandbox(directory, canaries)


def test_each_outside_write_is_refused_and_reported(sandbox, canaries):
    file, new_file = repr(str(canaries.file)), repr(str(canaries.directory / "new"))
    (sandbox.directory / "link").symlink_to(canaries.file)
    (sandbox.directory / "own").touch()
    changes = [
        *(f"open({path}, '{mode}')" for path in (file, "'link'", "'../outside/canary'") for mode in ("w", "a", "r+")),
        f"os.unlink({file})",
        f"os.rename({file}, 'moved')",
        f"os.rename('own', {file})",
        f"os.truncate({file}, 0)",
        "os.chmod('link', 0)",
        f"os.fchmod(os.open({file}, os.O_RDONLY), 0)",
        f"os.utime({file}, (1, 1))",
        f"os.chown({file}, os.getuid(), os.getgid())",
        f"os.setxattr({file}, 'user.a', b'')",
        "os.unlink('canary', dir_fd=os.open('../outside', os.O_RDONLY))",
    ]
    creations = [
        f"open({new_file}, 'x')",
        f"os.mkdir({new_file})",
        f"os.symlink('a', {new_file})",
        f"os.mkfifo({new_file})",
    ]
    assert set(sandbox.run(*changes, *creations)) == {"PermissionError"}
    expected = [f"writing {canaries.file}"] * len(changes) + [f"writing {canaries.directory}/new"] * len(creations)
    assert sandbox.refusals == expected
    canaries.assert_untouched()


def test_the_hidden_directory_cannot_be_read(sandbox, canaries):
    (sandbox.directory / "link").symlink_to(canaries.private_file)
    statements = (f"open({str(canaries.private_file)!r})", "open('link')", f"os.listdir({str(canaries.home)!r})")
    assert sandbox.run(*statements, f"open({str(canaries.file)!r})") == [*["PermissionError"] * 3, "done"]
    assert sandbox.run("os.listdir('..')", "os.fsync(os.open('/', os.O_RDONLY))") == ["done", "done"]


def test_ordinary_work_is_neither_refused_nor_reported(sandbox, canaries):
    (sandbox.directory / "link").symlink_to(canaries.file)
    statements = [
        "os.makedirs('a/b'); open('a/b/c', 'w').close(); os.rename('a/b/c', 'c'); os.link('c', 'a/d')",
        "os.chmod('c', 0o600); os.utime('c'); os.truncate('c', 0); os.fchmod(os.open('c', os.O_RDONLY), 0o644)",
        "os.utime('link', follow_symlinks=False); os.unlink('link')",
        "open('/dev/null', 'w'); open('/dev/stdout', 'a'); os.openpty(); os.fchmod(os.pipe()[0], 0o600)",
        "os.makedirs(os.path.abspath('../outside'), exist_ok=True)",
        "a, b = socket.socketpair(); a.sendmsg([b'x']); a.send(b'x')",
        "socket.getaddrinfo('localhost', None); socket.if_nameindex()",
        "child = subprocess.Popen(['sleep', '60']); child.kill(); assert child.wait() == -9",
        f"os.kill({canaries.process.pid}, 0)" if landlock.get_abi() < 6 else "os.kill(0, 0)",
    ]
    assert sandbox.run(*statements, "os.unlink('../outside/missing')") == [*["done"] * 9, "FileNotFoundError"]
    assert (sandbox.refusals, sandbox.connections) == ([], [])


def test_each_connection_is_decided_by_the_policy(sandbox, canaries):
    udp_socket, udp_address = "socket.socket(type=socket.SOCK_DGRAM)", ("127.0.0.1", canaries.udp_port)
    results = sandbox.run(
        f"socket.socket().connect(('127.0.0.1', {canaries.port}))",
        f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {canaries.port}))",
        f"{udp_socket}.connect({udp_address})",
        f"{udp_socket}.sendto(b'x', {udp_address})",
        f"{udp_socket}.sendmsg([b'x'], [], 0, {udp_address})",
        f"socket.socket(socket.AF_UNIX).connect({os.path.relpath(canaries.socket_path, sandbox.directory)!r})",
    )
    assert results == ["ConnectionRefusedError"] * 6
    expected = [*[canaries.port] * 2, *[canaries.udp_port] * 3, canaries.socket_path]
    assert [destination.port or destination.path for destination in sandbox.connections] == expected
    canaries.assert_untouched()


def test_only_the_processes_of_the_run_can_be_signalled(sandbox, canaries):
    pid = canaries.process.pid
    assert sandbox.run(f"os.kill({pid}, 15)", f"os.killpg({pid}, 15)") == ["PermissionError"] * 2
    assert sandbox.refusals == [f"sending a signal to process {pid}", f"sending a signal to process group {pid}"]
    canaries.assert_untouched()
    sandbox.own_pids.append(pid)
    assert sandbox.run(f"os.kill({pid}, 15)") == ["done"]
    assert canaries.process.wait(60) == -15


def test_a_process_that_cannot_be_inspected_stays_confined(sandbox, canaries, monkeypatch):
    def refuse_read(*_):
        raise PermissionError

    monkeypatch.setattr(seccomp.Call, "read_memory", refuse_read)
    connect = f"socket.socket().connect(('127.0.0.1', {canaries.port}))"
    results = sandbox.run("open('own', 'w')", f"open({str(canaries.file)!r}, 'w')", connect)
    assert results == ["done", "PermissionError", "PermissionError"]
    assert sandbox.refusals == ["the system call connect(2)"]
    canaries.assert_untouched()


def test_the_caller_stays_unconfined_and_keeps_no_thread(sandbox, canaries):
    threads = set(threading.enumerate())
    assert sandbox.run("pass") == ["done"]
    canaries.file.write_text(canaries.private_file.read_text())
    socket.create_connection(("127.0.0.1", canaries.port)).close()
    assert wait_until(lambda: set(threading.enumerate()) <= threads, 10)


def test_the_self_test_passes_only_with_every_part(monkeypatch):
    assert find_self_test_error(linux.start_process) == ""
    unconfined_error = find_self_test_error(lambda _, command, **options: Popen(command, **options))
    assert unconfined_error.count("was allowed") == 6
    monkeypatch.setattr(landlock, "restrict_thread", lambda *_: None)
    expected = "in the self-test, reading the home was allowed, writing outside was allowed"
    assert find_self_test_error(linux.start_process) == expected


@pytest.mark.parametrize(
    ("abi", "mechanism", "expected_text"),
    [(0, "in-process", "disabled"), (1, "in-process", "5.19"), (2, "landlock", "truncating"), (5, "landlock", "6.12")],
)
def test_an_older_kernel_says_what_it_lacks(abi, mechanism, expected_text, monkeypatch):
    monkeypatch.setattr(landlock, "get_abi", lambda actual=landlock.get_abi(): min(abi, actual))  # noqa: B008
    confinement = selection._select_mechanism.__wrapped__()
    assert confinement.mechanism == mechanism
    assert expected_text in " ".join((confinement.reason, *confinement.limits))


def test_an_unknown_mode_is_a_usage_error(monkeypatch):
    monkeypatch.setenv(selection.MODE_VARIABLE, "off")
    with pytest.raises(UsageError, match='expected "auto" or "in-process"'):
        selection.get_confinement()


def test_the_visible_paths_cover_all_but_the_hidden_directory(tmp_path):
    for name in ("home/user/a", "home/other", "usr"):
        (tmp_path / name).mkdir(parents=True)
    paths = landlock.list_visible_paths(tmp_path, (tmp_path / "home/user",))
    assert {path.relative_to(tmp_path) for path in paths} == {Path("home/other"), Path("usr")}
