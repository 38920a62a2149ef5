"""Risks in the client half that do not stop it from working."""

import re
from contextlib import suppress
from itertools import groupby
from urllib.parse import urlsplit

from dsh_conformance.browser.web_ui import DEFAULT_PORT
from dsh_conformance.cases.ui.client import ui_case
from dsh_conformance.engine.case import Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.unserved_requests import UNSERVED_FIX
from dsh_conformance.fixtures.ui import SurfaceRecord, Ui, UiRecord
from dsh_conformance.fixtures.ui_exploration import explore_ui
from dsh_conformance.hosts.releases.internals import HOST_CLASS
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import find_locations, get_client_code
from dsh_conformance.system.errors import Blocked, Skip
from dsh_reports.model import Finding

_DEFAULT_ADDRESSES = (f"127.0.0.1:{DEFAULT_PORT}", f"localhost:{DEFAULT_PORT}")
_IMPACTS = ("critical", "serious", "moderate", "minor")


def _skip_if_nothing_visible(record: Ui) -> str | None:
    return None if record.visible_surfaces else "no surface renders anything"


@ui_case(
    "ui/shown",
    "Each surface should be seen at least once.",
    why="A surface that is rendered only in a special state has not been tested.",
    fix="Produce that state in a scenario, or with your own `demo` data.",
    level="warn",
    after=(explore_ui,),
)
def check_shown(context: JobContext, record: Ui) -> Findings:
    crashes = record.errors.crashes
    covered_names = {crash.surface_name for crash in crashes}
    if any(item.surface.needs_situation and not item.is_mounted for item in record.surfaces):
        with suppress(Skip, Blocked):
            covered_names.update(explore_ui(context).situation_names)
    surfaces = [item for item in record.surfaces if item.name not in covered_names and not item.surface.label_error]
    yield from filter(None, (_find_missing_prop(context, record, surface) for surface in surfaces))
    for surface in surfaces:
        if not surface.is_mounted and not record.fatal_error and all(crash.is_plugin_entry for crash in crashes):
            context.record_not_exercised(message := f"{surface.name}: registered, not shown")
            yield record.create_finding(message, surface.action, level="warn")
    empty_names = [surface.name for surface in surfaces if surface.is_mounted and not surface.is_visible]
    return f"mounted, but empty: {', '.join(empty_names)}" if empty_names else None


def _find_missing_prop(context: JobContext, record: UiRecord, surface: SurfaceRecord) -> Finding | None:
    """A surface may be empty for lack of data, and read a prop of another host version beside one that exists."""
    code = get_client_code(context.package)

    def find_read(name: str) -> str:
        pattern = re.compile(rf"(?:\bprops\??\.|\(\{{[^(){{}}]*?\b|\b[a-z]\??\.){re.escape(name)}\b")
        return next((location for location, _ in find_locations(pattern, code)), "")

    for name in surface.props.missing:
        similar = [given for given in surface.props.given if name.lower() in given.lower()]
        if surface.renders_with_stand_ins or (similar and not any(map(find_read, similar))):
            message = f"{surface.name} renders nothing: it reads the prop `{name}`, which its slot does not give"
            fix = f"Use the props that this slot gives: {', '.join(sorted(surface.props.given))}."
            return Finding(message, surface.action, find_read(name), "warn", fix)
    return None


@ui_case(
    "ui/network",
    "The client should request only what its own host serves, by relative URLs.",
    why="The host's port varies, and a request to another site leaks who uses the plugin and fails offline.",
    fix="Use a relative URL, and ship fonts, scripts and images in the package.",
)
def check_network(record: Ui) -> Findings:
    for message, location in record.unserved_requests:
        yield Finding(message, "open each surface", location, "warn", UNSERVED_FIX)
    for url in record.ui.tab.blocked_urls:
        if urlsplit(url).netloc in _DEFAULT_ADDRESSES:
            message = f"the page requests {url}, but the host listens on another port"
            yield record.create_finding(message, fix="Use a relative URL, with no host name or port.")
        else:
            yield record.create_finding(f"the page requests {url} (dsh-conformance blocked it)", level="warn")


@ui_case(
    "ui/internals",
    "The client should not use the host's generated class names.",
    why="They change with each build of the host, and the selector then matches nothing.",
    fix="Fill a slot, or select by role or by a `data-` attribute.",
    level="warn",
    is_advice=True,
)
def check_internals(package: Package, record: Ui) -> Findings:
    code = get_client_code(package)
    for name in dict.fromkeys(use.description for use in record.registrations.host_classes):
        if location := next((line for line, _ in find_locations(re.compile(re.escape(name)), code)), ""):
            message = f'the client names the host\'s class "{name}"'
            yield Finding(message, "read the client", location, "warn", code=HOST_CLASS)


@ui_case(
    "ui/accessibility",
    "The plugin's own elements should pass axe's WCAG 2.1 A and AA rules.",
    why="People who use a screen reader or a keyboard, or who see little contrast, cannot use them otherwise.",
    fix="Give every control and image an accessible name, and take colours from the host's theme.",
    level="warn",
    skip_if=_skip_if_nothing_visible,
    is_advice=True,
)
def check_accessibility(record: Ui) -> Findings:
    """One finding for each rule, the most serious first."""
    violations = [(violation, surface) for surface in record.surfaces for violation in surface.violations]
    violations.sort(key=lambda item: (_IMPACTS.index(item[0].impact), item[0].rule))
    for _, group in groupby(violations, lambda item: item[0].rule):
        (violation, surface), *others = group
        other_count = len({*violation.elements, *(*other.elements for other, _ in others)}) - 1
        message = f"{surface.name}: {violation.help} ({violation.rule}): {violation.elements[0]}"
        yield Finding(f"{message} and {other_count} more" if other_count else message, surface.action, level="warn")


@ui_case(
    "ui/overflow",
    "The plugin's own elements should fit the width that they are given.",
    why="What does not fit is clipped, or covers its neighbours.",
    fix="Let the element wrap, shrink or scroll, or end it with an ellipsis.",
    level="warn",
    skip_if=_skip_if_nothing_visible,
    is_advice=True,
)
def check_overflow(record: Ui) -> Findings:
    """One finding for each kind of element, the widest first."""
    overflows = [(overflow, surface) for surface in record.surfaces for overflow in surface.overflows]
    overflows.sort(key=lambda item: -item[0].pixels)
    findings: dict[str, Finding] = {}
    for overflow, surface in overflows:
        message = f"{surface.name}: {overflow.element} overflows by {overflow.pixels} px"
        findings.setdefault(overflow.element.partition(">")[0], Finding(message, surface.action, level="warn"))
    yield from findings.values()
