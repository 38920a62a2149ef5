"""The steps that act."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import UNSET

from dsh_conformance.contract.steps import PAGE_VERBS, Action, Word
from dsh_conformance.hosts.bridge.records import WriteFault
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.host import STEP_TIMEOUT_SECONDS
from dsh_conformance.hosts.plugin_update import update_plugin
from dsh_conformance.hosts.services import build_responses, get_service
from dsh_conformance.hosts.turn_errors import find_turn_errors, require_sandbox
from dsh_conformance.hosts.web_client import send_web_request
from dsh_conformance.steps.crashes import find_turn_crashes
from dsh_conformance.steps.demo import add_demo_agents, get_demo, get_demo_time_ms, seed_demo
from dsh_conformance.steps.errors import ExpectationError, HostLimitError, InvalidStepError
from dsh_conformance.steps.model_script import build_script, build_subagent_script, list_called_tools
from dsh_conformance.steps.paths import read_attachments, resolve_path, write_files
from dsh_conformance.steps.state import StepResponse, StepState
from dsh_conformance.steps.terminal import TerminalDriver
from dsh_fakes.agent import ECHO_TOOL, Turn
from dsh_fakes.model import DEFAULT_SCRIPT_KEY
from dsh_fakes.wire import extract_text

_MODEL_ROW_ID = "agent-default-model"
_MESSAGE_SOURCES: dict[str | None, dict[str, Any]] = {
    "notice": {"kind": "plugin:conformance", "form": "notice", "summary": "A notice"},
    "skill": {"kind": "skill-invocation", "name": "example", "form": "instructions"},
}


def run_word(state: StepState, terminal: TerminalDriver | None, word: Word) -> None:
    match word:
        case "compact":
            result = state.agent.command("/compact").result
            if not result or result.kind != "success":
                raise HostLimitError(f"the host did not compact the conversation: {result.text if result else ''}")
        case "restart" if terminal:
            terminal.start_app(())
        case "restart":
            _ = state.host
            state.stop_host()
            state.agent.wait_until_idle()
        case "update":
            _update_plugin(state)
        case "stop" | "kill":
            _ = state.host
            state.stop_host(kill=word == "kill")
        case "reload":
            row_ids = state.session.spec.row_ids
            for ordered_ids, disabled in ((row_ids[::-1], True), (row_ids, None)):
                for row_id in ordered_ids:
                    state.host.update_row(row_id, disabled=disabled)
        case "refresh":
            state.reload_page()
        case "demo":
            _seed_demo(state)
        case "end-input" if terminal:
            terminal.host.process.close_input()


def run_action(state: StepState, terminal: TerminalDriver | None, step: Action) -> None:
    session = state.session
    if step.say is not None:
        _run_turn(state, step, partial(state.agent.say, source=_MESSAGE_SOURCES.get(step.sender)), step.say)
    elif step.command is not None:
        _run_turn(state, step, state.agent.command, step.command)
    elif step.rename is not None:
        state.host.bridge.set_title(state.agent.id, step.rename)
    elif step.generate_title is not None:
        if not state.host.bridge.finish_title_generation(state.agent.id, step.generate_title):
            session.home.transcript.append("  no title arrives: generation has not begun, or a rename cancelled it")
    elif step.switch is not None:
        _switch_conversation(state, step.switch)
    elif step.fork is not None:
        session.add_agent(step.fork, state.agent.fork())
        _switch_conversation(state, step.fork)
    elif step.use_model is not None:
        _use_model(state, *step.use_model.split("/", 1))
    elif step.config is not None:
        _save_config(state, step.row or session.plugin.main_row_id, step.config)
    elif step.env is not None:
        session.set_env(step.env)
    elif step.files is not None:
        write_files(session.home, step.files)
    elif step.serve is not None:
        get_service(step.serve, session.home).set_responses(build_responses(step.replies, {}))
        if state.web_ui:
            state.web_ui.tab.route_services(session.home.services)
    elif step.fail_write is not None:
        state.host.bridge.fail_next_write(WriteFault(step.fail_write, step.of_text))
    elif step.request is not None:
        _send_request(state, step, step.request)
    elif step.display is not None:
        state.set_display(step.display)
    elif step.verb in PAGE_VERBS:
        state.page.perform(step)
    elif terminal and step.start is not None:
        directory = resolve_path(session.home, step.folder or ".")
        directory.mkdir(parents=True, exist_ok=True)
        terminal.start_app(step.start, directory)
    elif terminal and step.type is not None:
        terminal.type_line(step.type, step.model)


def _run_turn(state: StepState, step: Action, send: Callable[..., Turn], text: str) -> None:
    host, script = state.host, build_script(step.model, state.default_usage)
    state.reject_pending_approval()
    if step.approve == "later":
        state.hold_approval()
    host.user.approves, host.user.answers = step.approve is True, list(step.answers)
    host.model.set_script(DEFAULT_SCRIPT_KEY, build_subagent_script(step.model))
    if ECHO_TOOL in list_called_tools(step.model) and state.agent.id not in state.echo_conversation_ids:
        state.agent.register_echo_tool()
        state.echo_conversation_ids.add(state.agent.id)
    state.last_turn_request_index = len(host.model.requests)
    if step.stop_after:
        host.bridge.schedule_stop(step.stop_after)
    turn = send(text, *script, images=read_attachments(state, step.attach))
    state.turn_crashes += find_turn_crashes(host, turn, state.session.plugin.package)
    state.last_turn, result = (step, turn), None if step.may_fail else turn.result
    if result:
        state.last_command_error = f"{text} had returned an error: {result.text}" if result.kind == "error" else ""
    if result and result.kind == "unknown":
        raise ExpectationError(f"the host has no command {text.split()[0]}")
    uses_other_model = any(patch.get("id") == _MODEL_ROW_ID for patch in state.session.patches)
    scripted_errors = {reply.error for reply in script}
    is_scripted = uses_other_model or all(error.message in scripted_errors for error in turn.errors)
    if (result and result.kind == "threw") or not is_scripted:
        raise HostFault(find_turn_errors(host, turn, ending=None)[0])
    state.require_tools(step.model, turn.all_requests)
    require_sandbox(turn)
    state.response = _get_response(turn)


def _get_response(turn: Turn) -> StepResponse | None:
    if turn.result:
        return StepResponse(turn.result.text, turn.result.kind != "success")
    if results := turn.tool_results:
        return StepResponse(results[-1].text, results[-1].is_error)
    if turn.errors:
        return StepResponse(turn.errors[-1].message, is_error=True)
    replies = [event.data["message"]["content"] for event in turn.events if event.type == "assistant/message"]
    return StepResponse(extract_text(replies[-1]), is_error=False) if replies else None


def _switch_conversation(state: StepState, name: str) -> None:
    state.conversation_name = name
    conversation_id = state.agent.id
    if state.web_ui:
        state.web_ui.show_conversation(conversation_id)


def _use_model(state: StepState, provider: str, model: str) -> None:
    config = {"provider": provider, "model": model}
    state.session.patches.append({"id": _MODEL_ROW_ID, "config": config})
    if state.session.current_host:
        state.host.update_row(_MODEL_ROW_ID, config=config)


def _save_config(state: StepState, row_id: str, changes: Mapping[str, Any]) -> None:
    """A field that is None in `changes` is removed."""
    state.response = None
    if row_id != state.session.plugin.main_row_id:
        _ = state.host
    config = {**state.session.get_config(row_id), **changes}
    kept = {key: value for key, value in config.items() if value is not None or key not in changes}
    state.session.set_config(kept, row_id)
    state.patch_files = state.read_patch_files()
    if row_id == state.session.plugin.main_row_id:
        state.config = kept


def _seed_demo(state: StepState) -> None:
    """The page's clock stops just after the last conversation, as it does for screenshots."""
    if state.page_time_ms:
        raise InvalidStepError("`demo` may come only once in a scenario.")
    state.close_page()
    session, demo = state.session, get_demo(state.session.plugin.contract)
    if demo.conversations[-1].title not in session.conversation_ids:
        # As for screenshots, the clock is set before the plugin loads, unless an earlier step has started the host.
        host = state.host if session.current_host else session.start_host(wait=False)
        add_demo_agents(session, seed_demo(host, demo))
        session.apply_exploration_guards()
    state.conversation_name, state.page_time_ms = demo.conversations[-1].title, get_demo_time_ms(demo)


def _update_plugin(state: StepState) -> None:
    session = state.session
    if session.plugin.package.target.kind == "link":
        raise HostLimitError("a linked plugin is not updated by the package manager")
    _ = state.host
    session.mark_dirty()
    session.simulates_restarts = False
    state.stop_host()
    update_plugin(session.home, session.plugin)
    state.agent.wait_until_idle()


def _send_request(state: StepState, step: Action, line: str) -> None:
    method, _, target = ("GET", "", line) if line.startswith("/") else line.partition(" ")
    timeout = step.within if step.within is not UNSET and step.within else STEP_TIMEOUT_SECONDS
    response = send_web_request(
        state.host, method, target, step.body, headers=step.headers, is_logged_in=step.login, timeout_seconds=timeout
    )
    state.session.home.transcript.append(f"  {response.status} {response.text[:200]}")
    state.host.assert_alive()  # The notice of a handler's error may arrive after its response.
    text = response.text if response.is_success else f"{response.status} {response.text}"
    state.response = StepResponse(text, not response.is_success, response)
