"""What steps remember beyond their session: the current conversation, the last response and the open page."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace
lazy from playwright.sync_api import Browser

from dsh_conformance.browser.launch import launch_browser
from dsh_conformance.browser.navigation import DEMO_ROUTE
from dsh_conformance.browser.tab import DisplayOptions
from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.steps import Action, Display, ModelReply
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.web_client import WebResponse
from dsh_conformance.steps.crashes import find_notice_crashes
from dsh_conformance.steps.demo import get_delivery_title, get_demo
from dsh_conformance.steps.errors import ExpectationError
from dsh_conformance.steps.model_script import DEFAULT_USAGE, list_called_tools
from dsh_fakes.agent import FakeAgent, Notice, Turn
from dsh_fakes.wire import Request, Usage
from dsh_reports.model import Finding
lazy from dsh_conformance.browser.web_ui import WebUi

CONVERSATION_VARIABLE = "CONVERSATION_ID"


@dataclass(frozen=True)
class StepResponse:
    """What a command, a tool, the model or a route returned."""

    text: str
    is_error: bool
    web_response: WebResponse | None = None


class StepState:
    """The host starts at the first step that needs it, so earlier steps can set its config, variables and files."""

    def __init__(self, session: Session, conversation_name: str, web_ui: WebUi | None) -> None:
        self.session = session
        self.conversation_name = conversation_name
        self.web_ui = web_ui
        self.captured: dict[str, str] = {}
        """The variables that patterns have defined."""
        self.response: StepResponse | None = None
        self.last_turn: tuple[Action, Turn] | None = None
        """The last `say` or `command`, and what followed from it."""
        self.last_turn_request_index = 0
        self.last_command_error = ""
        """Describes the last command that was to succeed, if it returned an error."""
        self.turn_crashes: list[Finding] = []
        """Those of the commands and tool calls since the first step."""
        self.echo_conversation_ids: set[str] = set()
        self.settings: Mapping[str, Setting] = session.plugin.contract.settings
        self.config = session.plugin.get_row_config(session.home)
        """The main row's config, as the steps have set it."""
        self.patch_files: dict[Path, bytes] = {}
        """Their content after the last start or `config` step."""
        self.default_usage: Usage | None = DEFAULT_USAGE
        self.defers_titles = False
        self.page_time_ms = 0
        """Where the page's clock is stopped. With 0 it runs."""
        self.display = web_ui.display if web_ui else DisplayOptions()
        self.records_trace = False
        self.on_page_open: Callable[[WebUi], object] = lambda _: None
        """Called with each new tab, before it loads the page."""
        self.prepared: tuple[Host, bool] | None = None
        """The last host that a step used, and `defers_titles` at that time."""
        self._first_notice_indexes = {host: len(host.notices) for host in session.home.hosts}
        self._browser_stack = ExitStack()
        self._browser: Browser | None = None
        self._pending_approval: tuple[Host, FakeAgent] | None = None

    @property
    def variables(self) -> dict[str, str]:
        env = {name: value for name, value in self.session.env.items() if value is not None}
        conversation_id = self.session.conversation_ids.get(self.conversation_name)
        conversation = {CONVERSATION_VARIABLE: conversation_id} if conversation_id else {}
        return self.session.home.variables | conversation | env | self.captured

    @property
    def host(self) -> Host:
        """The session's host, with the plugin loaded."""
        host = self.session.host if self.session.current_host else self.start_host()
        self._prepare_host(host)
        return host

    @property
    def agent(self) -> FakeAgent:
        """The current conversation, which is created or resumed if necessary."""
        _ = self.host
        return self.session.get_agent(self.conversation_name)

    @property
    def page(self) -> WebUi:
        """The web UI. It opens on the current conversation."""
        if self.web_ui is None:
            conversation_id, contract = self.agent.id, self.session.plugin.contract
            self._browser = self._browser or self._browser_stack.enter_context(
                launch_browser(self.session.spec.temp_scope)
            )
            self.web_ui = ui = WebUi(self._browser, self.host, display=self.display, now=self.page_time_ms)
            ui.secrets = contract.secrets
            if self.records_trace:
                ui.tab.start_trace()
            self.on_page_open(ui)
            ui.conversation_ids["current"] = conversation_id
            ui.start()
            ui.show_conversation(conversation_id)
            if self.page_time_ms:
                ui.conversation_ids["delivery"] = self.session.conversation_ids[get_delivery_title(get_demo(contract))]
                ui.navigate(DEMO_ROUTE)
        return self.web_ui

    def reload_page(self) -> None:
        """Open the page if it is not open, or has frozen."""
        if self.web_ui and not self.web_ui.tab.is_unresponsive:
            self.web_ui.reload()
        else:
            self.close_page()
            _ = self.page

    def set_display(self, changes: Display) -> None:
        """The language of a tab is fixed, so a change closes the page."""
        previous, self.display = self.display, replace(self.display, **msgspec.to_builtins(changes))
        if self.display.language != previous.language:
            self.close_page()
        elif self.web_ui:
            self.web_ui.set_theme(self.display.theme)
            self.web_ui.set_width(self.display.width)

    def read_patch_files(self) -> dict[Path, bytes]:
        home = self.session.home
        paths = (home.patch_file, home.dsh / home.patch_file.name)
        return {path: path.read_bytes() if path.exists() else b"" for path in paths}

    def find_broken_rows(self) -> list[Finding]:
        """Return a finding for each row of the plugin that has not loaded, if the host is running."""
        return self.host.find_broken_rows(self.session.spec.row_ids) if self.session.is_running else []

    def sleep(self, duration_seconds: float) -> None:
        """Raise HostExitedError if the host ends meanwhile."""
        if self.web_ui and self.web_ui.tab.routed_urls:
            # Playwright answers the page's requests to those URLs only during one of its own calls.
            self.web_ui.tab.sleep(duration_seconds)
            duration_seconds = 0
        if not (host := self.session.current_host):
            time.sleep(duration_seconds)
        elif host.process.wait(duration_seconds):
            host.assert_alive()

    def list_notices(self, host: Host) -> list[Notice]:
        """Return the notices that `host` has sent since the first step."""
        return host.notices[self._first_notice_indexes.get(host, 0) :]

    def find_refusal(self) -> str | None:
        """Describe the first action, other than a connection, that confinement has refused since the first step."""
        notices = (*self.list_notices(host) for host in self.session.home.hosts)
        return next((self.session.home.normalize_paths(n.message) for n in notices if n.kind == "refusal"), None)

    def list_crashes(self) -> list[Finding]:
        """Return the programming errors in the plugin's code, and the schema violations, since the first step."""
        hosts = self.session.home.hosts
        notice_crashes = (*find_notice_crashes(host, self.list_notices(host)) for host in hosts)
        return [*self.turn_crashes, *notice_crashes, *(self.web_ui.list_crashes() if self.web_ui else ())]

    def forget_errors(self) -> None:
        """Treat the next step as the first one, so that earlier crashes and notices do not fail it."""
        self._first_notice_indexes = {host: len(host.notices) for host in self.session.home.hosts}
        self.turn_crashes = []
        if self.web_ui:
            self.web_ui.forget_errors()

    def require_tools(self, replies: Sequence[ModelReply], requests: Sequence[Request]) -> None:
        """Raise ExpectationError if `replies` call a tool that no request has. The host tells only the model."""
        if not (called_names := list_called_tools(replies)):
            return
        tools = [*request.tools for request in requests]
        if not tools and self.conversation_name in self.session.list_open_names():
            tools = self.host.bridge.get_inventory(self.agent.id).tools
        names = {str(tool.name) for tool in tools}
        if unknown := next((name for name in called_names if name not in names), None):
            hint = format_suggestion(unknown, sorted(names), "tools")
            raise ExpectationError(f'the script calls the tool "{unknown}", which the model is not offered. {hint}')

    def start_host(self, *arguments: str, cwd: Path | None = None) -> Host:
        # Instrumentation begins with a call that needs a loaded host.
        host = self.session.start_host(*arguments, cwd=cwd, wait=self.session.spec.instrumentation != "none")
        self.wait_unless_app_exits(host.wait_until_loaded)
        self._prepare_host(host)
        return host

    def stop_host(self, *, kill: bool = False) -> None:
        """The next step that needs a host starts one."""
        self.close_page()
        if not kill:
            self.reject_pending_approval()
        self.echo_conversation_ids.clear()
        self.session.restart_host(kill=kill)

    def hold_approval(self) -> None:
        """Make the next turn of the current conversation return as soon as it asks for an approval."""
        self._pending_approval = (self.host, self.agent)
        self.host.bridge.hold_approval(is_held=True)

    def reject_pending_approval(self) -> None:
        """Wait for the end of the turn that `hold_approval` interrupted, if there is one."""
        pending, self._pending_approval = self._pending_approval, None
        if pending and pending[0].process.exit_code is None:
            host, agent = pending
            host.bridge.hold_approval(is_held=False)
            host.bridge.wait_until_idle(agent.id)

    def close(self) -> None:
        """Leave the session as the next user of it expects."""
        with self._browser_stack:
            self.close_page()
        self._browser = None
        try:
            self.reject_pending_approval()
        except HostFault:
            self.session.mark_dirty()

    def close_page(self) -> None:
        web_ui, self.web_ui = self.web_ui, None
        if web_ui:
            web_ui.close()

    def wait_unless_app_exits(self, wait: Callable[[], object]) -> None:
        """A terminal bundle may end the process at any time. `expect: exit` checks its status."""
        try:
            wait()
        except HostExitedError as error:
            if error.was_killed or not self.session.plugin.contract.terminal:
                raise

    def _prepare_host(self, host: Host) -> None:
        if self.prepared != (host, self.defers_titles):
            self.prepared = (host, self.defers_titles)
            self.patch_files = self.read_patch_files()
            self.wait_unless_app_exits(host.bridge.track_requests)
            self.wait_unless_app_exits(lambda: host.bridge.defer_title_generation(is_deferred=self.defers_titles))
