"""What the plugin does to the text that the model receives."""

from itertools import pairwise

from dsh_conformance.cases.turns.conversation import QUESTIONS, usage_case
from dsh_conformance.contract import Contract
from dsh_conformance.engine.case import Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.template_injection import PROJECT_FILES, inject_into_notes, inject_into_project
from dsh_conformance.fixtures.startup import Mounted, UsageSession
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.turn_errors import PROMPT, find_turn_errors, run_follow_up_turn
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip
from dsh_fakes.agent import ECHO_TOOL
from dsh_fakes.wire import Message, Request, call
from dsh_reports.model import Finding, Level

_TEMPLATE_TEXT = "你好，世界 🎉 {{name}} {{ not a variable }} ${x} %s"
_HOST_SOURCE_KINDS = ("user", "model", "tool", "time-context")


@usage_case(
    "turns/odd-text",
    "Chinese, emoji and {{braces}} from the user, the model, a tool or a file must not break later turns.",
    why="The host reads {{...}} in a prompt section as a variable, and fails every turn while it is there.",
    fix="Give a section that quotes such text `interpolate: false`, or pass the text as a prompt variable.",
)
def check_template_text(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    host, text = session.host, _TEMPLATE_TEXT
    agent = host.agent()
    agent.register_echo_tool()
    for message, *replies in ((text,), ("Say it back.", text), ("Echo it.", call(ECHO_TOOL, text=text))):
        turn = agent.say(str(message), *replies)
        if errors := find_turn_errors(host, turn) or run_follow_up_turn(host, agent):
            yield from errors
            return None
        if "\ufffd" in turn.requests[-1].text and "\ufffd" not in mounted.first_request.text:
            yield host.create_finding("the text reaches the model with U+FFFD in it", action=turn.action)
    if errors := run_follow_up_turn(host, host.agent()):
        yield from errors
        return None
    fills_prompt = not context.is_control and source_matches(context.package, "systemPrompt")
    # A README that mentions braces offers the plugin's notes as templates.
    is_traced = fills_prompt and b"{{" not in context.package.files.get("README.md", b"")
    read_paths = host.record_reads(lambda: host.agent().say(PROMPT)).files if is_traced else []
    notes = inject_into_notes(host.home, text, host.model.requests[-1].text, read_paths)
    for location, injection in {PROJECT_FILES: inject_into_project(host.home, text), **notes}.items():
        with injection:
            errors = _run_first_turn(host, location)
        if errors:
            yield from errors
            return None
    # A plugin may read the project only once, as it mounts.
    if fills_prompt and source_matches(context.package, r"process\.cwd\(|child_process|README"):
        with context.acquire_session(mounted.spec) as new_session, inject_into_project(new_session.home, text):
            yield from _run_first_turn(new_session.host, f"{PROJECT_FILES}, start the host there")


def _run_first_turn(host: Host, location: str) -> list[Finding]:
    turn = host.agent().say(PROMPT)
    turn.action = f"write {{{{name}}}} in {location}, start a conversation"
    return find_turn_errors(host, turn)


@usage_case(
    "turns/prompt-growth",
    "What the model was sent should stay as it is from one request to the next.",
    why="A changed prefix misses the provider's cache, and a changed system prompt is appended whole each time.",
    fix="Keep clocks and counters out of prompt sections. If it is intended, set `rewrites-history: true`.",
)
def check_prompt_growth(contract: Contract, mounted: Mounted, session: UsageSession) -> Findings:
    requests = [turn.requests[0] for turn in map(session.host.agent().say, QUESTIONS) if turn.requests]
    if len(requests) < len(QUESTIONS):
        raise Skip("not every turn reached the model")
    if change := find_request_change(contract, session.host, requests):
        yield change
    pairs = list(pairwise(requests))
    first_size = max(_count_characters(mounted.first_request) - _count_characters(mounted.control.request), 0)
    new_messages = [message for before, after in pairs for message in after.messages[len(before.messages) :]]
    later_size = sum(len(message.text) for message in new_messages if _is_from_plugin(message)) // len(pairs)
    return f"adds {first_size:,} characters to the first request, and {later_size:,} to each later one"


def find_request_change(contract: Contract, host: Host, requests: list[Request]) -> Finding | None:
    """`requests` are the first of each of several turns in one conversation."""
    pairs, message = list(pairwise(requests)), ""
    if all(before.prompt != after.prompt for before, after in pairs):
        message = "the system prompt differs in every request"
    elif not all(_is_prefix(before, after) for before, after in pairs[1:]):
        message = "messages or tools that the model was already sent are changed"
    if message and contract.rewrites_history is not True:
        level: Level = "warn" if contract.rewrites_history is None else "fail"
        return host.create_finding(message, action=f"{len(requests)} turns", level=level)
    return None


def _is_prefix(before: Request, after: Request) -> bool:
    sent = [(message.role, message.content) for message in before.messages]
    return before.tools == after.tools and sent == [(m.role, m.content) for m in after.messages[: len(sent)]]


def _count_characters(request: Request) -> int:
    return len(request.text) + sum(len(f"{tool.name}{tool.description}{tool.parameters}") for tool in request.tools)


def _is_from_plugin(message: Message) -> bool:
    return not (isinstance(message.source, dict) and message.source.get("kind") in _HOST_SOURCE_KINDS)


@usage_case(
    "turns/complete-prompt",
    "Another contributor's `complete: true` section must still be the whole prompt.",
    why="Presets rely on it to give the model exactly their own instructions.",
    fix="Add text with `systemPrompt.section()`, not by patching the service or the request.",
)
def check_complete_prompt(session: UsageSession) -> Findings:
    host, expected = session.host, "You are a terse assistant."
    agent = host.agent()
    host.bridge.add_complete_section(agent.id, expected)
    turn = agent.say(QUESTIONS[0])
    turn.action = "another contributor adds a section with `complete: true`"
    if any("multiple complete" in error.message for error in turn.errors):
        raise Skip("the plugin's own section is the whole prompt")
    if errors := find_turn_errors(host, turn):
        yield from errors
    elif (prompt := turn.requests[0].prompt) != expected:
        message = f"the prompt also holds: {prompt.replace(expected, '').strip()[:200]}"
        yield host.create_finding(message, action=turn.action)
