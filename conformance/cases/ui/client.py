"""The client half in the host's real web UI: it loads, and all that it registers works."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

from msgspec.structs import replace

from dsh_conformance.browser.observations import ClientError
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.ui import RELOAD_ACTION, UNLOAD_ACTION, ReloadRecord, Ui, UiRecord, require_control_ui
from dsh_conformance.hosts.releases.removed_apis import CLIENT_SERVICE_SUCCESSORS
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import find_locations, get_loaded_code
from dsh_conformance.system.errors import Blocked
from dsh_reports.model import Finding, Level

ui_case = partial(case, control=Control.ATTRIBUTION, depends_on=("ui/load",))
"""Declares a case that needs the plugin's client to be loaded."""

_BOOT_FAILURE = "the whole web UI fails to start"
_APPLY_FIX = "Do not throw from the client's `apply`, or from a label or component that the first page renders."
_SERVICE_FIX = "Remove the service from the client's `inject`, or use `ctx.inject` for the part that needs it."
_RELOAD_FIX = (
    "The client runs again in the same page, where its old definitions remain. "
    "Register each inside `ctx.effect`, or skip those that already exist."
)


@case(
    "ui/load",
    "The web UI must start, with the plugin's client active.",
    why="One client that does not load breaks the whole app, for every conversation and every other plugin.",
    fix="Ship one classic script that calls window.__ModuleLoader__.load({id: PACKAGE_NAME, factory}), and require "
    "only the modules and services that the host provides.",
    control=Control.PLUGIN_FREE_RECORD,
    explained_by=("tarball/files", "turns/web"),
)
def check_load(context: JobContext, record: Ui) -> Findings:
    if record.boot.is_ready:
        yield from _find_unserved_clients(context.package, record)
    else:
        error, fix = next(_list_boot_errors(record), (None, ""))
        if error:
            yield record.create_finding(f"{_BOOT_FAILURE}: {error.message}", location=error.location, fix=fix)
        else:
            require_control_ui(context)
            screen_text = " ".join(record.boot.screen_text.split()) or "the page stays blank"
            yield record.fatal_error or record.create_finding(f"{_BOOT_FAILURE}: {screen_text}")
    return ", ".join(record.boot.served_packages)


def _list_boot_errors(record: UiRecord) -> Iterator[tuple[ClientError, str]]:
    """Yield (error, fix), the likeliest root cause first. The host's own report often names only a symptom."""
    errors = record.errors
    yield from ((error, "") for error in errors.uncaught if error.message.startswith("SyntaxError"))
    yield from ((error, "") for error in record.boot.import_errors)
    for fiber in (fiber for fiber in record.registrations.fibers if fiber.is_root):
        if fiber.error:
            yield fiber.error, _APPLY_FIX
        if names := ", ".join(fiber.missing_services):
            yield ClientError(f"the client injects {names}, which nothing provides"), _SERVICE_FIX
    thrown = [*(crash.error for crash in errors.crashes), *errors.logged, *errors.uncaught]
    yield from ((error, _APPLY_FIX) for error in thrown if error.location)


def _find_unserved_clients(package: Package, record: UiRecord) -> Iterator[Finding]:
    expected_names = {row.name for row in record.rows if row.state != "disabled"}
    expected_names |= {package.name for row in package.rows if not row.get("disabled")}
    for client in record.ui.clients:
        if client.package in expected_names and client.package not in record.boot.served_packages:
            row = next((row for row in record.rows if row.name == client.package and row.is_broken), None)
            reason = client.defect or (row and f'row "{row.id}" {row.state_description}')
            reason = reason or "the host needs a row named as the package, and the export ./package.json"
            yield record.create_finding(f"the host does not serve the client of {client.package}: {reason}")


@ui_case(
    "ui/inject",
    "Each `ctx.inject` in the client must get its services and finish.",
    why="When a nested inject throws or never resolves, its surfaces are missing and no error is shown.",
    fix="Use the name of a service that this host provides.",
)
def check_inject(package: Package, record: Ui) -> Findings:
    for fiber in record.registrations.fibers:
        if error := fiber.error:
            fix = "Do not throw from the callback. Handle the failure inside it."
            message = f"a `ctx.inject` callback throws {error.message}"
            yield record.create_finding(message, location=error.location, fix=fix)
        for name in (name for name in fiber.missing_services if not _has_alternative_service(record, name)):
            message = f'`ctx.inject` waits for the service "{name}", which nothing provides'
            yield _create_missing_name_finding(package, record, message, name, record.registrations.services)


def _has_alternative_service(record: UiRecord, name: str) -> bool:
    """Whether `name` belongs to another host version, and the client also injects its successor."""
    injected = {*fiber.injected_services for fiber in record.registrations.fibers if not fiber.missing_services}
    return not injected.isdisjoint(CLIENT_SERVICE_SUCCESSORS.get(name, ()))


