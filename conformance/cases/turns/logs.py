"""Errors that end no turn, and so show only in the host's log."""

import re
from typing import Annotated

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import Mounted, StartupRecord, start_web_profile
from dsh_conformance.fixtures.usage import ACTION, Usage, use_plugin
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.releases.removed_apis import LOG_FIELD
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.hosts.turn_errors import mentions_undefined
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import find_locations, get_loaded_code
from dsh_fakes.agent import Notice
from dsh_reports.model import Level

# The host catches these and continues, so only its log shows that the plugin's code did not run.
_LISTENER_ERROR = re.compile(r"([\w/-]+) (?:listener|observer) (?:threw|rejected|failed): (.*)", re.DOTALL)
_EMPTY_FALLBACK = re.compile(r"\.events\s*(?:\?\?|\|\||:)\s*\[\]")
_NODE_MISSING_FILE = re.compile(r"ENOENT: no such file or directory, \w+ '")
_LOG_KINDS = ("log-error", "log-warn", "console")
_CHANNEL_ERROR = re.compile(r'"webServer" without inject.*dsh-client-connection', re.DOTALL)
_CHANNEL_FIX = "On this host connection.rpc.handle() throws, whatever you inject. Use `connection.fetch.register`."


@case(
    "turns/log",
    "The plugin's code must not crash where the host catches the error and continues.",
    why="Such an error reaches a log at most. The feature is simply absent.",
    fix="Correct the listener or callback that threw. The host caught the error, so the rest of that code never ran.",
    control=Control.PLUGIN_FREE_RECORD,
    depends_on=("turns/text",),
)
def check_log(
    context: JobContext,
    package: Package,
    mounted: Mounted,
    usage: Usage,
    web_startup: Annotated[StartupRecord | None, start_web_profile],
) -> Findings:
    notices = list(usage.list_notices(*_LOG_KINDS))
    # Parts of a plugin run only with a web server. turns/web reports what prevents that start.
    if web_startup and not web_startup.errors:
        notices += [(web_startup.host, notice) for notice in web_startup.notices if notice.kind in _LOG_KINDS]
    row_ids, events = {row.id for row in mounted.plugin_rows}, {listener.event for listener in mounted.added.listeners}
    reported_shapes = set()
    for host, notice in notices:
        is_from_host = notice.kind != "console" and notice.row not in row_ids
        match = _LISTENER_ERROR.search(notice.message) if is_from_host else None
        # A message that was logged without its error object has the stack of the logging call.
        is_defect = is_runtime_error(notice.message, "" if notice.stack.startswith("Error\n") else notice.stack)
        if match and match[1] in events and match[0] not in _list_control_listener_errors(context, mounted):
            level: Level = "fail" if is_runtime_error(match[2]) else "warn"
            if level == "fail" or not usage.was_explored(notice):
                yield host.create_finding(match[0], action=ACTION, stack=notice.stack, level=level)
        elif notice.row in row_ids or host.home.find_plugin_location(notice.stack):
            # Cordis logs an uncaught error at this level, and ends that part of the plugin.
            if notice.kind == "log-error" and notice.stack and is_defect:
                fix = _CHANNEL_FIX if _CHANNEL_ERROR.search(notice.stack) else ""
                yield host.create_finding(notice.message, action=ACTION, stack=notice.stack, fix=fix)
            elif (shape := re.sub(r"\d+", "", notice.message)) in reported_shapes:
                continue
            elif read := _find_preceding_removed_read(package, host, notice):
                reported_shapes.add(shape)
                yield LOG_FIELD.explain(host.create_finding(notice.message, action=ACTION, stack=read.stack))
            elif usage.was_explored(notice) and not is_defect:
                continue
            elif notice.kind == "log-error" or is_defect or _NODE_MISSING_FILE.search(notice.message):
                yield host.create_finding(notice.message, action=ACTION, stack=notice.stack, level="warn")


def _find_preceding_removed_read(package: Package, host: Host, error: Notice) -> Notice | None:
    """An error that the plugin catches may be a feature test. One that follows this read, with no fallback, is not."""
    if not mentions_undefined(error.message):
        return None
    previous = host.notices[max(host.notices.index(error) - 1, 0)]
    is_cause = previous.kind == "removed-field-read" and host.home.find_plugin_location(previous.stack)
    return previous if is_cause and not LOG_FIELD.is_fallback_in(get_loaded_code(package)) else None


def _list_control_listener_errors(context: JobContext, mounted: StartupRecord) -> set[str]:
    notices = use_plugin(context.get_control(mounted.profile)).list_notices("log-error", "log-warn")
    return {match[0] for _, notice in notices if (match := _LISTENER_ERROR.search(notice.message))}


@case(
    "turns/history",
    "The plugin must not treat a conversation as empty because it reads a field that the host has removed.",
    why="`session.events ?? []` throws nothing, so exports, counts and summaries are silently empty.",
    fix=LOG_FIELD.fix,
    control=Control.ATTRIBUTION,
    depends_on=("turns/text",),
)
def check_history(package: Package, usage: Usage) -> Findings:
    reads = list(usage.list_notices("removed-field-read"))
    if not reads or LOG_FIELD.is_fallback_in(code := get_loaded_code(package)):
        return None
    fallback_locations = {location for location, _ in find_locations(_EMPTY_FALLBACK, code)}
    for host, notice in reads:
        message = "the plugin reads session.events, gets undefined, and treats the conversation as empty"
        if (finding := host.create_finding(message, action=ACTION, stack=notice.stack)).location in fallback_locations:
            yield LOG_FIELD.explain(finding)
