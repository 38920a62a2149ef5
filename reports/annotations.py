"""GitHub's workflow commands, which put a failure beside its line of code."""

import re
from collections.abc import Callable, Iterator

from dsh_reports.model import Report, Run
from dsh_reports.overview import format_heading, list_fields
from dsh_reports.terminal import escape_control_characters
from dsh_reports.text import collapse_whitespace

_LOCATION = re.compile(r"(.+?)(?::([0-9]+))?(?::[0-9]+)?", re.DOTALL)

PathResolver = Callable[[Run, str], str | None]
"""Returns the repository path of one of a plugin's files, or None if it is not in the repository."""


def format_annotations(report: Report, resolve_path: PathResolver) -> Iterator[str]:
    if report.error:
        yield _format_command("error", {"title": "dsh-conformance could not judge"}, report.error)
    for run in report.runs:
        for result in run.list_results("fail", "error", "warn"):
            properties = {"title": f"{result.case}: {format_heading(run)}"}
            match = _LOCATION.fullmatch(result.findings[0].location if result.findings else "")
            if match and (file := resolve_path(run, match[1])):
                properties |= {"file": file, "line": match[2] or "1"}
            lines = [result.statement, *(f"{label}: {text}" if label else text for label, text in list_fields(result))]
            level = "warning" if result.outcome == "warn" else "error"
            yield _format_command(level, properties, "\n".join(lines).strip())


def _format_command(name: str, properties: dict[str, str], message: str) -> str:
    pairs = (f"{key}={_percent_encode(collapse_whitespace(value), '%:,')}" for key, value in properties.items())
    return f"::{name} {','.join(pairs)}::" + _percent_encode(message, "%\n")


def _percent_encode(text: str, characters: str) -> str:
    return escape_control_characters(text).translate({ord(char): f"%{ord(char):02X}" for char in characters})
