"""Python's end of bridge/coverage.js, for one host process."""

import threading
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import msgspec

from dsh_conformance.hosts.bridge.connection import BridgeConnection, Frame
from dsh_conformance.hosts.coverage import CoverageCollector, ExecutedCode, ScriptCoverage
from dsh_conformance.system.process import Process
from dsh_conformance.system.waiting import wait_until

_TIMEOUT_SECONDS = 5
_POLL_SECONDS = 0.05


class CoverageProbe:
    """No method raises an error for a host that is dead or blocked, because that is for a case to report."""

    def __init__(
        self, collector: CoverageCollector, connection: BridgeConnection, process: Process, output_file: Path
    ) -> None:
        """The host writes `output_file` when it ends."""
        self.collector = collector
        self._connection, self._process, self._output_file = connection, process, output_file
        self._lock = threading.Lock()
        self._executed_code = ExecutedCode()
        self._gain = 0
        self._response: Future[Frame] | None = None
        """Stays set after a timeout, because V8 reports each execution only once."""
        collector.flush_callbacks.append(self.collect)

    def collect(self) -> None:
        """Add what has run since the last call to the collector."""
        with self._lock:
            if self._response and self._response.done():
                self._add_scripts(self._response.result().value)
                self._response = None
            if self._process.exit_code is None and not self._response:
                response = self._response = self._connection.call("takeCoverage", {})
                wait_until(
                    lambda: futures.wait([response], _POLL_SECONDS).done or self._process.wait(0), _TIMEOUT_SECONDS
                )
                if response.done():
                    self._add_scripts(response.result().value)
                    self._response = None
            with suppress(OSError):
                self._add_scripts(self._output_file.read_bytes())

    def take_gain(self) -> int:
        self.collect()
        gain, self._gain = self._gain, 0
        return gain

    def request_kill(self) -> None:
        """Make the host write its coverage and kill itself. The thread that reads the responses may call this."""
        if self._process.exit_code is None:
            self._connection.call("killProcess", {})
            self._process.wait(_TIMEOUT_SECONDS)

    def _add_scripts(self, json_text: bytes | msgspec.Raw) -> None:
        with suppress(msgspec.DecodeError):  # A kill may have truncated the file.
            scripts = msgspec.json.decode(json_text, type=list[ScriptCoverage])
            self._gain += self._executed_code.add_scripts(scripts)
            self.collector.server.add_scripts(scripts)
