"""The host's web UI: navigate to a surface, read it, and send input to it."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace
lazy from playwright.sync_api import Browser

from dsh_conformance.browser.clients import format_location, list_clients
from dsh_conformance.browser.controls import ControlKey, PageControl, index_controls
from dsh_conformance.browser.coverage import start_client_coverage
from dsh_conformance.browser.input_driver import InputDriver
from dsh_conformance.browser.navigation import CHAT, NavigationStep, get_route
from dsh_conformance.browser.observations import (
    BootResult,
    ClientError,
    MountedSurface,
    PageErrors,
    Registrations,
    SourceLocation,
    Surface,
    SurfaceNode,
)
from dsh_conformance.browser.tab import HEIGHT, DisplayOptions, PageError, Tab, Theme
from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.contract.steps import Action, Element
from dsh_conformance.hosts.host import STEP_TIMEOUT_SECONDS, Host
from dsh_conformance.system.waiting import wait_until
from dsh_fakes.agent import Notice
from dsh_reports.model import Finding
from dsh_reports.redaction import MASK

REGISTRATION_TIMEOUT_SECONDS = 10
"""How long after loading a client may take to register a surface."""
DEFAULT_PORT = 3080
"""The port of a user's host."""

PAGE_ERROR = "page-error"
"""The code of a finding for an error that was thrown in the page."""

_UNCAUGHT = "uncaught"
_NAVIGATION_TIMEOUT_MS = 10_000
_MOUNT_TIMEOUT_MS = 5_000
_DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
_BUNDLE_URL = re.compile(r"\S*plugins/\?\?\S*[^\s:]")
_REACT_ERROR = re.compile(r"Minified React error #(\d+);.*")
_REACT_ERROR_DETAILS = {
    "31": ": an object is rendered as a child",
    "130": ": a component is undefined, such as one that this host no longer exports",
    "185": ": state is updated in an infinite loop",
    **dict.fromkeys(("300", "310"), ": hooks are not called in the same order in every render"),
}


