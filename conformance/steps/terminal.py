"""Drives a plugin that owns stdin and stdout."""

from collections.abc import Sequence
from pathlib import Path

from dsh_conformance.contract.services import Terminal
from dsh_conformance.contract.steps import ModelReply
from dsh_conformance.hosts.host import Host
from dsh_conformance.steps.errors import ExpectationError
from dsh_conformance.steps.model_script import build_script, build_subagent_script
from dsh_conformance.steps.state import StepState
from dsh_fakes.model import DEFAULT_SCRIPT_KEY
from dsh_fakes.wire import Reply, Request


class TerminalDriver:
    def __init__(self, state: StepState, terminal: Terminal) -> None:
        self._state = state
        self._terminal = terminal
        self._host: Host | None = None
        self._output_offset = 0
        self._input_byte_count = 0
        self.is_exit_observed = False

    @property
    def host(self) -> Host:
        """The latest process, running or not."""
        return self._host or self.start_app(())

    @property
    def output(self) -> str:
        stdout = self.host.process.stdout
        with stdout.output_condition:
            buffered, new_byte_count = stdout.text.encode("utf-8"), stdout.byte_count - self._output_offset
        return _normalize_newlines(buffered[-new_byte_count:].decode("utf-8", "replace") if new_byte_count else "")

    @property
    def transcript(self) -> str:
        process = self.host.process
        return _normalize_newlines(process.stdout.text + process.stderr.text)

    @property
    def status(self) -> int | None:
        process = self.host.process
        return process.exit_code if process.wait(0) else None

    def start_app(self, arguments: Sequence[str], directory: Path | None = None) -> Host:
        self.require_no_failed_exit()
        self._state.stop_host()
        self._output_offset, self._input_byte_count, self.is_exit_observed = 0, 0, False
        self._state.session.conversation_ids.clear()
        self._host = self._state.start_host(*self._terminal.args, *arguments, cwd=directory)
        self._wait_for_prompt(self._host)
        return self._host

    def type_line(self, line: str, replies: Sequence[ModelReply]) -> None:
        host, model = self.host, self._state.session.model
        if host.process.exit_code is not None:
            raise ExpectationError(f"the app has already exited, with status {self.status}\n{self.transcript[-600:]}")
        host.user.is_present = False  # the app asks on its terminal, and a later step types the answer
        request_count = len(model.requests)
        self._script_model(replies)
        self._output_offset = host.process.stdout.byte_count
        self._input_byte_count += len(f"{line}\n".encode())
        host.process.write(f"{line}\n")
        self._wait_for_prompt(host)
        self._state.require_tools(replies, model.requests[request_count:])
        if request := next((item for item in model.requests[request_count:] if item.is_step), None):
            self._state.session.conversation_ids[self._state.conversation_name] = request.conversation

    def require_no_failed_exit(self) -> None:
        """An app that has failed must not pass because no step expects its status."""
        if self._host and self._host is self._state.session.current_host and self.status and not self.is_exit_observed:
            raise ExpectationError(f"the app exited with status {self.status}\n{self.transcript[-600:]}")

    def _script_model(self, replies: Sequence[ModelReply]) -> None:
        """The app's conversation is known only by being the first to ask; any other is a subagent's."""
        model = self._state.session.model
        known_ids = {DEFAULT_SCRIPT_KEY, *(request.conversation for request in model.requests)}
        first, *rest = build_script(replies) or [model.default]

        def assign_script(request: Request) -> Reply:
            for other in known_ids:
                model.set_script(other, ())
            model.set_script(DEFAULT_SCRIPT_KEY, build_subagent_script(replies))
            model.set_script(request.conversation, rest)
            return first

        for conversation in known_ids:
            model.set_script(conversation, [assign_script])

    def _wait_for_prompt(self, host: Host) -> None:
        stdout, prompt = host.process.stdout, self._terminal.prompt

        def has_prompted(timeout_seconds: float) -> bool:
            with stdout.output_condition:
                return stdout.output_condition.wait_for(lambda: self.output.endswith(prompt or ""), timeout_seconds)

        if prompt:
            operation = f'waiting for the prompt "{prompt}"'
            self._state.wait_unless_app_exits(lambda: host.wait_until(has_prompted, operation))
        else:
            self._state.wait_unless_app_exits(lambda: host.bridge.wait_for_stdin(self._input_byte_count))
        self._state.session.home.transcript.extend(f"  {line}" for line in self.output.splitlines()[-20:])


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n")
