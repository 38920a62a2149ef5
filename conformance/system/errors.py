"""Why a command or a case can end without a verdict on the plugin."""

from collections.abc import Callable
from pathlib import Path
lazy import traceback


class UsageError(Exception):
    """The command line, the target or the contract is wrong. Exit status 2."""


class InfrastructureError(Exception):
    """The host, the machine or this tool is at fault. Exit status 3."""


class Skip(Exception):
    """The case does not apply to this plugin. With `depends_on_option`, another command line would run it."""

    def __init__(self, reason: str, *, depends_on_option: bool = False) -> None:
        super().__init__(reason)
        self.depends_on_option = depends_on_option


class Blocked(Exception):
    """A failure prevents the case. `blocker` is the id of the case that reports that failure.

    If that failure was simulated, `is_confirmed` returns whether a new process has shown it too.
    """

    def __init__(self, blocker: str, detail: str = "", is_confirmed: Callable[[], bool] | None = None) -> None:
        super().__init__(detail or f"{blocker} failed")
        self.blocker, self.is_confirmed = blocker, is_confirmed


def describe_internal_error(error: Exception) -> str:
    """Return one line for an unexpected exception, with the innermost source location."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"dsh-conformance itself failed: {error!r} ({Path(frame.filename).name}:{frame.lineno})"
