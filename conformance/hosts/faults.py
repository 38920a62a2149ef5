"""The failures of a running host, and their source locations in the plugin."""

import re
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from dsh_reports.model import Finding

_STACK_LINE = re.compile(r"\s+at .*|\s*\^+\s*|Node\.js v.*|\s*[{}\]],?|\s+\[?\w+\]?: .*")
_BROKEN_ROW = re.compile(r"^Error: .*failed to \w+ loader entry (?!include )(\S+) \(\S+\): (.*)", re.M)


class JsError(Struct, frozen=True):
    message: str = ""
    name: str = ""
    code: str = ""
    stack: str = ""


class HostFault(Exception):
    """The host exited, timed out or rejected an operation. If a plugin-free host does not, the plugin is the cause."""

    def __init__(self, finding: Finding, code: str = "", stack: str = "") -> None:
        super().__init__(finding.message)
        self.finding = finding
        self.code = code
        self.stack = stack


class HostExitedError(HostFault):
    was_killed = False
    """Whether dsh-conformance killed it for exceeding a time, memory or output limit."""


def find_plugin_location(stack: str, plugin_directory: Path | None) -> str:
    """Return the innermost location in the plugin's own files, as `lib/index.js:12`."""
    if not plugin_directory:
        return ""
    prefix = re.escape(plugin_directory.as_posix().lstrip("/"))
    locations = re.findall(rf"{prefix}/([^:\n?]+)(?:\?[^:\n]*)?:(\d+)", unquote(stack).replace("\\", "/"))
    plugin_locations = [location for location in locations if "node_modules/" not in location[0]] or locations
    return ":".join(plugin_locations[0]) if plugin_locations else ""


def summarize_stderr(stderr: str) -> str:
    """Return the cause of an exit from the end of `stderr`, without stack frames."""
    lines = [line.strip() for line in stderr.splitlines() if line.strip() and not _STACK_LINE.fullmatch(line)]
    fatal_lines = [line for line in lines if re.match(r"dsh: fatal|FATAL ERROR", line)]
    if startup_error_indexes := [index for index, line in enumerate(lines) if line.startswith("dsh: startup failed")]:
        return "\n".join(" ".join(line.split())[:400] for line in lines[startup_error_indexes[0] :][:6])
    if not fatal_lines and (broken_row := _BROKEN_ROW.search(stderr)):
        return f'row "{broken_row[1]}" failed: {broken_row[2][:400]}'
    return "\n".join(line[:400] for line in fatal_lines[-1:] or lines[-4:])


def is_missing_service_error(stderr: str) -> bool:
    """Whether the host exited at startup because a row waits for a service."""
    return "pending (waiting for service" in stderr
