"""Conversations in the web profile, which the desktop app uses too."""

import re

from msgspec.structs import replace

from dsh_conformance.cases.tarball.host_rows import find_host_changes
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import Mounted, WebSession, WebStartup
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.turn_errors import PROMPT, find_turn_errors, require_turn
from dsh_conformance.packages.package import Package
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding

_PLAIN_JSON_FIX = "Use null in place of undefined, and arrays or objects in place of Set and Map."
_LEGACY_PRESET_FILE = "agent.cordis.yml"
_PRESET_ROW_FIX = "Declare the preset as a row of @deepseek-ai/dsh-agent-preset in your patch."
_UNSTARTED_ROW = re.compile(r"\(([@\w][\w@./-]*)\): never started")
"""The host's message for a preset's row, which gives no cause."""


@case(
    "turns/web",
    "In the web profile too, every row must be active and a new conversation must complete a turn.",
    why="Most users run the web UI or the desktop app, which have other rows and services than the base profile.",
    fix="Give routes and rows names of your own, and keep projections plain JSON.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("turns/text",),
    explained_by=("tarball/host-packages", "tarball/host-rows"),
)
def check_web(context: JobContext, mounted: Mounted, startup: WebStartup) -> Findings:
    if startup.lacks_service and "web" not in context.contract.profiles:
        raise Skip(f"the plugin does not run in the web profile: {startup.errors[0].message}")
    names = ", ".join(mounted.added.projections)
    fix = f"Check the projections{names and f' ({names})'} in a blank conversation. {_PLAIN_JSON_FIX}"
    yield from (replace(error, fix=fix) if "lossless JSON" in error.message else error for error in startup.errors)
    if not startup.errors and not context.is_control:
        yield from (finding for finding in find_host_changes(context, startup) if finding.level == "fail")


def _get_projections_skip_reason(startup: WebStartup) -> str | None:
    return None if startup.added.projections else "the plugin adds no projection"


@case(
    "turns/projections",
    "Each projection must be plain JSON, in a blank conversation and after a turn.",
    why="One `undefined`, Map or NaN stops the host from sending any conversation's state to the UI.",
    fix=_PLAIN_JSON_FIX,
    control=Control.ATTRIBUTION,
    isolation=Isolation.CONVERSATION,
    skip_if=_get_projections_skip_reason,
    depends_on=("turns/web",),
)
def check_projections(session: WebSession) -> Findings:
    host = session.host
    try:
        for action, agent in (("open a blank conversation", host.agent()), ("take a turn", require_turn(host))):
            for name in host.bridge.list_non_json_projections(agent.id):
                yield host.create_finding(f'the projection "{name}" is not plain JSON', action=action)
    except HostExitedError:
        raise
    except HostFault as fault:
        yield _explain_projection_error(host, fault.finding)


def _explain_projection_error(host: Host, error: Finding) -> Finding:
    """The host's error names neither the projection nor the function that it could not call."""
    error = replace(error, action="read the projections of a conversation")
    for name, paths in host.bridge.list_missing_projection_functions().items():
        if schemas := " and ".join(f"`{path.removesuffix('.parse')}`" for path in paths):
            message = f'the projection "{name}" has no {schemas}, so the host cannot read it: {error.message}'
            return replace(error, message=message, fix=f"Give its definition {schemas}, with a `parse` method.")
    fix = "Make `wire.view` return a value that `wire.viewSchema` accepts, for every state."
    return replace(error, fix=error.fix or fix)


@case(
    "turns/presets",
    "A conversation must start, and complete a turn, in each preset that the plugin adds.",
    why='A preset whose rows no longer load makes "New session" do nothing.',
    fix="Update the preset's rows and their config for this host.",
    control=Control.NORMAL_USE,
    isolation=Isolation.CONVERSATION,
    depends_on=("turns/web",),
)
def check_presets(package: Package, startup: WebStartup, session: WebSession) -> Findings:
    action = "start the web profile, list the presets"
    if not startup.added.presets:
        if names := startup.unread_presets:
            message = f"the plugin writes the preset {names[0]} into a directory that this host does not read"
            yield startup.host.create_finding(f"{message}, so users never see it", action=action, fix=_PRESET_ROW_FIX)
        elif file := next((file for file in package.files if file.endswith(_LEGACY_PRESET_FILE)), ""):
            message = "the plugin ships a preset that this host does not list"
            yield Finding(message, action, file, "warn", _PRESET_ROW_FIX)
        else:
            raise Skip("the plugin adds no preset")
    for preset in startup.added.presets:
        try:
            errors = find_turn_errors(session.host, session.host.agent(preset=preset).say(PROMPT))
        except HostFault as fault:
            errors = [fault.finding]
        action = f"start a conversation in the preset {preset}"
        yield from (replace(_explain_unstarted_row(session.host, error), action=action) for error in errors)


def _explain_unstarted_row(host: Host, error: Finding) -> Finding:
    names = _UNSTARTED_ROW.findall(error.message)
    resolved = host.bridge.can_resolve([(str(host.home.patch_file), name) for name in names]) if names else []
    missing = [name for name, is_resolved in zip(names, resolved, strict=True) if not is_resolved]
    return replace(error, fix=f"{missing[0]} is not installed. Depend on it, or remove its row.") if missing else error
