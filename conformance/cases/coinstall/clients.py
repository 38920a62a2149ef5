"""The web UI with the clients of two plugins."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing

lazy from playwright.sync_api import Browser

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.auxiliary import create_option_skip
from dsh_conformance.fixtures.browser import has_client, require_web_ui
from dsh_conformance.fixtures.coinstall import InstallOrder, OtherPlugins
from dsh_conformance.fixtures.install import create_spec
from dsh_conformance.hosts.session import Session
from dsh_reports.model import Finding
lazy from dsh_conformance.browser.launch import launch_browser
lazy from dsh_conformance.browser.tab import PageError
lazy from dsh_conformance.browser.web_ui import WebUi


@case(
    "coinstall/slots",
    "Both clients must load in the web UI, in either order.",
    why="A second entry with the same id in a slot throws, which can take the whole UI down.",
    fix="Begin every slot entry's id with the name of your plugin.",
    control=Control.EACH_PLUGIN_ALONE,
    depends_on=("coinstall/mount",),
)
def check_slots(context: JobContext, others: OtherPlugins) -> Findings:
    if not has_client(context) or not (others := list(filter(has_client, others))):
        raise create_option_skip("the plugin, or each other plugin, has no client")
    require_web_ui(context)
    with launch_browser(context.temp_scope) as browser:
        for other in others:
            yield from _find_client_conflicts(browser, context, other)


def _find_client_conflicts(browser: Browser, plugin: JobContext, other: JobContext) -> Iterator[Finding]:
    orders = (InstallOrder(plugin, other), InstallOrder(other, plugin))
    errors = [(order, error) for order in orders for error in _load_clients(browser, order.acquire_session("web"))[0]]
    if not errors:
        return
    (plugin_errors, plugin_surfaces), (other_errors, other_surfaces) = (
        _load_clients(browser, context.acquire_session(create_spec(context, "web"))) for context in (plugin, other)
    )
    baseline = {error.message for error in plugin_errors + other_errors}
    shared_items = [f"the slot entry {name}" for name in plugin_surfaces if name in other_surfaces]
    new_errors = ((order, error) for order, error in errors if error.message not in baseline)
    yield from (order.describe_conflict(error, shared_items) for order, error in new_errors)


def _load_clients(browser: Browser, lease: AbstractContextManager[Session]) -> tuple[list[Finding], list[str]]:
    """Return the errors of loading the clients, and the names of the surfaces that they register."""
    with lease as session, closing(WebUi(browser, host := session.host)) as web_ui:
        try:
            if (boot := web_ui.boot()).is_ready:
                web_ui.wait_for_surfaces()
            registrations = web_ui.get_registrations()
            errors = [fiber.error for fiber in registrations.fibers if fiber.error] + boot.import_errors
            messages = [error.message for error in errors] or web_ui.list_errors()
        except PageError as error:
            return [host.create_finding(str(error))], []
        if not boot.is_ready:
            messages = [f"the web UI does not start: {message}" for message in messages or [boot.screen_text]]
        findings = [host.create_finding(web_ui.normalize_paths(message)) for message in messages]
        return findings, [surface.name for surface in registrations.surfaces]
