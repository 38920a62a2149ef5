"""Events and internals that the plugin relies on, and that the host does not have or may change."""

import re

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.hosts.events import REMOVED_STARTUP_EVENTS, REPLACEMENTS_BY_EVENT, get_event_fix, is_never_emitted
from dsh_conformance.hosts.releases.internals import INTERNALS
from dsh_conformance.hosts.releases.removed_apis import find_removed_apis
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import find_locations, get_loaded_code
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding, Level


@instrumented_case(
    "lifecycle/events",
    "The plugin must not depend on an event that the host never emits.",
    why="Listening for a removed or misspelt event is no error. The feature is silently absent.",
    fix="Use a name from this host's event catalogue.",
    control=Control.ATTRIBUTION,
)
def check_events(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    host = session.host
    stacks_by_event = dict.fromkeys((listener.event for listener in mounted.added.listeners), "")
    stacks_by_event |= {listener.event: listener.stack for listener in host.bridge.list_listeners()}
    if not stacks_by_event:
        raise Skip("the plugin listens for no event")
    if (host_events := host.bridge.list_event_names()) is None:
        raise Skip("this host has no catalogue of its events")
    for event, stack in stacks_by_event.items():
        has_replacement = [replacement in stacks_by_event for replacement in REPLACEMENTS_BY_EVENT.get(event, ())]
        # A plugin for several hosts listens for both the old name and the new.
        if not is_never_emitted(event, host_events) or any(has_replacement[:1]) or _emits_event(context.package, event):
            continue
        message = f'the plugin listens for "{event}", which DSH {context.job.version} never emits'
        level: Level = "fail" if event in REMOVED_STARTUP_EVENTS and not any(has_replacement) else "warn"
        action = "start a conversation"
        yield host.create_finding(message, action=action, stack=stack, level=level, fix=get_event_fix(event))


def _emits_event(package: Package, event: str) -> bool:
    """Whether the name `event` is an argument of an emitting call, or is assigned to a constant."""
    pattern = rf"""(?:\b(?:emit|parallel|serial|bail|waterfall)\([^()'"`]*|\w\s*=\s*)['"`]{re.escape(event)}['"`]"""
    sources = get_loaded_code(package).values()
    return event not in REPLACEMENTS_BY_EVENT and any(re.search(pattern, code) for code in sources)


@case(
    "lifecycle/internals",
    "The plugin should not rely on the host's log files, generated class names, or private or removed fields.",
    why="They change from one release to the next, and the plugin then finds nothing.",
    fix="Read conversations through `sessionQuery`, and reach the page through slots.",
    control=Control.PACKAGE,
    level="warn",
    depends_on=("tarball/pack",),
    is_advice=True,
)
def check_internals(context: JobContext) -> Findings:
    code = get_loaded_code(context.package)
    for description, pattern in INTERNALS.items():
        if match := next(find_locations(pattern, code), None):
            yield Finding(f"the plugin relies on {description}: {match[1]}", location=match[0], code=description)
    yield from find_removed_apis(code, context.job.version)
