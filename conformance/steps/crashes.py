"""The subject `crashes`: programming errors in the plugin's own code, and tool results that break their schema."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.hosts.turn_errors import create_turn_finding
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import find_locations, get_loaded_code
from dsh_fakes.agent import Notice, Turn
from dsh_reports.model import Finding

_UNCAUGHT_KINDS = ("turn-error", "log-error", "route-error", "approval-error")
"""The plugin itself logs the other kinds, so it has handled those errors."""
_OUTPUT_FIX = "Return what `output.schema` describes. `output.render` may return only text and image blocks."


def find_turn_crashes(host: Host, turn: Turn, package: Package) -> Iterator[Finding]:
    """Yield the crashes of the command, the tools and the model adapter. The host shows them as ordinary errors."""

    def find_crash(text: str) -> Finding | None:
        thrown = (notice for notice in turn.notices if notice.kind == "tool-error" and notice.message in text)
        stack = next((notice.stack for notice in thrown if _is_crash(host, text, notice.stack)), "")
        return create_turn_finding(host, turn, text, stack) if stack else None

    if turn.result and turn.result.kind == "threw" and _is_crash(host, turn.result.text, turn.result.stack):
        yield create_turn_finding(host, turn, turn.result.text, turn.result.stack)
    yield from filter(None, (find_crash(error.message) for error in turn.errors))
    for call in (call for call in turn.list_tool_calls() if call.result.is_error):
        if crash := find_crash(call.result.text):
            yield crash
        elif call.error_code == "INVALID_TOOL_OUTPUT":
            location = _locate_tool(package, call.name)
            yield replace(host.create_finding(call.result.text, fix=_OUTPUT_FIX), location=location)


def find_notice_crashes(host: Host, notices: Iterable[Notice]) -> Iterator[Finding]:
    """Yield the crashes in listeners, callbacks and route handlers."""
    for notice in notices:
        if notice.kind in _UNCAUGHT_KINDS and _is_crash(host, notice.message, notice.stack):
            yield host.create_finding(notice.message, stack=notice.stack)


def _locate_tool(package: Package, name: str) -> str:
    """Return the line that defines the tool `name`, or else the first that has its name as a string."""
    code, literal = get_loaded_code(package), rf"""["'`]{re.escape(name)}["'`]"""
    patterns = (rf"""(?i:name)["']?\s*[:=]\s*{literal}""", literal)
    return next((location for pattern in patterns for location, _ in find_locations(re.compile(pattern), code)), "")


def _is_crash(host: Host, message: str, stack: str) -> bool:
    return bool(stack and is_runtime_error(message, stack) and host.home.find_plugin_location(stack))
