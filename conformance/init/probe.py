"""Give the plugin commands, config, variables or files, and record the prompt that results."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dsh_conformance.contract.sources import DIRECTORY_VARIABLES
from dsh_conformance.contract.steps import Action
from dsh_conformance.contract.variables import expand_variables
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import require_mounted
from dsh_conformance.hosts.confinement import RefusalError
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.settings.action_factory import PROMPT
from dsh_conformance.steps.executor import StepExecutor


@dataclass(frozen=True)
class ProbeResult:
    prompt: str
    response: str
    """Of the last step, if it succeeded."""
    files: dict[str, str]
    """The contents of those of `Probe.files` that exist afterwards."""


class Probe:
    def __init__(self, context: JobContext) -> None:
        startup = require_mounted(context)
        self._context = context
        self._spec = replace(startup.spec, simulates_restarts=True, approves_tool_calls=True)
        self.commands = startup.added.commands
        with self.acquire_session() as session:
            home, host, row_id = session.home, session.host, session.plugin.main_row_id
            self.config = session.plugin.initial_config if row_id else {}
            self.config_choices = host.bridge.list_config_choices(row_id) if row_id else []

            def reload_and_run_turn() -> None:
                session.restart_host()
                session.get_agent().say(PROMPT)

            reads = host.record_reads(reload_and_run_turn)
        self.variables = [name for name in reads.variables if name not in home.env and name not in DIRECTORY_VARIABLES]
        """The environment variables that the plugin reads, except those that every process has."""
        self.files = list(filter(None, (_format_path(home, Path(file)) for file in reads.files)))
        """The files in the home that the plugin looks for, in the notation of a contract."""

    def acquire_session(self) -> AbstractContextManager[Session]:
        return self._context.acquire_session(self._spec, Isolation.PLUGIN)

    def run(self, *steps: Action) -> ProbeResult | None:
        """Run `steps` and a turn with a freshly loaded plugin. Return None if any of that fails."""
        with suppress(RefusalError):
            return self._run_steps(steps)
        return None

    def _run_steps(self, steps: tuple[Action, ...]) -> ProbeResult | None:
        with self.acquire_session() as session, StepExecutor(session, drives_terminal=False) as executor:
            result, state = executor.run(steps), executor.state
            if result.failure or executor.run([Action(say=PROMPT)]).failure or state.find_broken_rows():
                return None
            if not (state.last_turn and (requests := state.last_turn[1].requests)):
                return None
            response = result.response.text if result.response and not result.response.is_error else ""
            paths = {name: Path(expand_variables(name, state.variables)) for name in self.files}
            contents = {name: path.read_text("utf-8", "replace") for name, path in paths.items() if path.is_file()}
            return ProbeResult(session.home.normalize_paths(requests[0].prompt), response, contents)


def _format_path(home: Home, file: Path) -> str | None:
    """Return `file` relative to the deepest directory variable that contains it, such as $DSH_HOME/mode."""
    names = [name for name in DIRECTORY_VARIABLES if file.is_relative_to(home.env[name])]
    if not names or file.is_relative_to(home.profile_directory):
        return None
    name = max(names, key=lambda name: len(Path(home.env[name]).parts))
    return f"${name}/{file.relative_to(home.env[name]).as_posix()}"
