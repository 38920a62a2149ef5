"""The scripted model."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable
from uuid import uuid4

from msgspec.structs import replace

from dsh_fakes.request_validation import IssuedCalls, is_thinking_enabled, list_request_errors
from dsh_fakes.wire import Reply, Request

Script = Iterable[Reply | str | Callable[[Request], Reply]]

_REJECTION_PREFIX = "the provider rejects the request"
DEFAULT_SCRIPT_KEY = "*"
"""Scripts every conversation that has no script of its own, such as a subagent's."""
MAX_UNSCRIPTED_STEPS = 20
"""Unscripted steps after which the user presses Stop: some plugins keep a conversation going on purpose."""


class FakeModel:
    """Answers from a script per conversation, records every request, and rejects what a real provider would."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.default = Reply("Done.")
        self.replies_by_purpose = {
            "compaction": Reply("Summary: the user asked some questions."),
            "session-title": Reply("A title"),
        }
        self._scripts: dict[str, deque[Reply | str | Callable[[Request], Reply]]] = {}
        self._unscripted_counts: Counter[str] = Counter()
        self._issued_calls = IssuedCalls()

    def set_script(self, conversation: str, replies: Script) -> None:
        """Replace what is left of this conversation's script. A function is called when its request arrives."""
        self._scripts[conversation] = deque(replies)
        self._unscripted_counts[conversation] = 0

    def answer_request(self, request: Request, payload: str = "{}") -> Reply:
        """Reply to `request`. `payload` is the HTTP body that the host's adapter made of it."""
        self.requests.append(request)
        # Unlike msgspec, json decodes lone surrogates.
        body = json.loads(payload)
        if errors := list_request_errors(request, body, self._issued_calls, has_escapes="\\ud" in payload):
            request.rejection = f"{_REJECTION_PREFIX}: {'; '.join(errors)}"
            return Reply(error=request.rejection, usage=None)
        reply = self._get_reply(request)
        if not is_thinking_enabled(body):
            reply = replace(reply, reasoning="")
        self._issued_calls.record_reply(reply)
        return reply

    def _get_reply(self, request: Request) -> Reply:
        if not request.is_step:
            return self.replies_by_purpose.get(request.purpose, self.default)
        if not (script := self._scripts.get(request.conversation, self._scripts.get(DEFAULT_SCRIPT_KEY))):
            self._unscripted_counts[request.conversation] += 1
            return replace(self.default, stop=self._unscripted_counts[request.conversation] > MAX_UNSCRIPTED_STEPS)
        entry = script.popleft()
        reply = Reply(entry) if isinstance(entry, str) else entry if isinstance(entry, Reply) else entry(request)
        calls = tuple(replace(call, id=call.id or f"call_{uuid4().hex[:12]}") for call in reply.calls)
        return replace(reply, calls=calls)
