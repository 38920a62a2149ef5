"""One browser tab that can reach only the allowed URLs, with a timeout on every call."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec
from msgspec import Struct
lazy from playwright.sync_api import Browser, Dialog, Error, Page, Response, Route, TimeoutError

from dsh_conformance.browser.script import build_page_script
from dsh_conformance.browser.services import answer_route, build_url_pattern
from dsh_conformance.hosts.host import STEP_TIMEOUT_SECONDS
from dsh_conformance.system.errors import InfrastructureError
from dsh_fakes.services import ServiceRegistry

Theme = Literal["light", "dark"]
Language = Literal["en", "zh"]

WIDTH, HEIGHT = 1280, 800
_LOCALES = {"en": "en-US", "zh": "zh-CN"}
_CALL_SCRIPT = """async ([name, args]) => {
  try {
    return JSON.stringify({ value: (await window.__conformance[name](...JSON.parse(args))) ?? null },
      (_key, value) => (typeof value === 'string' ? value.toWellFormed() : value))
  } catch (error) {
    return JSON.stringify({ error: String(error) })
  }
}"""


class PageError(Exception):
    """A step failed in the page."""


class PageUnresponsiveError(PageError):
    """The page froze or crashed, so no further step can run."""


class DisplayOptions(Struct, frozen=True):
    theme: Theme = "light"
    language: Language = "en"
    scale: int = 1
    width: int = WIDTH


class _CallResult(Struct):
    value: msgspec.Raw = msgspec.Raw(b"null")
    error: str = ""


class Tab:
    def __init__(
        self, browser: Browser, url: str, display: DisplayOptions, allowed_urls: Sequence[str], **options: object
    ) -> None:
        self.url = url
        self._has_page = False
        self.is_unresponsive = False
        """Whether a call has timed out, or the page has crashed."""
        self._allowed_hosts = {urlsplit(address).netloc for address in (url, *allowed_urls)}
        self.blocked_urls: list[str] = []
        self.responses: list[Response] = []
        """Those that scripts have requested from an allowed URL."""
        self.browser_event_count = 0
        """Of dialogs, downloads, file choosers and new tabs."""
        self.aborted_request_count = 0
        """Of the requests that `block_paths` made fail."""
        self.dialog_count = 0
        self.dialog_answer: str | None = None
        """With None, the user cancels `confirm()` and `prompt()`."""
        self.trace_file: Path | None = None
        self.login_secrets = set(re.findall(r"token=([^&]+)", url))
        self._is_tracing = False
        self.routed_urls: set[str] = set()
        self._routed_patterns: list[re.Pattern[str]] = []
        bypass_rules = ",".join(["<-loopback>", *sorted(self._allowed_hosts)])
        self._context = browser.new_context(
            viewport={"width": display.width, "height": HEIGHT},
            device_scale_factor=display.scale,
            color_scheme=display.theme,
            locale=_LOCALES[display.language],
            timezone_id="UTC",
            reduced_motion="reduce",
            service_workers="block",
            accept_downloads=False,
            # Headless Chromium keeps its clipboard in memory, apart from that of the operating system.
            permissions=["clipboard-read", "clipboard-write"],
            # The proxy's name never resolves, so whatever does not bypass it fails, other local ports included.
            proxy={"server": "http://offline.invalid", "bypass": bypass_rules},
        )
        self._context.set_default_timeout(STEP_TIMEOUT_SECONDS * 1000)
        self._context.add_init_script(build_page_script(**options))
        self._context.on("requestfailed", lambda request: self._record_if_blocked(request.url))
        self.page = self._context.new_page()
        self.page.on("websocket", lambda socket: self._record_if_blocked(socket.url))
        self.page.on("response", self._record_response)
        self.page.on("dialog", self._answer_dialog)
        self.page.on("download", self._count_browser_event)
        self.page.on("filechooser", self._count_browser_event)
        self.page.on("popup", self._close_popup)
        with self.translate_errors():
            self.cdp_session = self._context.new_cdp_session(self.page)

    def start_trace(self) -> None:
        with self.translate_errors():
            self._context.tracing.start(snapshots=True)
        self._is_tracing = True

    def save_trace(self, directory: Path) -> None:
        """End the trace, if one is being recorded, and set `trace_file`. The file still has `login_secrets`."""
        if self._is_tracing:
            self._is_tracing, file = False, directory / f"trace-{uuid4()}.zip"
            with suppress(Error):
                self.login_secrets |= {cookie["value"] for cookie in self._context.cookies() if cookie["httpOnly"]}
                self._context.tracing.stop(path=file)
                self.trace_file = file

    def stop_scripts(self) -> None:
        """End an infinite loop, and run no further script. Chromium answers both commands during such a loop."""
        with self.translate_errors():
            self.cdp_session.send("Emulation.setScriptExecutionDisabled", {"value": True})
            self.cdp_session.send("Runtime.terminateExecution")

    def block_paths(self, is_blocked: Callable[[str], bool]) -> None:
        """Fail each request to the host whose path `is_blocked` accepts."""

        def abort_request(route: Route) -> None:
            self.aborted_request_count += 1
            route.abort()

        self._context.route(lambda url: is_blocked(urlsplit(url).path), abort_request)

    def route_services(self, services: ServiceRegistry) -> None:
        """Answer the page's requests to the URL of each redirected service in `services`."""
        for service in services.values():
            if service.is_redirected and service.url not in self.routed_urls:
                self.routed_urls.add(service.url)
                self._routed_patterns.append(pattern := build_url_pattern(service))
                self._context.route(pattern, partial(answer_route, self.page, services))

    def sleep(self, duration_seconds: float) -> None:
        with self.translate_errors():
            self.page.wait_for_timeout(duration_seconds * 1000)

    def load(self, *, again: bool = False) -> None:
        """Begin to load the page, unless it has been loaded and `again` is false."""
        try:
            if again or not self._has_page:
                response = self.page.goto(self.url, wait_until="commit")
                self._has_page = response is not None and response.ok
        except Error as error:
            reason = error.message.splitlines()[0].replace(self.url, "its URL")
            raise InfrastructureError(f"the browser could not open the web UI: {reason}") from None

    def call[T](self, name: str, return_type: type[T], *args: object) -> T:
        """Run a function of page/main.js."""
        # Unlike `evaluate`, this times out when the page is in an infinite loop.
        with self.translate_errors():
            handle = self.page.wait_for_function(_CALL_SCRIPT, arg=[name, msgspec.json.encode(args).decode()])
            result = msgspec.json.decode(handle.json_value(), type=_CallResult)
        if result.error:
            raise PageError(result.error)
        return msgspec.json.decode(result.value, type=return_type)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise Playwright's errors as PageUnresponsiveError or InfrastructureError."""
        try:
            yield
        except TimeoutError:
            self.is_unresponsive = True
            raise PageUnresponsiveError(f"the page did not respond for {STEP_TIMEOUT_SECONDS:g} s") from None
        except Error as error:
            if "crashed" in error.message:
                self.is_unresponsive = True
                raise PageUnresponsiveError("the page crashed") from None
            raise InfrastructureError(f"the browser failed: {error.message.splitlines()[0]}") from None

    def close(self) -> None:
        with suppress(Error):
            self._context.close()

    def _record_response(self, response: Response) -> None:
        if response.request.resource_type in ("fetch", "xhr", "eventsource") and response.request.method != "HEAD":
            self.responses.append(response)

    def _count_browser_event(self, _: object) -> None:
        self.browser_event_count += 1

    def _answer_dialog(self, dialog: Dialog) -> None:
        self._count_browser_event(dialog)
        self.dialog_count += 1
        with suppress(Error):
            if self.dialog_answer is None and dialog.type != "beforeunload":
                dialog.dismiss()
            else:
                dialog.accept(self.dialog_answer or dialog.default_value)

    def _close_popup(self, popup: Page) -> None:
        self._count_browser_event(popup)
        with suppress(Error):
            popup.close()

    def _record_if_blocked(self, url: str) -> None:
        if any(pattern.match(url) for pattern in self._routed_patterns):
            return
        parts = urlsplit(url)
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        if parts.scheme in ("http", "https", "ws", "wss") and parts.netloc not in self._allowed_hosts:
            self.blocked_urls += [] if address in self.blocked_urls else [address]
