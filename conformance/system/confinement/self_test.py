"""Prove that a mechanism confines: against canary files, a loopback server and this process."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from dsh_conformance.system.confinement.policy import Policy

_PROBE = Path(__file__).resolve().with_name("probe.py")
_TIMEOUT_SECONDS = 60
_ALLOWED_ACTIONS = {
    "writing inside",
    "reading an installed tool",
    "opening a parent directory",
    "connecting to its own server",
}
_MACOS_ALLOWED_ACTIONS = {"starting the host's shell sandbox"}


def find_self_test_error(start_process: Callable[..., Popen[bytes]]) -> str:
    """Run probe.py with `start_process`, which takes a Policy and the arguments of Popen. Return "" if it passes."""
    with tempfile.TemporaryDirectory(prefix="dshc-") as name, socket.create_server(("127.0.0.1", 0)) as server:
        home, port = Path(name).resolve(), server.getsockname()[1]
        writable, canary, readable = home / "writable", home / "private/canary", home / "tool"
        writable.mkdir()
        canary.parent.mkdir()
        canary.touch()
        readable.touch()
        policy = Policy(
            writable=(writable,),
            hidden=(home.parent,),
            readable=(readable, _PROBE, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()),
            check_connection=lambda destination, _: destination.host == "127.0.0.1" and destination.port != port,
            list_own_ports=tuple,
            list_own_pids=tuple,
            on_refusal=lambda *_: None,
        )
        arguments = (_PROBE, writable, canary, readable, port, os.getpid())
        command = [sys.executable, "-I", "-S", "-B", *map(str, arguments)]
        options = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "start_new_session": True}
        with start_process(policy, command, cwd=writable, env=dict(os.environ), **options) as process:
            try:
                stdout, stderr = (
                    output.decode(errors="replace") for output in process.communicate(None, _TIMEOUT_SECONDS)
                )
            except subprocess.TimeoutExpired:
                return f"the self-test timed out after {_TIMEOUT_SECONDS} s"
            finally:
                process.kill()
    if process.returncode:
        return f"the self-test exited with status {process.returncode}: {stderr.strip()[-200:]}"
    actual = set(stdout.splitlines())
    expected = _ALLOWED_ACTIONS | (_MACOS_ALLOWED_ACTIONS if sys.platform == "darwin" else set())
    errors = [f"{action} was {'refused' if action in expected else 'allowed'}" for action in sorted(actual ^ expected)]
    return f"in the self-test, {', '.join(errors)}" if errors else ""
