"""Ordinary conversations keep working with the plugin installed."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec.structs import replace

from dsh_conformance.contract import Contract
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import Mounted, StartupRecord, UsageSession
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.home_directory import PROJECT_FILE
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.turn_errors import create_turn_finding, find_tool_error, find_turn_errors, run_follow_up_turn
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip
from dsh_fakes.agent import ECHO_TOOL, SAMPLE_IMAGE, FakeAgent, Notice, Turn
from dsh_fakes.wire import Reply, ToolCall, call
from dsh_reports.model import Finding

QUESTIONS = ("How do I run the tests?", "Thanks. Where does the build go?", "Rename it, please.", "Is that all?")
_REASONING = "The user needs a short answer."
_DECLARE_FIX = "If the plugin refuses this tool on purpose, list it under `blocks-tools` in conformance.yml."
_ERROR_CODES = ("QUOTA", "CONTEXT_WINDOW_EXCEEDED", "AUTH", "INVALID_CREDENTIAL", "MISSING_CREDENTIAL")
_READ_ONLY_CALLS = {"read": {"file_path": PROJECT_FILE}, "glob": {"pattern": "*.md"}, "job_list": {}}

usage_case = partial(
    case, control=Control.PLUGIN_FREE_HOST, isolation=Isolation.CONVERSATION, depends_on=("turns/text",)
)
"""Declares a case that takes a UsageSession."""


@usage_case(
    "turns/text",
    "Several text turns in a row must complete.",
    why="A plugin that calls a removed API mounts without an error, and then fails the turns.",
    fix="Do not throw from a listener or a prompt section. Each listener of a waterfall event must return `next()`.",
    depends_on=("tarball/mount",),
)
def check_text(contract: Contract, session: UsageSession) -> Findings:
    host = session.host
    agent = host.agent()
    for index, question in enumerate(QUESTIONS):
        turn = agent.say(question, Reply("Done.", reasoning=_REASONING if index % 2 else ""))
        if errors := find_turn_errors(host, turn):
            yield from errors
            break
        if "aborted" in turn.endings and not contract.continues_turns:
            fix = "If that is intended, set `continues-turns: true` in conformance.yml."
            message = "the plugin continued the turn until the user pressed Stop"
            yield host.create_finding(message, level="warn", fix=fix)


def _is_tool_offered(contract: Contract, startup: StartupRecord, name: str) -> bool:
    return name not in contract.blocks_tools and any(tool.name == name for tool in startup.inventory.tools)


def _find_tool_errors(host: Host, turn: Turn) -> list[Finding]:
    """A refusal that is not a programming error may be the plugin's purpose, so it only warns."""
    errors = [find_tool_error(host, turn, result.text) for result in turn.tool_results if result.is_error]
    return [error if is_defect else replace(error, level="warn", fix=_DECLARE_FIX) for error, is_defect in errors]


@usage_case(
    "turns/built-in-tool",
    "The host's own tools must still work.",
    why="A listener on tool events is in the path of every call, and providers permanently reject a conversation "
    "with a message between a call and its result.",
    fix="Return `next()` from tool listeners. List tools that you refuse on purpose under `blocks-tools`.",
)
def check_built_in_tool(contract: Contract, mounted: Mounted, session: UsageSession) -> Findings:
    if not (name := next((name for name in _READ_ONLY_CALLS if _is_tool_offered(contract, mounted, name)), None)):
        raise Skip("the plugin offers the model none of the host's reading tools")
    host = session.host
    agent, calls = host.agent(), (ToolCall(name, _READ_ONLY_CALLS[name]),)
    turn = agent.say("Look at the project.", Reply("Looking.", calls), Reply(calls=calls * 2, reasoning=_REASONING))
    turn.action = f"the model calls the host's {name} tool"
    yield from find_turn_errors(host, turn) or _find_tool_errors(host, turn) or run_follow_up_turn(host, agent)


@usage_case(
    "turns/subagent",
    "A subagent must complete its task.",
    why="Listeners and prompt sections also run for subagents, which lack state that a user's conversation has.",
    fix="Do not assume that every agent began with a message from the user.",
)
def check_subagent(contract: Contract, mounted: Mounted, session: UsageSession) -> Findings:
    if not _is_tool_offered(contract, mounted, "subagent"):
        raise Skip("the model is not offered the subagent tool")
    host = session.host
    agent = host.agent()
    turn = agent.say("Have someone check it.", call("subagent", description="Check", prompt="Check the build."))
    turn.action = "the model delegates to a subagent"
    notices = [notice for notice in turn.notices if notice.kind == "turn-error"]
    errors = [create_turn_finding(host, turn, notice.message, notice.stack) for notice in notices]
    errors = errors or find_turn_errors(host, turn) or _find_tool_errors(host, turn)
    yield from errors or run_follow_up_turn(host, agent)


