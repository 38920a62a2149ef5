"""A child process with bounded output buffers."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from subprocess import PIPE, Popen
from typing import cast

import psutil

from dsh_conformance.system.platforms import NEW_GROUP_OPTIONS

Spawn = Callable[..., Popen[bytes]]
"""It takes the arguments of Popen."""
_MAX_BUFFER_BYTES = 1 << 20


class OutputBuffer:
    """Drains a pipe, keeping its last megabyte."""

    def __init__(self, pipe: BufferedReader) -> None:
        self.byte_count = 0
        self._buffer = bytearray()
        self.output_condition = threading.Condition()
        self.reader = threading.Thread(target=self._drain_pipe, args=(pipe,), daemon=True)
        self.reader.start()

    def _drain_pipe(self, pipe: BufferedReader) -> None:
        with pipe:
            while chunk := pipe.read1(1 << 16):
                with self.output_condition:
                    self.byte_count += len(chunk)
                    self._buffer += chunk
                    del self._buffer[:-_MAX_BUFFER_BYTES]
                    self.output_condition.notify_all()

    @property
    def text(self) -> str:
        with self.output_condition:
            return self._buffer.decode("utf-8", "replace")


class Process:
    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], spawn: Spawn = Popen) -> None:
        self.popen = spawn(command, cwd=cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE, **NEW_GROUP_OPTIONS)
        self.handle = psutil.Process(self.popen.pid)
        self.stdout = OutputBuffer(cast(BufferedReader, self.popen.stdout))
        self.stderr = OutputBuffer(cast(BufferedReader, self.popen.stderr))
        self._exited = threading.Event()
        threading.Thread(target=self._wait_for_exit, daemon=True).start()

    def _wait_for_exit(self) -> None:
        self.popen.wait()
        for output in (self.stdout, self.stderr):
            output.reader.join(0.5)  # A grandchild may hold the pipe open for ever.
        self._exited.set()

    @property
    def exit_code(self) -> int | None:
        return self.popen.returncode

    @property
    def output(self) -> str:
        return f"{self.stdout.text}\n{self.stderr.text}".strip()

    def wait(self, timeout_seconds: float) -> bool:
        """Return whether the process exited within `timeout_seconds`."""
        return self._exited.wait(timeout_seconds)

    def write(self, text: str) -> None:
        assert self.popen.stdin
        with suppress(OSError):
            self.popen.stdin.write(text.encode("utf-8"))
            self.popen.stdin.flush()

    def close_input(self) -> None:
        assert self.popen.stdin
        with suppress(OSError):
            self.popen.stdin.close()

    def kill(self) -> None:
        """Kill this process, but not its children, as a crash would."""
        self.popen.kill()
        self.popen.wait(10)
        self.close_input()

    def get_memory_bytes(self) -> int:
        try:
            return self.handle.memory_info().rss
        except psutil.Error:
            return 0
