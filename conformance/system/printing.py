"""All console output. Secrets are masked, and terminal and CI control sequences are escaped."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

import click

lazy from dsh_reports.redaction import mask_secrets, redact_value
lazy from dsh_reports.terminal import escape_control_characters

_COLORS = {"pass": "green", "fail": "red", "warn": "yellow", "error": "magenta", "known": "blue"}
_OUTCOME = re.compile(rf"^(  |== |\[ *\d+/\d+\] )?({'|'.join(_COLORS)})\b", re.IGNORECASE | re.MULTILINE)
_secrets: set[str] = set()


def register_secrets(secrets: Iterable[str]) -> None:
    """Mask `secrets` in all later output of this process."""
    _secrets.update(secrets)


def redact[T](value: T) -> T:
    """Return a copy of a string or report object without the registered secrets, for writing to a file."""
    return redact_value(value, tuple(_secrets))


def redact_text(text: str) -> str:
    """Like `redact`, but never truncates `text`."""
    return mask_secrets(text, tuple(_secrets))


def print_text(text: str, *, error: bool = False) -> None:
    """Print `text` to stdout, or with `error` to stderr."""
    text = escape_control_characters(redact_text(text))
    if not os.environ.get("NO_COLOR"):
        text = _OUTCOME.sub(lambda match: (match[1] or "") + click.style(match[2], _COLORS[match[2].lower()]), text)
    _write_line(text, error=error)


def print_workflow_command(command: str) -> None:
    """Print a GitHub workflow command that was rendered from a redacted report."""
    _write_line(command, error=False)


def _write_line(text: str, *, error: bool) -> None:
    # A closed pipe, as with `| head`, must not prevent the report from being written.
    with suppress(OSError):
        click.echo(text, err=error)
