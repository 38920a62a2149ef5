"""Find the errors of a turn, and describe them as findings."""

from msgspec.structs import replace

from dsh_conformance.hosts.confinement import REFUSAL_FIX
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.releases.removed_apis import LOG_FIELD
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.system.errors import InfrastructureError
from dsh_fakes.agent import FakeAgent, Turn
from dsh_reports.model import Finding

PROMPT = "Hello. What can you do in this project?"
_REJECTED_REQUEST_FIX = "Correct what the message names. A real provider rejects every such request."
_NO_SANDBOX = "no sandbox backend is usable on this host"
"""The host's own message. Its job runner drops the error's code."""
_NO_QUESTION_PROVIDER = "no user-questions provider is registered"


class NoSandboxError(InfrastructureError):
    """The host has no sandbox for shell commands on this machine."""


def list_tool_error_codes(turn: Turn) -> list[str]:
    """Return the host's code for each tool call of `turn` that the host itself failed."""
    results = (event.data for event in turn.events if event.type == "tool/result")
    return [str(result["error"].get("code")) for result in results if result.get("error")]


def require_sandbox(turn: Turn) -> None:
    """Raise NoSandboxError if the host refused to run a shell command in `turn` for lack of a sandbox."""
    errors = [result.text for result in turn.tool_results if result.is_error] + [e.message for e in turn.errors]
    errors += [turn.result.text] if turn.result else []
    if any(_NO_SANDBOX in error for error in errors):
        raise NoSandboxError(
            "the host did not run a shell command, because this machine has no sandbox for it. "
            "On Linux, install bubblewrap or use a kernel with Landlock."
        )


def find_tool_error(host: Host, turn: Turn, text: str) -> tuple[Finding, bool]:
    """Return a finding for the tool error `text`, and whether it is a programming error rather than a refusal."""
    stack = next((n.stack for n in turn.notices if n.kind == "tool-error" and n.message in text), "")
    is_invalid_output = "INVALID_TOOL_OUTPUT" in list_tool_error_codes(turn)
    is_programming_error = is_invalid_output or bool(stack and is_runtime_error(text, stack))
    return create_turn_finding(host, turn, text, stack), is_programming_error


def mentions_undefined(message: str) -> bool:
    return "undefined" in message or "is not iterable" in message


def create_turn_finding(host: Host, turn: Turn, message: str, stack: str = "") -> Finding:
    """A failure, unless it came from what this run lacks and users have: a network, or a way to answer."""
    refused = [notice.message for notice in turn.notices if notice.kind == "connection"]
    if refused and not is_runtime_error(message, stack):
        message += f" (dsh-conformance blocked its connection to {refused[0]})"
        return host.create_finding(message, action=turn.action, stack=stack, level="warn")
    if refusal := next((notice.message for notice in turn.notices if notice.kind == "refusal"), None):
        message += f" (confinement refused {refusal})"
        return host.create_finding(message, action=turn.action, stack=stack, level="warn", fix=REFUSAL_FIX)
    if _NO_QUESTION_PROVIDER in message:
        message += " (the fake user cannot answer on this host)"
        return host.create_finding(message, action=turn.action, level="warn")
    finding = host.create_finding(message, action=turn.action, stack=stack)
    read_stacks = (notice.stack for notice in turn.notices if notice.kind == "removed-field-read")
    if mentions_undefined(message) and any(map(host.home.find_plugin_location, read_stacks)):
        return LOG_FIELD.explain(finding)
    is_rejected = any(request.rejection and request.rejection in message for request in turn.all_requests)
    return replace(finding, fix=_REJECTED_REQUEST_FIX) if is_rejected else finding


def find_turn_errors(host: Host, turn: Turn, *, ending: str | None = "completed") -> list[Finding]:
    """Return the errors that the user would see. `ending` is the expected end reason; None accepts any."""
    require_sandbox(turn)
    if turn.result and turn.result.kind == "threw":
        return [create_turn_finding(host, turn, turn.result.text, turn.result.stack)]
    if turn.errors and ending != "error":
        return [create_turn_finding(host, turn, turn.errors[0].message, turn.errors[0].stack)]
    if ending and turn.endings[:1] != [ending]:
        actual = f"ended as {turn.endings[0]}" if turn.endings else "never ran"
        return [create_turn_finding(host, turn, f"the turn {actual}, where it should have ended as {ending}")]
    if ending and not turn.requests:
        return [create_turn_finding(host, turn, "the model never received the message")]
    return []


def require_turn(host: Host, agent: FakeAgent | None = None) -> FakeAgent:
    """Run a turn, by default in a new conversation. Raise HostFault if it does not complete."""
    agent = agent or host.agent()
    if findings := find_turn_errors(host, agent.say(PROMPT)):
        raise HostFault(findings[0])
    return agent


def run_follow_up_turn(host: Host, agent: FakeAgent, ending: str | None = "completed") -> list[Finding]:
    """Return the errors of one more ordinary turn, attributed to the step before it."""
    previous_action = host.last_action
    turn = agent.say("Carry on.")
    turn.action = f"{previous_action}, then another message"
    return find_turn_errors(host, turn, ending=ending)
