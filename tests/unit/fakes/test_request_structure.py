import pytest

from dsh_fakes.request_validation import validate_request
from dsh_fakes.wire import Message, Request, Tool

CALL = Message("assistant", [{"type": "tool-call", "id": "1"}])
RESULT = Message("tool", [], tool_call_id="1")
USER_MESSAGE, REPLY = Message("user", []), Message("assistant", [])


def create_request_with_property(schema):
    return Request(tools=[Tool("a", "", {"type": "object", "properties": {"p": schema}})])


@pytest.mark.parametrize(
    ("sent_request", "expected"),
    [
        (Request(messages=[CALL, USER_MESSAGE, RESULT, REPLY]), None),
        (create_request_with_property({"anyOf": [{"type": ["string", "null"]}, True]}), None),
        (Request(messages=[CALL, USER_MESSAGE, REPLY, RESULT]), "not followed by its result"),
        (Request(messages=[USER_MESSAGE, RESULT]), "no tool call before it"),
        (Request(tools=[Tool("a", "", {"p": {"type": "string"}})]), 'type "object"'),
        (Request(tools=[Tool("a", "", {"type": "object"})] * 2), "used 2 times"),
        (create_request_with_property({"type": "string", "required": True}), "p.required: True is not of type 'array'"),
        (create_request_with_property({"type": "array", "items": {"type": "json"}}), "properties.p.items"),
    ],
)
def test_what_a_provider_rejects(sent_request, expected):
    assert [expected in error for error in validate_request(sent_request)] == ([True] if expected else [])
