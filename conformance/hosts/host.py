"""One live host process, with the bridge and the fake model inside it."""

import json
import math
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NoReturn, Self, cast

import msgspec

from dsh_conformance.hosts.bridge.client import Bridge, BridgeProxy
from dsh_conformance.hosts.bridge.connection import BridgeConnection
from dsh_conformance.hosts.bridge.records import RecordedReads
from dsh_conformance.hosts.confinement import REFUSAL_FIX, HostConfinement, RefusedAction
from dsh_conformance.hosts.coverage import CoverageCollector
from dsh_conformance.hosts.coverage_probe import CoverageProbe
from dsh_conformance.hosts.faults import HostExitedError, HostFault, JsError, summarize_stderr
from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.inventory import Row
from dsh_conformance.hosts.network import ConnectionAttempt, is_connection_allowed
from dsh_conformance.hosts.overlay import BRIDGE_DIRECTORY
from dsh_conformance.hosts.releases.versions import get_capabilities
from dsh_conformance.hosts.services import find_redirect
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.timeouts import TIMEOUT_VARIABLE, get_step_timeout
from dsh_conformance.system.waiting import wait_until
from dsh_fakes.agent import FakeAgent, Notice
from dsh_fakes.model import FakeModel
from dsh_fakes.user import FakeUser, Question
from dsh_fakes.wire import ModelQuestion
from dsh_reports.model import Finding, Level

STEP_TIMEOUT_SECONDS = get_step_timeout()
MAX_MEMORY_BYTES = 3 << 30
MAX_OUTPUT_BYTES = 256 << 20
_EXIT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.05
_MAX_NOTICES = 20_000
_MISSING_SERVICE_FIX = "No active row provides the service. Remove it from `inject`, or use `ctx.inject` for that part."