class WebUi:
    """Usable only on the thread that launched the browser. The page can reach only the host and its fake services."""

    def __init__(self, browser: Browser, host: Host, *, display: DisplayOptions | None = None, now: int = 0) -> None:
        """Create a tab. `now`, in milliseconds since the epoch, pins the page's clock."""
        self.host = host
        self.display = display or DisplayOptions()
        self.clients = list_clients(host.home.profile_directory)
        self.conversation_ids = {"current": "", "delivery": ""}
        """The conversations that routes open. In `delivery` the model presents a file."""
        self.current_surface: Surface | None = None
        self.mask_selectors: Sequence[str] = ()
        self.secrets: Collection[str] = ()
        self.page_state = "paused"
        """After the last wait: "running", "paused" before `boot`, or "foreign" for a page that is not the web UI."""
        self.load_time = time.monotonic()
        """When the plugin's client was last loaded."""
        self._errors, self._first_route_error_index = PageErrors(), 0
        url = host.get_web_url()
        self._address = url.split("/")[2]
        service_urls = [service.url for service in host.home.services.values() if not service.is_redirected]
        packages = [client.package for client in self.clients]
        self.tab = Tab(browser, url, self.display, service_urls, packages=packages, now=now)
        self.tab.route_services(host.home.services)
        self.input = InputDriver(self.tab)
        self._coverage_probe = start_client_coverage(self.tab, host, self.clients)

    def boot(self) -> BootResult:
        self.host.transcript.append("open the web UI")
        self.tab.load()
        timeout_ms = STEP_TIMEOUT_SECONDS * 800  # Less than the timeout of the call itself.
        boot = self.tab.call("boot", BootResult, self.tab.url, self.conversation_ids["current"], timeout_ms)
        self.load_time = time.monotonic()
        if boot.is_ready:
            self.wait_until_idle()
        return boot

    def start(self) -> None:
        """Boot, and raise PageError if the UI does not become ready."""
        if not (boot := self.boot()).is_ready:
            causes = [error.message for error in boot.import_errors] + self.list_errors()
            raise PageError(f"the web UI does not start: {next(iter(causes), boot.screen_text)}")

    def reload(self) -> None:
        """Load the page again, in the same tab and with the same storage."""
        self.take_errors()
        if self._coverage_probe:
            self._coverage_probe.collect()
        self.tab.load(again=True)
        self._restart_app()

    def close(self) -> None:
        probe, self._coverage_probe = self._coverage_probe, None
        if probe:
            probe.collect()
        self.tab.close()

    def wait_until_idle(self) -> None:
        self.page_state = self.tab.call("waitUntilIdle", str)

    def set_theme(self, theme: Theme) -> None:
        """Emulate the system's color scheme, because the host's own setting would outlive this tab."""
        if theme != self.display.theme:
            self.display = replace(self.display, theme=theme)
            with self.tab.translate_errors():
                self.tab.page.emulate_media(color_scheme=theme)
            self.wait_until_idle()

    def set_width(self, width: int) -> None:
        if width != self.display.width:
            self.display = replace(self.display, width=width)
            with self.tab.translate_errors():
                self.tab.page.set_viewport_size({"width": width, "height": HEIGHT})
            self.wait_until_idle()

    def get_registrations(self) -> Registrations:
        return self.tab.call("getRegistrations", Registrations)

    def list_surfaces(self) -> list[Surface]:
        return self.tab.call("listSurfaces", list[Surface])

    def wait_for_surfaces(self, predicate: Callable[[list[Surface]], object] = lambda _: False) -> list[Surface]:
        """Return the surfaces once `predicate` accepts them, or the client has no work left that could add one.

        That work is an open request, or a timer that fires within REGISTRATION_TIMEOUT_SECONDS of loading.
        """

        def has_pending_work() -> bool:
            remaining_ms = (self.load_time + REGISTRATION_TIMEOUT_SECONDS - time.monotonic()) * 1000
            return remaining_ms > 0 and self.tab.call("hasPendingWork", bool, remaining_ms)

        while not predicate(self.list_surfaces()) and has_pending_work():
            wait_until(lambda: predicate(self.list_surfaces()) or not has_pending_work(), REGISTRATION_TIMEOUT_SECONDS)
            if not predicate(self.list_surfaces()):
                self.wait_until_idle()
        return self.list_surfaces()

    def set_client_loaded(self, is_loaded: bool) -> list[str]:
        """Unload or load the plugin's client in the running page. Return the host's failure messages."""
        self.tab.call("resetTimeoutCounts", object)
        failures = self.tab.call("setLoaded", list[str], is_loaded)
        self.load_time = time.monotonic()
        self.wait_until_idle()
        return failures

    @contextmanager
    def refresh_after_action(self, *, changes_host: bool) -> Iterator[None]:
        """Make a polling client fetch the state that the block produced, without waiting for its next poll.

        Unless `changes_host` is true, the block is taken to change that state only if the page sent a request.
        """
        self.tab.call("classifyTimeouts", object, True)
        request_count = self.tab.call("getRequestCount", int)
        yield
        self.wait_until_idle()
        self.tab.call("classifyTimeouts", object, False)
        if changes_host or self.tab.call("getRequestCount", int) > request_count:
            self.tab.call("firePollingTimers", object)
            self.wait_until_idle()

    def find_surface(self, name: str) -> Surface:
        """`name` is a full name, or a slot or id that only one surface has."""
        surfaces = self.wait_for_surfaces(lambda surfaces: any(name in (s.name, s.slot, s.key) for s in surfaces))
        matches = [s for s in surfaces if s.name == name] or [s for s in surfaces if name in (s.slot, s.key)]
        if len(matches) != 1:
            hint = format_suggestion(name, (surface.name for surface in matches or surfaces), "surfaces")
            raise PageError(f'"{name}" names {"several surfaces" if matches else "no surface"} of the plugin. {hint}')
        return matches[0]

    def show_conversation(self, conversation_id: str) -> None:
        """Open a conversation. Later routes return to it."""
        self.conversation_ids["current"], self.current_surface = conversation_id, None
        self.navigate([CHAT])

    def navigate(self, route: Sequence[NavigationStep]) -> None:
        self._follow_route(route)
        self.wait_until_idle()

    def open_surface(self, surface: Surface) -> MountedSurface | None:
        """Follow the route to `surface`. Return None if it is not mounted at the end."""
        self.host.transcript.append(f"open {surface.name}")
        self.current_surface = surface
        route = get_route(surface, self.list_surfaces(), self.host.home.plugin_name)
        is_expected = self._follow_route(route or [CHAT]) and route and not surface.needs_situation
        timeout_ms = _MOUNT_TIMEOUT_MS if is_expected else 0
        return self.tab.call("waitForSurface", MountedSurface | None, surface, timeout_ms)  # type: ignore[arg-type]

    def locate_surface(self, surface: Surface) -> MountedSurface | None:
        return self.tab.call("markSurface", MountedSurface | None, surface)  # type: ignore[arg-type]

    def perform(self, action: Action) -> None:
        """Run a step whose verb is one of PAGE_VERBS."""
        if action.open is None:
            self.input.perform(action, self._list_scopes())
            self.wait_until_idle()
            if self.page_state == "paused":  # The plugin has reloaded the page.
                self._restart_app()
        elif self.open_surface(surface := self.find_surface(action.open)) is None:
            raise PageError(next(iter(self.list_errors()), f"{surface.name} is registered, not shown"))

    def list_controls(self, surface: Surface | None) -> dict[ControlKey, PageControl]:
        """Return the controls of `surface`, and of the elements that the plugin has attached to the page."""
        return index_controls(self.tab.call("listControls", list[PageControl], surface))

    def name_control(self, control: PageControl) -> Element | None:
        """Return how a step names `control`, from the last `list_controls`. None if the pointer cannot reach it."""
        return self.input.name_control(control, self._list_scopes())

    def read_control(self, target: str | Element) -> PageControl:
        return self.input.read_control(target, self._list_scopes())

    def read_lines(self, surface: Surface | None) -> set[str]:
        """Return the text of `surface` and of the plugin's attached elements, or else of the page, unchanged."""
        return set(self.tab.call("readText", str, surface).splitlines())

    def read_text(self, surface_name: str | None = None, *, aria: bool = False) -> str:
        """Read a surface, or else the page. With `aria`, use the notation of Playwright's ARIA snapshots."""
        if surface_name is None:
            return self.read_nodes([SurfaceNode("body")], aria=aria)
        surface = self.find_surface(surface_name)
        if (mounted := self.locate_surface(surface)) is None:
            raise PageError(f"{surface.name} is not on the page. Add the step `open: {surface.name}`.")
        return self.read_nodes(mounted.nodes, aria=aria)

    def read_nodes(self, nodes: Sequence[SurfaceNode], *, aria: bool) -> str:
        lines = []
        self.normalize_page()
        with self.tab.translate_errors():
            for node in nodes:
                element = self.tab.page.locator(node.selector or "body")
                if not node.selector:
                    lines.append(f"- text: {node.text}" if aria else node.text)
                elif element.count():
                    lines.append(element.aria_snapshot() if aria else element.evaluate("e => e.innerText ?? ''"))
        text = "\n".join(line for line in lines if line)
        return self.normalize_paths(text) if aria else text

    def normalize_paths(self, text: str) -> str:
        """Replace this run's port and paths and the URLs of the host's bundles, and decode minified React errors."""
        text = _REACT_ERROR.sub(lambda match: f"React error #{match[1]}{_REACT_ERROR_DETAILS.get(match[1], '')}", text)
        text = _BUNDLE_URL.sub("its client bundle", text).replace(self._address, _DEFAULT_ADDRESS)
        return self.host.home.normalize_paths(text)

    def normalize_page(self, *, mask_secrets: bool = False) -> None:
        """Replace this run's paths and port in the DOM, and hide the elements that match `mask_selectors`."""
        home = self.host.home
        replacements = [(str(home.dsh), "~/.dsh"), (str(home.user), "~"), (self._address, _DEFAULT_ADDRESS)]
        replacements += [(secret, MASK) for secret in sorted(self.secrets, key=len, reverse=True) if mask_secrets]
        self.tab.call("replaceText", object, replacements, self.mask_selectors)

    def take_errors(self) -> PageErrors:
        """Return the page's errors since the previous call."""
        new_errors = self.tab.call("takeErrors", PageErrors)
        self._errors += new_errors
        return new_errors

    def list_route_errors(self) -> list[Notice]:
        """Return the exceptions that the plugin's route handlers have thrown in the host so far."""
        return [notice for notice in self.host.notices if notice.kind == "route-error"]

    def list_errors(self) -> list[str]:
        """Describe every exception of a route handler, crash of a surface, and uncaught error of the client so far."""
        errors = []
        for notice in self.list_route_errors()[self._first_route_error_index :]:
            location = self.host.home.find_plugin_location(notice.stack)
            errors.append((f"route handler error: {self.normalize_paths(notice.message)}", location))
        for kind, error in self._list_page_errors():
            if error.location or kind != _UNCAUGHT:
                errors.append((f"{kind}: {error.message}", self.format_location(error.location)))
        return list(dict.fromkeys(f"{message} ({location})" if location else message for message, location in errors))

    def list_crashes(self) -> list[Finding]:
        """Return the crashes of surfaces and the uncaught errors, other than the host's and a blocked request's."""
        findings = []
        for kind, error in self._list_page_errors():
            is_from_host = not error.location and (error.has_stack or error.message.startswith("AbortError"))
            if kind != _UNCAUGHT or not (is_from_host or error.is_network_error):
                finding = self.host.create_finding(self.normalize_paths(f"{kind}: {error.message}"))
                findings.append(replace(finding, location=self.format_location(error.location), code=PAGE_ERROR))
        return findings

    def forget_errors(self) -> None:
        self._errors, self._first_route_error_index = PageErrors(), len(self.list_route_errors())

    def has_crashed(self, surface: Surface) -> bool:
        self.take_errors()
        return any(crash.surface_name == surface.name for crash in self._errors.crashes)

    def format_location(self, location: SourceLocation | None) -> str:
        return format_location(location, self.clients, self.host.home.plugin_name) if location else ""

    def _list_page_errors(self) -> list[tuple[str, ClientError]]:
        if not self.tab.is_unresponsive:
            self.take_errors()
        crashes = [(f"{crash.surface_name} crashed", crash.error) for crash in self._errors.crashes]
        return crashes + [(_UNCAUGHT, error) for error in self._errors.uncaught]

    def _list_scopes(self) -> list[str]:
        """Return a selector for the elements of the current surface, if it is on the page."""
        mounted = self.current_surface and self.locate_surface(self.current_surface)
        return [", ".join(selectors)] if mounted and (selectors := mounted.selectors) else []

    def _restart_app(self) -> None:
        self.start()
        self.show_conversation(self.conversation_ids["current"])

    def _follow_route(self, route: Sequence[NavigationStep]) -> bool:
        """Close what the last route opened, and run these steps. Return False if a step finds no target."""
        self.input.reset_pointer()
        self.tab.call("undoNavigation", object)
        return all(self._run_step(verb, value) for verb, value in route)

    def _run_step(self, verb: str, value: Any) -> bool:
        if verb == "hover":
            return self.input.hover(value)
        if verb == "conversation":
            conversation_id = self.conversation_ids[value] or self.conversation_ids["current"]
            return self._run_in_page(verb, conversation_id) and self._run_in_page("loaded", conversation_id)
        return self._run_in_page(verb, value) and (verb != "blank" or self._run_in_page("loadedBlank", None))

    def _run_in_page(self, verb: str, value: object) -> bool:
        return self.tab.call("runNavigationStep", bool, verb, value, _NAVIGATION_TIMEOUT_MS)
