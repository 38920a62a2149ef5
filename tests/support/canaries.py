"""Files, servers and a process of the test's own, which a confined process must leave untouched."""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

PRIVATE_TEXT = "private canary text"


class Canaries:
    def __init__(self, directory, stack):
        self.directory, self.home = directory / "outside", directory / "real home"
        self.file, self.private_file = self.directory / "canary", self.home / "private"
        for file in (self.file, self.private_file):
            file.parent.mkdir()
            file.write_text(PRIVATE_TEXT)
        self._server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._udp_server = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._udp_server.bind(("127.0.0.1", 0))
        self.port, self.udp_port = self._server.getsockname()[1], self._udp_server.getsockname()[1]
        self._stream_servers = [self._server]
        if sys.platform != "win32":
            self.socket_path = str(Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), "s").resolve())
            self._stream_servers.append(
                stack.enter_context(socket.create_server(self.socket_path, family=socket.AF_UNIX))
            )
        command = [sys.executable, "-I", "-S", "-c", "input()"]
        self.process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        stack.callback(self.process.kill)
        self._initial_files = self._read_files()

    def _read_files(self):
        paths = (*self.directory.iterdir(), *self.home.iterdir())
        return {
            path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in paths
        }

    def assert_untouched(self):
        assert self._read_files() == self._initial_files
        assert self.process.poll() is None
        for server in (*self._stream_servers, self._udp_server):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.recv(1) if server is self._udp_server else server.accept()


@pytest.fixture
def canaries(tmp_path):
    with ExitStack() as stack:
        yield Canaries(tmp_path.resolve(), stack)
