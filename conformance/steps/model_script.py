"""From the `model` replies of a step to the fake model's script."""

from collections.abc import Sequence

from msgspec.structs import replace

from dsh_conformance.contract.steps import ModelReply
from dsh_fakes.wire import Reply, ToolCall, Usage

_DELEGATION_TOOL = "subagent"
DEFAULT_USAGE = Reply().usage


def build_script(replies: Sequence[ModelReply], default_usage: Usage | None = DEFAULT_USAGE) -> list[Reply]:
    """Return the replies in the conversation itself."""
    script: list[Reply] = []
    for reply in replies:
        built = _build_reply(reply, default_usage)
        if reply.same_reply and script and script[-1].calls:
            script[-1] = replace(script[-1], calls=(*script[-1].calls, *built.calls))
        else:
            script.append(built)
    return script


def build_subagent_script(replies: Sequence[ModelReply]) -> list[Reply]:
    """Return the replies to the subagents that `replies` start."""
    delegated = [reply.model or [] for reply in replies if reply.delegate is not None]
    return [*(*build_script(nested), *build_subagent_script(nested)) for nested in delegated]


def list_called_tools(replies: Sequence[ModelReply]) -> list[str]:
    """Return the name of each tool that `replies` call, in subagents too."""
    return [call.name for reply in (*build_script(replies), *build_subagent_script(replies)) for call in reply.calls]


def _build_reply(reply: ModelReply, default_usage: Usage | None) -> Reply:
    tokens = reply.usage
    usage = Usage(tokens.input, tokens.output, tokens.cache_read, tokens.cache_write) if tokens else default_usage
    if reply.call is not None:
        return Reply(calls=(ToolCall(reply.call, reply.arguments or {}),), usage=usage)
    if reply.delegate is not None:
        task = {"description": "A delegated task", "prompt": reply.delegate}
        return Reply(calls=(ToolCall(_DELEGATION_TOOL, task),), usage=usage)
    if reply.fail is not None:
        return Reply(error=reply.fail or "The provider failed.", usage=usage if tokens else None)
    if reply.cancelled_after is not None:
        return Reply(reply.cancelled_after, usage=None, stop=True)
    return Reply(reply.reply or "", usage=usage)