class Host:
    """As a context manager, it kills the process and all its descendants on exit."""

    def __init__(
        self,
        home: HomeDirectory,
        command: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        model: FakeModel,
        coverage: CoverageCollector | None = None,
    ) -> None:
        self.home = home
        self.model = model
        self.notices: list[Notice] = []
        self.transcript = home.transcript
        self.user = FakeUser(home.transcript, is_present=home.profile != "headless")
        self.step_timeout_seconds = STEP_TIMEOUT_SECONDS
        self.has_quit = False
        """Whether the process exited gracefully in `stop`."""
        self.was_killed = False
        """Whether it was killed for exceeding a time, memory or output limit."""
        self.has_crashed = False
        """Whether an uncaught error is ending the host, or has ended it."""
        self.is_exploring = False
        self.conversations: dict[str, list[str]] = {}
        self.temp_scope = home.temp_scope.create_child_scope()
        self._loaded = threading.Event()
        self._web_url: Future[str] = Future()
        self._connection = connection = BridgeConnection(self._handle_notice, self._handle_request)
        self.temp_scope.cleanup_callbacks.append(connection.close)
        self._last_block_time = -math.inf
        self.bridge = cast(Bridge, BridgeProxy(self._call))
        home.services.press_stop = self.bridge.press_stop
        imports = get_capabilities(home.release.version).nested_packages if home.profile == "web" else {}
        settings = {"port": connection.port, "secret": connection.secret, "guardSecret": connection.guard_secret}
        self.confinement = HostConfinement(home, cwd, env, connection.port, self._handle_notice)
        settings["actions"] = self.confinement.guard_settings
        coverage_file = self.temp_scope.root / "coverage.json"
        if coverage:
            settings["coverage"] = {"pluginDirectory": str(home.plugin_directory), "outputFile": str(coverage_file)}
        settings["profileDirectory"] = str(home.profile_directory)
        bridge_env = {
            "CONFORMANCE_BRIDGE": json.dumps(settings | {"imports": imports}),
            "NODE_OPTIONS": f'--require "{(BRIDGE_DIRECTORY / "preload.js").as_posix()}"',
        }
        self.process = self.temp_scope.start_process(command, cwd, {**env, **bridge_env}, self.confinement.spawn)
        self.coverage_probe = CoverageProbe(coverage, connection, self.process, coverage_file) if coverage else None
        if self.coverage_probe:
            self.temp_scope.cleanup_callbacks.append(self.coverage_probe.collect)

    def wait_until_loaded(self) -> Self:
        """Wait until every row has loaded or failed, and verify the host's version."""
        self.wait_until(self._loaded.wait, f"starting the {self.home.profile} profile")
        actual, expected = self.bridge.get_host_version(), self.home.release.version
        if actual != expected:
            raise InfrastructureError(f"the host is DSH {actual}, but {expected} is required")
        return self

    def wait_until(self, wait: Callable[[float], bool], operation: str, timeout_seconds: float | None = None) -> None:
        """Call `wait`, which may block for the seconds that it is given, until it returns True.

        Raise HostExitedError if the host exits or exceeds a limit first. `operation` is the subject of "timed out".
        """

        def check_process(_interval_seconds: float) -> None:
            if self._connection.error:
                raise InfrastructureError(f"the bridge to the host failed: {self._connection.error}")
            # The host's last frame may be read after its exit.
            if self.process.wait(0) and not wait(_POLL_SECONDS):
                self.raise_if_exited()
            if self.process.get_memory_bytes() > MAX_MEMORY_BYTES:
                self._abort(f"the host used more than {MAX_MEMORY_BYTES >> 30} GB of memory")
            if self.process.stdout.byte_count + self.process.stderr.byte_count > MAX_OUTPUT_BYTES:
                self._abort(f"the host printed more than {MAX_OUTPUT_BYTES >> 20} MB")

        limit_seconds = self.step_timeout_seconds if timeout_seconds is None else timeout_seconds
        if not wait_until(lambda: wait(_POLL_SECONDS), limit_seconds, check_process):
            source = f" ({TIMEOUT_VARIABLE})" if timeout_seconds is None else ""
            self._abort(f"{operation} timed out after {limit_seconds:g} s{source}")

    def raise_if_exited(self, timeout_seconds: float = 0) -> None:
        """Raise HostExitedError if the process has exited, or exits within `timeout_seconds`."""
        if self.process.wait(timeout_seconds):
            stderr = self.process.stderr.text
            message = f"the host exited with status {self.process.exit_code}\n{summarize_stderr(stderr)}"
            raise HostExitedError(self.create_finding(message.strip(), stack=stderr))

    def agent(self, *, preset: str | None = None, cwd: Path | None = None) -> FakeAgent:
        self.transcript.append(f"new conversation{f' with preset {preset}' if preset else ''}")
        return FakeAgent(self, self.bridge.create_conversation(cwd or self.home.workspace, preset))

    def resume(self, conversation: str) -> FakeAgent:
        self.transcript.append("resume")
        self.bridge.resume_conversation(conversation)
        return FakeAgent(self, conversation)

    def update_row(self, row: str, **options: Any) -> None:
        """Change `config` or `disabled` of a live row, as a profile reload would."""
        self.transcript.append(f"set {json.dumps(options, ensure_ascii=False)} on row {row}")
        self.bridge.update_row(row, options)

    def get_web_url(self) -> str:
        """Return the URL of the web UI, with its login token."""
        return self._wait_for_result(self._web_url, "starting the web server")

    def record_reads(self, action: Callable[[], object]) -> RecordedReads:
        """Return the environment variables and files that the plugin reads during `action`."""
        self.bridge.start_recording_reads(self.home.plugin_directory)
        action()
        return self.bridge.stop_recording_reads()

    def was_action_refused(self, since_notice_index: int = 0) -> bool:
        """Whether `notices[since_notice_index:]` has a blocked connection, or another action that was refused."""
        return any(notice.kind in ("connection", "refusal") for notice in self.notices[since_notice_index:])

    def set_exploring(self, is_exploring: bool) -> None:
        """Turn the in-process guards on or off. They are needed only if the operating system confines nothing."""
        if self.confinement.is_in_process and is_exploring != self.is_exploring:
            self.bridge.set_exploring(is_exploring=is_exploring)
        self.is_exploring = is_exploring

    def take_coverage_gain(self) -> int:
        """Return how many blocks of the plugin's code ran for the first time in this process since the last call.

        Other hosts do not affect the result. It is 0 if this host is not measured. A dead host raises no error.
        """
        return self.coverage_probe.take_gain() if self.coverage_probe else 0

    @property
    def last_action(self) -> str:
        return next((line for line in reversed(self.transcript) if not line.startswith(" ")), "")

    def create_finding(
        self, message: str, *, action: str = "", stack: str = "", level: Level = "fail", fix: str = ""
    ) -> Finding:
        """Return a finding with the plugin's location in `stack` and the transcript. `action` defaults to the last.

        An error that names a refused action is only a warning.
        """
        if level == "fail" and (refusal := self.confinement.find_cause(f"{message}\n{stack}")):
            message, level, fix = f"{message} (confinement refused {refusal})", "warn", REFUSAL_FIX
        return Finding(
            self.home.normalize_paths(message),
            action=action or self.last_action,
            location=self.home.find_plugin_location(f"{stack}\n{message}"),
            level=level,
            fix=fix,
            transcript=tuple(self.home.normalize_paths(line) for line in self.transcript[-60:]),
        )

    def create_row_finding(self, row: Row, *, action: str = "") -> Finding:
        fix = _MISSING_SERVICE_FIX if row.missing_services else ""
        stack = row.error.stack if row.error else ""
        return self.create_finding(f'row "{row.id}" {row.state_description}', action=action, stack=stack, fix=fix)

    def find_broken_rows(self, row_ids: Collection[str], *, action: str = "") -> list[Finding]:
        """Return a finding for each of `row_ids` that is neither active nor disabled."""
        rows = (row for row in self.bridge.list_rows() if row.id in row_ids and row.is_broken)
        return [self.create_row_finding(row, action=action) for row in rows]

    def require_active_rows(self, row_ids: Collection[str]) -> None:
        if findings := self.find_broken_rows(row_ids):
            raise HostFault(findings[0])

    def assert_alive(self, duration_seconds: float = 0) -> None:
        """Raise HostExitedError if the host ends within `duration_seconds`. All earlier notices have then arrived."""
        self.process.wait(duration_seconds)
        self.bridge.is_reading_stdin()

    def stop(self, timeout_seconds: float | None = None) -> None:
        """Quit as a user would, and wait for the exit. Descendants keep running until `close`."""
        if self.process.exit_code is not None:
            return
        self.transcript.append("quit")
        self._connection.call("quit", {})
        self.wait_until(self.process.wait, "quitting the host", timeout_seconds)
        self.has_quit = True

    def kill(self) -> None:
        """Kill the host process but not its descendants, as a crash would."""
        self.transcript.append("kill the host")
        if self.coverage_probe:
            self.coverage_probe.request_kill()
        self.process.kill()

    def close(self) -> None:
        if self.coverage_probe:
            self.coverage_probe.collect()
        self.temp_scope.close()
        self.process.close_input()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, operation: str, arguments: dict[str, Any], return_type: Any, description: str) -> Any:
        response = self._wait_for_result(self._connection.call(operation, arguments), description)
        # After an uncaught error the host unloads before it exits, and its responses in that time are misleading.
        if self.has_crashed:
            self.raise_if_exited(_EXIT_TIMEOUT_SECONDS)
            self.has_crashed = False
        if response.error:
            self._raise_error(operation, response.error)
        return msgspec.json.decode(response.value, type=return_type)

    def _wait_for_result[T](self, future: Future[T], operation: str) -> T:
        self.wait_until(lambda seconds: bool(futures.wait([future], seconds).done), operation)
        return future.result()

    def _abort(self, message: str) -> NoReturn:
        self.process.kill()
        error = HostExitedError(self.create_finding(message))
        error.was_killed = self.was_killed = True
        raise error

    def _raise_error(self, operation: str, error: JsError) -> NoReturn:
        innermost_frame = next((line for line in error.stack.splitlines() if line.lstrip().startswith("at ")), "")
        if BRIDGE_DIRECTORY.as_uri() in innermost_frame and not error.code:
            # An exiting host removes its services before it prints the cause.
            self.raise_if_exited(_EXIT_TIMEOUT_SECONDS)
            raise InfrastructureError(f"the bridge failed in {operation}: {error.message}\n{innermost_frame.strip()}")
        raise HostFault(self.create_finding(error.message, stack=error.stack), error.code, error.stack)

    def _handle_notice(self, notice: Notice) -> None:
        if notice.kind == "web-url":
            if not self._web_url.done():
                self._web_url.set_result(notice.message)
            return  # It contains the login token, so it is not stored in `notices`.
        if notice.kind in ("connection", "refusal"):
            self._last_block_time = time.monotonic()
        if notice.kind in ("tool-error", "turn-error", "log-error", "log-warn", "console"):
            self.confinement.record_refusals_in_error(notice.message, notice.stack)
        if notice.kind == "fatal-error":
            self.has_crashed = True
        if notice.kind == "loaded":
            self._loaded.set()
        if notice.kind == "child":
            self.temp_scope.adopt_process(notice.pid, alive_time=notice.data)
        if len(self.notices) < _MAX_NOTICES:
            self.notices.append(notice)

    def _handle_request(self, method: str, body: msgspec.Raw) -> object:
        if method == "model":
            question = msgspec.json.decode(body, type=ModelQuestion)
            return self.model.answer_request(question.request, question.payload)
        if method == "approval":
            return self.user.answer_approval(msgspec.json.decode(body, type=str))
        if method == "questions":
            return self.user.answer_questions(msgspec.json.decode(body, type=list[Question]))
        if method == "refusedAction":
            action = msgspec.json.decode(body, type=RefusedAction)
            self.confinement.record_refusal(action.refusal, action.stack)
            return True
        if method == "wasBlockedWithin":
            return time.monotonic() - self._last_block_time <= msgspec.json.decode(body, type=float) / 1000
        attempt = msgspec.json.decode(body, type=ConnectionAttempt)
        if redirect := find_redirect(attempt, self.home.services):
            return redirect
        if not (allowed := is_connection_allowed(attempt, self.home.temp_scope, self.home.open_ports)):
            self._handle_notice(Notice("connection", str(attempt), attempt.stack, data=attempt.protocol))
        return allowed
