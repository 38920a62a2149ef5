"""What passes between the host and the model."""

from typing import Any

from msgspec import Struct


class Usage(Struct, frozen=True, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ToolCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Any] = {}
    id: str = ""
    """Given by the fake model when left empty."""


class Reply(Struct, frozen=True, rename="camel"):
    """One scripted answer of the model."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = Usage(input_tokens=120, output_tokens=12)
    error: str = ""
    """The provider fails with this message, after sending the text and usage."""
    error_code: str = "INVALID_REQUEST"
    """The host retries SERVER and RATE_LIMIT, after a pause."""
    stop: bool = False
    """The user presses Stop while the text is streaming."""
    reasoning: str = ""
    """Sent as a reasoning block before the text, unless the request turns thinking off."""


def call(name: str, /, **arguments: Any) -> Reply:
    return Reply(calls=(ToolCall(name, arguments),))


def extract_text(blocks: Any) -> str:
    """The text in a message's content, which a plugin may have filled with anything."""
    if not isinstance(blocks, list):
        return blocks if isinstance(blocks, str) else ""
    parts = (extract_text(block.get("text", block.get("content"))) for block in blocks if isinstance(block, dict))
    return "\n".join(part for part in parts if part)


class Message(Struct, rename="camel"):
    role: str = ""
    content: Any = None
    source: Any = None
    tool_call_id: str = ""
    is_error: bool = False

    @property
    def text(self) -> str:
        return extract_text(self.content)

    def list_blocks(self, kind: str) -> list[dict[str, Any]]:
        content = self.content if isinstance(self.content, list) else []
        return [block for block in content if isinstance(block, dict) and block.get("type") == kind]

    @property
    def results(self) -> list[ToolResult]:
        """Newer hosts send a tool result as a message, older ones as a block."""
        if self.role == "tool":
            return [ToolResult(self.tool_call_id, self.text, self.is_error)]
        return [
            ToolResult(block.get("toolCallId", ""), extract_text(block.get("content")), bool(block.get("isError")))
            for block in self.list_blocks("tool-result")
        ]


class ToolResult(Struct, frozen=True):
    call_id: str
    text: str
    is_error: bool


class Tool(Struct):
    name: Any = None
    description: Any = None
    parameters: Any = None


class Request(Struct):
    """One request, exactly as the model received it."""

    conversation: str = ""
    purpose: str = ""
    system: str = ""
    messages: list[Message] = []
    tools: list[Tool] = []
    rejection: str = ""
    """Why the fake model rejected it, if it did."""

    @property
    def prompt(self) -> str:
        """The system prompt in force: a changed one is appended to the history, and the last one counts."""
        return next((message.text for message in reversed(self.messages) if message.role == "system"), self.system)

    @property
    def text(self) -> str:
        return "\n".join([self.system, *(message.text for message in self.messages)])

    @property
    def is_step(self) -> bool:
        """Whether the agent loop sent it, rather than titling, compaction or a plugin's side request."""
        return bool(self.conversation and self.tools and not self.purpose)


class ModelQuestion(Struct):
    """What the bridge sends for each request."""

    request: Request
    payload: str
    """The HTTP body that the host's DeepSeek adapter would send for `request`, as JSON text."""