@usage_case(
    "turns/concurrent",
    "Two conversations must be able to run at once.",
    why="One host serves every conversation, so a module-level variable is shared by all of them.",
    fix="Key state by the session's id.",
)
def check_concurrent(session: UsageSession) -> Findings:
    agents = [session.host.agent(), session.host.agent()]
    with ThreadPoolExecutor(2) as executor:
        for question in QUESTIONS[:2]:
            for turn in list(executor.map(FakeAgent.say, agents, [question] * 2)):
                turn.action += " in two conversations at once"
                yield from find_turn_errors(session.host, turn)


@usage_case(
    "turns/stop",
    "Stop must end the turn, during a reply or a tool call, and the next turn must complete.",
    why="An agent that continues after Stop spends tokens and changes files against the user's will.",
    fix="Read the reason in `turn/end`, and do not follow up on an aborted turn.",
)
def check_stop(session: UsageSession) -> Findings:
    host = session.host
    for phase, reply in (("the reply", Reply("Let me thi", stop=True)), ("a tool call", call(ECHO_TOOL, stop=True))):
        agent = host.agent()
        agent.register_echo_tool()
        turn = agent.say("Start a long job.", reply)
        turn.action = f"press Stop during {phase}"
        if "aborted" not in turn.endings and not turn.errors:
            continue  # The plugin refused the tool, so Stop was never pressed.
        if len(turn.requests) + len(agent.wait_until_idle().requests) > 1:
            yield host.create_finding("the agent sent another request after Stop", action=turn.action)
        yield from find_turn_errors(host, turn, ending="aborted") or run_follow_up_turn(host, agent)


@usage_case(
    "turns/approval",
    "A tool call that needs approval must get a decision, from the user or from the plugin.",
    why="The host treats a listener's error as a refusal and logs nothing, so no such call can ever be approved.",
    fix="In a listener for `approval/request`, return an outcome or `next()`, and do not throw.",
)
def check_approval(mounted: Mounted, session: UsageSession) -> Findings:
    if not any(row.id == "approval" and row.state == "active" for row in mounted.rows):
        raise Skip("this profile asks for no approvals")
    host = session.host
    agent = host.agent()
    agent.register_echo_tool()
    turn = agent.say("Change the file.", call(ECHO_TOOL, text="Write notes.md", ask=True))
    turn.action = "a tool call asks for the user's approval"
    if errors := find_turn_errors(host, turn):
        yield from errors
    elif any(result.text == "unavailable" for result in turn.tool_results):
        cause = next((n for n in turn.notices if n.kind == "approval-error"), Notice("", "a listener gave no outcome"))
        message = f"the user is never asked, and the call is refused: {cause.message}"
        finding = create_turn_finding(host, turn, message, cause.stack)
        is_offline = any(notice.kind == "connection" for notice in turn.notices)
        yield replace(finding, level="warn") if is_offline else finding


@usage_case(
    "turns/model-error",
    "A conversation must continue after the provider has failed.",
    why="A failed turn has no reply and no usage, which code that reads the last turn often assumes.",
    fix="Handle a turn that ended in an error: it has no reply and no usage.",
)
def check_model_error(context: JobContext, session: UsageSession) -> Findings:
    # Code that handles one kind of failure names its error code.
    codes = [code for code in _ERROR_CODES if context.is_control or source_matches(context.package, rf"\b{code}")]
    for code in (Reply().error_code, *codes):
        if errors := _fail_request_and_continue(session.host, code):
            action = f"the provider fails with {code}, then another message"
            yield from (replace(error, action=action) for error in errors)
            break


def _fail_request_and_continue(host: Host, error_code: str) -> list[Finding]:
    agent = host.agent()
    turn = agent.say("Try this.", Reply(error="the provider is unavailable", error_code=error_code, usage=None))
    crashes = [error for error in turn.errors if is_runtime_error(error.message, error.stack)]
    try:
        errors = [create_turn_finding(host, turn, error.message, error.stack) for error in crashes]
        return errors or run_follow_up_turn(host, agent)
    except HostFault as fault:
        return [fault.finding]


@usage_case(
    "turns/attachment",
    "A message with an image must complete.",
    why="Not every content block has `text`.",
    fix="Check each block's `type`.",
)
def check_attachment(session: UsageSession) -> Findings:
    agent = session.host.agent()
    turn = agent.say("What is in this picture?", images=[SAMPLE_IMAGE])
    turn.action += " with an image"
    yield from find_turn_errors(session.host, turn) or run_follow_up_turn(session.host, agent)
