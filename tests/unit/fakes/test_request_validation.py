"""The fake model rejects the requests that a provider rejects."""

import json

import pytest

from dsh_fakes.model import FakeModel
from dsh_fakes.wire import Message, Request, Tool

TRUNCATED_TEXT = "Done \ud83c..."
SURROGATE_ERROR = 'has a lone surrogate (half of a character) in "'


def get_schema_error(schema, **root):
    parameters = {"type": "object", "properties": {"p": schema}, **root}
    return FakeModel().answer_request(Request(tools=[Tool("tiny", "", parameters)])).error


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "maxLength": -1},
        {"type": "string", "description": 1},
        {"type": "object", "required": None},
        {"anyOf": []},
        {"not": {"type": "int"}},
        {"patternProperties": {"a": "string"}},
        {"definitions": {"a": {"enum": "a"}}},
    ],
)
def test_an_invalid_schema_keyword_is_rejected(schema):
    assert 'tool "tiny" has an invalid JSON Schema at parameters.properties.p.' in get_schema_error(schema)


def test_a_schema_is_checked_in_its_own_dialect():
    exclusive = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
    assert get_schema_error({"type": "array", "items": [{"type": "string"}], "nullable": True}) == ""
    assert get_schema_error(exclusive, **{"$schema": "http://json-schema.org/draft-04/schema#"}) == ""
    assert "exclusiveMinimum" in get_schema_error(exclusive)
    assert "$schema" in get_schema_error({}, **{"$schema": []})


def test_chat_completions_allows_no_message_between_a_call_and_its_result():
    calls, result, note = {"role": "assistant", "tool_calls": [{"id": "1"}]}, {"role": "tool"}, {"role": "user"}
    request = Request(messages=[Message("user", [])])
    assert FakeModel().answer_request(request, json.dumps({"messages": [calls, result, note]})).error == ""
    assert (
        "stands between" in FakeModel().answer_request(request, json.dumps({"messages": [calls, note, result]})).error
    )


def test_the_excerpt_of_a_lone_surrogate_holds_no_part_of_a_long_token():
    body = {"messages": [{"role": "user", "content": f"{'k' * 70} {TRUNCATED_TEXT} {'k' * 70}"}]}
    error = FakeModel().answer_request(Request(), json.dumps(body)).error
    assert f'messages[0: user].content {SURROGATE_ERROR}Done \\ud83c..."' in error
