"""The scripted user: one conversation in the host's real agent loop, answered by the fake model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct, convert

from dsh_fakes.model import FakeModel, Script
from dsh_fakes.wire import Message, Request, ToolResult

ECHO_TOOL = "conformance_echo"


class Image(Struct, frozen=True, tag="image", rename="camel"):
    data: str
    """Base64."""
    media_type: str = "image/png"
    name: str = "picture.png"


SAMPLE_IMAGE = Image("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP438AAAAQBAYDFKhhdAAAAAElFTkSuQmCC")


class Notice(Struct, frozen=True):
    """Something that the host process reported by itself."""

    kind: str
    """turn-error, log-error, log-warn, connection, child, settled, or a kind that an op defines."""
    message: str = ""
    stack: str = ""
    conversation: str = ""
    row: str = ""
    pid: int = 0
    data: Any = None


class Event(Struct):
    """An entry of the conversation's log."""

    type: str
    data: Any = None


class CommandResult(Struct):
    kind: Literal["success", "error", "threw", "unknown"]
    text: str = ""
    stack: str = ""


class LoggedCall(Struct, frozen=True):
    """A tool call and its result, from the conversation's log."""

    name: str
    result: ToolResult
    error_code: str
    """Set if the host itself failed the call, or the tool threw an error of the host's class."""


class Turn(Struct, rename="camel"):
    """The events, requests and notices that followed from one user action."""

    action: str = ""
    conversation: str = ""
    result: CommandResult | None = None
    events: list[Event] = []
    all_requests: list[Request] = []
    """Every request in that time: subagents', side requests and other conversations' too."""
    notices: list[Notice] = []
    is_stopped: bool = False
    """Whether the user pressed Stop because the action took too long."""
    is_abandoned: bool = False
    """Whether it was still running some seconds after that. Its events are then unknown."""

    @property
    def requests(self) -> list[Request]:
        """The steps of this conversation."""
        return [item for item in self.all_requests if item.is_step and item.conversation == self.conversation]

    @property
    def errors(self) -> list[Notice]:
        return [item for item in self.notices if item.kind == "turn-error" and item.conversation == self.conversation]

    @property
    def endings(self) -> list[str]:
        """How each turn ended: completed, aborted, error or blocked."""
        return [event.data["reason"]["kind"] for event in self.events if event.type == "turn/end"]

    @property
    def tool_results(self) -> list[ToolResult]:
        """The results of this turn's tool calls, as the model received them."""
        call_ids = {event.data.get("callId") for event in self.events if event.type == "tool/call"}
        results = (result for request in self.requests for message in request.messages for result in message.results)
        return list({result.call_id: result for result in results if result.call_id in call_ids}.values())

    def list_tool_calls(self) -> list[LoggedCall]:
        """Return the calls in the model's order. Unlike `tool_results`, it includes those of a turn that then ended."""
        names = {event.data.get("callId"): event.data.get("name") for event in self.events if event.type == "tool/call"}
        calls: dict[str, LoggedCall] = {}
        for logged in (event.data for event in self.events if event.type == "tool/result"):
            code = str((logged.get("error") or {}).get("code", ""))
            for result in convert(logged["message"], Message).results:
                calls.setdefault(result.call_id, LoggedCall(str(names.get(result.call_id)), result, code))
        return [calls[call_id] for call_id in names if call_id in calls]


class ConversationClient(Protocol):
    def send_message(
        self, conversation_id: str, text: str, images: Sequence[Any], source: Mapping[str, Any]
    ) -> Turn: ...
    def run_command(self, conversation_id: str, line: str, images: Sequence[Any]) -> Turn: ...
    def wait_until_idle(self, conversation_id: str) -> Turn: ...
    def fork_conversation(self, conversation_id: str) -> str: ...
    def list_events(self, conversation_id: str) -> list[Event]: ...
    def register_echo_tool(self, conversation_id: str, tool_name: str) -> None: ...


class Driver(Protocol):
    model: FakeModel
    notices: list[Notice]
    transcript: list[str]
    conversations: dict[str, list[str]]
    """The user's actions in each conversation, by its id."""

    @property
    def bridge(self) -> ConversationClient: ...


class FakeAgent:
    def __init__(self, host: Driver, conversation: str) -> None:
        self.host = host
        self.id = conversation

    def say(self, text: str, *replies: Any, images: Sequence[Image] = (), source: dict[str, Any] | None = None) -> Turn:
        """Send a message and wait until the host is idle. `replies` script the model; a string is a text reply."""
        action, source = f'say "{text}"', source or {"kind": "user"}
        return self._run_action(action, replies, lambda: self.host.bridge.send_message(self.id, text, images, source))

    def command(self, line: str, *replies: Any, images: Sequence[Image] = ()) -> Turn:
        """Run a slash command, and any turn that it starts."""
        return self._run_action(line, replies, lambda: self.host.bridge.run_command(self.id, line, images))

    def wait_until_idle(self) -> Turn:
        """Wait for any turn that the plugin started."""
        return self._run_action("wait", (), lambda: self.host.bridge.wait_until_idle(self.id))

    def fork(self) -> FakeAgent:
        self.host.transcript.append("fork")
        return FakeAgent(self.host, self.host.bridge.fork_conversation(self.id))

    def events(self) -> list[Event]:
        return self.host.bridge.list_events(self.id)

    def register_echo_tool(self) -> None:
        """Let the model call ECHO_TOOL here: it returns `text`. With `stop` the user presses Stop during it, and
        with `ask` it asks for approval and returns the outcome.
        """
        self.host.bridge.register_echo_tool(self.id, ECHO_TOOL)

    def _run_action(self, action: str, replies: Script, perform: Callable[[], Turn]) -> Turn:
        host = self.host
        host.transcript.append(action)
        host.conversations.setdefault(self.id, []).append(action)
        host.model.set_script(self.id, replies)
        request_offset, notice_offset = len(host.model.requests), len(host.notices)
        turn = perform()
        turn.action, turn.conversation = action, self.id
        turn.all_requests = host.model.requests[request_offset:]
        turn.notices = host.notices[notice_offset:]
        host.transcript.extend(f"  {line}" for line in _describe_turn(turn))
        return turn


def _describe_turn(turn: Turn) -> list[str]:
    return [
        *([f"{turn.result.kind}: {turn.result.text}"] if turn.result else []),
        *(f"tool {'error' if result.is_error else 'result'}: {result.text[:200]}" for result in turn.tool_results),
        *(f"error: {error.message}" for error in turn.errors),
        *(f"turn {reason}" for reason in turn.endings),
    ]
