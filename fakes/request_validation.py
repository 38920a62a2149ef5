"""The reasons for which a real provider rejects a request. The host's adapter sends such a request anyway."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
lazy from jsonschema import Draft201909Validator
lazy from jsonschema.exceptions import best_match
lazy from jsonschema.validators import validator_for

from dsh_fakes.wire import Message, Reply, Request, Tool

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAX_SURROGATE_REPORTS = 3
_ROLES = ("system", "developer", "user", "assistant", "tool")


class IssuedCalls:
    """The ids of the tool calls that the fake model has sent."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.has_reasoning: dict[str, bool] = {}

    def record_reply(self, reply: Reply) -> None:
        for call in reply.calls:
            self.counts[call.id] += 1
            self.has_reasoning[call.id] = bool(reply.reasoning) and self.has_reasoning.get(call.id, True)


def list_request_errors(request: Request, body: dict[str, Any], issued: IssuedCalls, *, has_escapes: bool) -> list[str]:
    """`has_escapes` is whether the JSON text of `body` has a surrogate escape."""
    errors = [*(validate_request(request) or validate_body(body, issued)), *validate_call_ids(request.messages, issued)]
    return list(dict.fromkeys([*errors, *(validate_unicode(body) if has_escapes else ())]))


def validate_request(request: Request) -> list[str]:
    return [*_validate_tools(request.tools), *_validate_history(request.messages)]


def _validate_tools(tools: list[Tool]) -> Iterator[str]:
    for name, count in Counter(str(tool.name) for tool in tools).items():
        if count > 1:
            yield f'the tool name "{name}" is used {count} times'
    for tool in tools:
        if not isinstance(tool.name, str) or not _TOOL_NAME.fullmatch(tool.name):
            yield f'the tool name "{tool.name}" does not match {_TOOL_NAME.pattern}'
        if not isinstance(tool.parameters, dict) or tool.parameters.get("type") != "object":
            yield f'the parameters of tool "{tool.name}" are not a JSON Schema with type "object"'
        else:
            for error in _validate_schema(msgspec.json.encode(tool.parameters)):
                yield f'tool "{tool.name}" has an invalid JSON Schema at {error}'


@lru_cache(maxsize=4096)
def _validate_schema(schema_json: bytes) -> tuple[str, ...]:
    """Check a schema against the metaschema of its `$schema`. The default, 2019-09, also allows an array in `items`."""
    schema = msgspec.json.decode(schema_json)
    declared = {"$schema": str(schema.get("$schema"))}
    dialect = validator_for(declared, default=Draft201909Validator)
    # No format checker: `pattern` is an ECMAScript expression, which Python's re would misjudge.
    errors = (best_match([error]) for error in dialect(dialect.META_SCHEMA).iter_errors(schema))
    return tuple(dict.fromkeys(f"parameters{error.json_path[1:]}: {error.message[:200]}" for error in errors))


def _validate_history(messages: list[Message]) -> Iterator[str]:
    # Providers merge neighbouring messages of one side, so a result may come at any index before the next reply.
    unanswered: set[str] = set()
    previous_role = ""
    for message in messages:
        if message.role not in _ROLES:
            yield f'a message has the role "{message.role}"'
        if not isinstance(message.content, list):
            yield f"the content of a {message.role} message is not a list of blocks"
        if message.role == "assistant":
            if unanswered and previous_role != "assistant":
                break
            unanswered |= {block.get("id", "") for block in message.list_blocks("tool-call")}
        for result in message.results:
            if result.call_id not in unanswered:
                yield "a tool result has no tool call before it"
            unanswered.discard(result.call_id)
        previous_role = message.role
    if unanswered:
        yield "a tool call is not followed by its result"


def validate_call_ids(messages: list[Message], issued: IssuedCalls) -> Iterator[str]:
    """A call id must be unique in the whole history, unless the script itself repeated it."""
    calls = (block for message in messages if message.role == "assistant" for block in message.list_blocks("tool-call"))
    for call_id, count in Counter(str(call.get("id", "")) for call in calls).items():
        if count > max(issued.counts[call_id], 1):
            yield f'the tool call id "{call_id}" is used {count} times. Give each call an id of its own'