def _has_alternative_slot(record: UiRecord, name: str, unused_slots: list[str]) -> bool:
    """Whether the client fills a slot in the same part of the UI, and `name` is no misspelling of another one."""

    def get_area(slot: str) -> str:
        return "settings" if slot.startswith(("settings.", "plugins.")) else ".".join(slot.split(".")[:2])

    is_filled = any(get_area(item.surface.slot) == get_area(name) for item in record.surfaces)
    return is_filled and not _find_misspelt_name(name, unused_slots)


def _find_misspelt_name(name: str, existing_names: list[str]) -> str | None:
    return next(iter(get_close_matches(name, existing_names, n=1, cutoff=0.9 if len(name) > 12 else 0.8)), None)


@ui_case(
    "ui/slots",
    "Each slot that the client asks for must exist.",
    why="The host waits silently for a slot that is misspelt or was removed, so the surface never appears.",
    fix="Use the name of a slot that this host declares.",
)
def check_slots(package: Package, record: Ui) -> Findings:
    declared = record.registrations.slots
    requested = {*fiber.requested_slots for fiber in record.registrations.fibers}
    unused = [slot for slot in declared if slot not in requested]
    for name in sorted(requested.difference(declared)):
        if _has_alternative_slot(record, name, unused):
            continue
        message = f'nothing declares the slot "{name}", so its surface never appears'
        finding = _create_missing_name_finding(package, record, message, name, unused)
        similar = ", ".join(get_close_matches(name, unused, cutoff=0.5))
        yield replace(finding, fix=f"Use a slot that this host declares, such as {similar}.") if similar else finding


def _create_missing_name_finding(
    package: Package, record: UiRecord, message: str, name: str, existing_names: list[str]
) -> Finding:
    """`name` may belong to another plugin or host version, so it fails only if misspelt or the client does nothing."""
    logged = next((error for error in record.errors.logged if error.location), None)
    if match := _find_misspelt_name(name, existing_names):
        finding = record.create_finding(f'{message}. Did you mean "{match}"?')
    elif not record.surfaces and logged:
        message = f"{message}, and the client shows nothing else.\nThe client logged {logged.message}"
        finding = record.create_finding(message, location=logged.location, fix="Remove the cause of the logged error.")
    elif not record.surfaces and not record.registrations.has_other_effects:
        finding = record.create_finding(f"{message}, and the client shows nothing else")
    else:
        message = f"{message}. That is correct only if another plugin or host version has it"
        finding = record.create_finding(message, level="warn")
    code = {file: text for file, text in get_loaded_code(package).items() if file == package.resolve_export("./client")}
    locations = find_locations(re.compile(rf"""["'`]{re.escape(name)}["'`]"""), code)
    return replace(finding, location=finding.location or next((location for location, _ in locations), ""))


@ui_case(
    "ui/render",
    "Each surface must render, beside every kind of conversation, and leave the host's own surfaces working.",
    why="A component that throws disappears until the page is reloaded.",
    fix="Handle the props that the slot really gives, and conversations that are new or have no usage.",
    control=Control.PLUGIN_FREE_RECORD,
)
def check_render(context: JobContext, record: Ui) -> Findings:
    label_errors = set()
    for surface in record.surfaces:
        if error := surface.surface.label_error:
            label_errors.add(error)
            message = f"the label of {surface.name} throws {error.message}"
            yield record.create_finding(message, surface.action, error.location)
    for action, errors in record.errors_by_action.items():
        for crash in (crash for crash in errors.crashes if crash.error not in label_errors):
            if crash.is_plugin_entry or crash.error.location or crash not in require_control_ui(context).errors.crashes:
                name = crash.surface_name if crash.is_plugin_entry else f"the host's {crash.surface_name}"
                yield record.create_finding(f"{name} crashes: {crash.error.message}", action, crash.error.location)
    if record.fatal_error:
        require_control_ui(context)
        yield record.fatal_error
    return ", ".join(surface.name for surface in record.visible_surfaces) or "nothing to show"


@ui_case(
    "ui/errors",
    "The client, and the route handlers that it calls, must leave no error or rejection unhandled.",
    why="The operation stops half-way, and only the browser's console shows that.",
    fix="Catch the error, also in promises and async functions, and show it to the user.",
    control=Control.PLUGIN_FREE_RECORD,
)
def check_errors(context: JobContext, record: Ui) -> Findings:
    for action, notices in record.route_errors_by_action.items():
        for notice in notices:
            fix = "Catch the error in the route handler, and return an error response."
            message = f"route handler error: {notice.message}"
            yield record.attach_evidence(
                record.ui.host.create_finding(message, action=action, stack=notice.stack, fix=fix)
            )
    # Other cases report these.
    reported = {fiber.error for fiber in record.registrations.fibers} | {crash.error for crash in record.errors.crashes}
    reported |= {surface.surface.label_error for surface in record.surfaces}
    has_blocked_request = bool(record.ui.tab.blocked_urls)
    for action, errors in record.errors_by_action.items():
        for error in (error for error in errors.uncaught if error not in reported):
            reported.add(error)
            if has_blocked_request and error.is_network_error:
                message = f"dsh-conformance blocked a request, and the client left this uncaught: {error.message}"
                yield record.create_finding(message, action, error.location, "warn")
            elif error.location or error not in require_control_ui(context).errors.uncaught:
                yield record.create_finding(f"uncaught {error.message}", action, error.location)
        for error in (error for error in errors.logged if error.location and error not in reported):
            if not (has_blocked_request and error.is_network_error):
                yield _create_console_warning(record, error, action)


def _create_console_warning(record: UiRecord, error: ClientError, action: str) -> Finding:
    fix = "Remove the cause of the logged error. If it is expected, do not log it with console.error."
    return record.create_finding(f"the console shows {error.message}", action, error.location, "warn", fix)


@ui_case(
    "ui/unload",
    "Switching the plugin off must remove its client, and switching it on must bring it back.",
    why="The host does both without reloading the page, at every update of the plugin too.",
    fix="Create elements, styles, timers and listeners inside `ctx.effect`, and return a function that removes them.",
    explained_by=("ui/render", "ui/errors"),
)
def check_unload(record: Ui) -> Findings:
    if not (reload := record.reload):
        raise Blocked("ui/render")
    cause, symptom = _find_reload_cause(record, reload), _describe_missing_surfaces(reload.missing_surface_names)
    if cause:
        message = f"the second load fails: {cause.message}" + (symptom and f"\nAs a result, {symptom}")
        yield record.create_finding(message, RELOAD_ACTION, cause.location, fix=_RELOAD_FIX)
    for effect in reload.leftovers:
        message = f"{effect.description} stays {'on the page' if effect.is_element else 'active'}"
        yield record.create_finding(message, UNLOAD_ACTION, effect.location, "fail" if effect.is_visible else "warn")
    for surface in reload.remaining_surfaces:
        if surface.slot != "body":
            yield record.create_finding(f"{surface.name} stays registered", UNLOAD_ACTION)
    first_load = record.errors
    reported = [cause, *first_load.uncaught, *(crash.error for crash in first_load.crashes)]
    for action, errors in ((UNLOAD_ACTION, reload.unload_errors), (RELOAD_ACTION, reload.load_errors)):
        thrown = [*(crash.error for crash in errors.crashes), *errors.uncaught]
        for error in (error for error in thrown if error not in reported):
            level: Level = "fail" if error.location else "warn"
            yield record.create_finding(error.message, action, error.location, level, _RELOAD_FIX)
        for error in (error for error in errors.logged if error.location and error not in first_load.logged + thrown):
            if not reload.load_failures and not (cause and error.message == cause.message):
                yield _create_console_warning(record, error, action)
    if reload.load_failures:
        location = next((error.location for error in reload.load_errors.logged if error.location), None)
        message = f"the client does not load again: {reload.load_failures[0]}"
        yield record.create_finding(message, RELOAD_ACTION, location, fix=_RELOAD_FIX)
    elif symptom and not cause:
        yield record.create_finding(symptom, RELOAD_ACTION, fix="Register every surface each time that `apply` runs.")


def _find_reload_cause(record: UiRecord, reload: ReloadRecord) -> ClientError | None:
    """Return an error that only the second load had, unless the host itself reports a failure."""
    if reload.load_failures:
        return None
    fibers = record.registrations.fibers
    known_errors = [*(fiber.error for fiber in fibers), *record.errors.uncaught, *record.errors.logged]
    candidates = [fiber.error for fiber in reload.fibers if fiber.error]
    if reload.missing_surface_names:
        candidates += [error for error in reload.load_errors.uncaught + reload.load_errors.logged if error.location]
        names = {*fiber.missing_services for fiber in reload.fibers} - {*fiber.missing_services for fiber in fibers}
        candidates += [ClientError(f'`ctx.inject` never gets the service "{name}"') for name in sorted(names)]
    return next((error for error in candidates if error not in known_errors), None)


def _describe_missing_surfaces(names: list[str]) -> str:
    if len(names) > 1:
        return f"{len(names)} surfaces are not registered again: {', '.join(names)}"
    return f"{names[0]} is not registered again" if names else ""