def is_thinking_enabled(body: dict[str, Any]) -> bool:
    return body.get("thinking") != {"type": "disabled"}


def validate_body(body: dict[str, Any], issued: IssuedCalls) -> Iterator[str]:
    """Check an HTTP body in either of the adapter's formats: Messages (0.2) or Chat Completions (0.1)."""
    temperature, max_tokens = body.get("temperature"), body.get("max_tokens")
    if temperature is not None and not (type(temperature) in (int, float) and 0 <= temperature <= 2):
        yield f"temperature is {temperature!a}, and must be a number from 0 to 2"
    if max_tokens is not None and not (type(max_tokens) is int and max_tokens >= 1):
        yield f"maxTokens is {max_tokens!a}, and must be a positive integer"
    messages = body.get("messages", [])
    yield from _validate_result_order(messages)
    if is_thinking_enabled(body):
        yield from _validate_reasoning(messages, issued)


def _validate_result_order(messages: list[dict[str, Any]]) -> Iterator[str]:
    """Chat Completions allows no other message between `tool_calls` and their results."""
    pending_count = 0
    for index, message in enumerate(messages):
        if message.get("role") == "tool":
            pending_count -= 1
        elif pending_count > 0:
            yield f"messages[{index}] stands between a tool call and its result"
            return
        else:
            pending_count = len(message.get("tool_calls", ()))


def _validate_reasoning(messages: list[dict[str, Any]], issued: IssuedCalls) -> Iterator[str]:
    """In thinking mode, the reasoning that came with a tool call of the current turn must be sent back."""
    for index, message in reversed(list(enumerate(messages))):
        content = message.get("content")
        blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
        types = [block.get("type") for block in blocks]
        if message.get("role") == "user" and "tool_result" not in types:
            return
        calls = [*message.get("tool_calls", ()), *(block for block in blocks if block.get("type") == "tool_use")]
        has_reasoning = "thinking" in types or "reasoning_content" in message
        if not has_reasoning and any(issued.has_reasoning.get(str(call.get("id"))) for call in calls):
            yield f"messages[{index}] lacks the reasoning block that came with its tool call. Keep reasoning blocks"


def validate_unicode(body: dict[str, Any]) -> Iterator[str]:
    """The provider's JSON parser rejects an unpaired UTF-16 surrogate in any key or string."""
    matches = ((path, match) for path, text in _walk_strings(body, "") if (match := _SURROGATE.search(text)))
    for path, match in islice(matches, _MAX_SURROGATE_REPORTS):
        excerpt = _get_excerpt(match.string, match.start())
        message = (
            f'{path.removeprefix(".")} has a lone surrogate (half of a character) in "{excerpt}". '
            "Truncate by code point, as in [...text].slice(0, n).join(''), or call text.toWellFormed()"
        )
        yield message.encode("utf-8", "backslashreplace").decode("utf-8")


def _get_excerpt(text: str, index: int) -> str:
    """Return the text around `index` without a cut ASCII word, because redaction finds only a whole secret."""
    before, after = text[max(index - 60, 0) : index], text[index + 1 : index + 21]
    if index > 60:
        before = re.sub(r"\A[!-~]+", "", before)
    if len(text) > index + 21:
        after = re.sub(r"[!-~]+\Z", "", after)
    return " ".join(f"{before}{text[index]}{after}".split())


def _walk_strings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yield each key and string in `value` with its path. An array item is labelled with its role or name."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield path, key
            yield from _walk_strings(member, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            fields = item.get("function", item) if isinstance(item, dict) else None
            label = fields.get("role") or fields.get("name") if isinstance(fields, dict) else None
            yield from _walk_strings(item, f"{path}[{index}: {label}]" if label else f"{path}[{index}]")
