import msgspec
import pytest

from dsh_conformance.contract.steps import Action
from dsh_conformance.contract.variables import expand_step, expand_variables
from dsh_conformance.steps.matchers import Missing, find_captures, find_mismatch, format_actual, select_field

TOOLS = [{"name": "read_image", "description": "Shows a picture"}, {"name": "write", "description": "Saves text"}]
LINES = [{"state": "IDLE", "n": 1}, {"state": "BUSY", "n": 2}, {"exit": True}]


def build_expectation(subject="prompt", **keys):
    return msgspec.convert({"expect": subject, **{key.replace("_", "-"): keys[key] for key in keys}}, Action)


@pytest.mark.parametrize(
    ("keys", "matching_value", "mismatching_value"),
    [
        ({"equals": "ab"}, "ab", "abc"),
        ({"equals": 42}, "42", "421"),
        ({"equals": 1}, 1, True),
        ({"equals": {"a": [1]}}, {"a": [1]}, {"a": [1], "b": 2}),
        ({"contains": ["b", "a"]}, "ab", "a"),
        ({"contains": 'say "hi"\n'}, [{"text": 'I say "hi"\n'}], [{"text": "I say hi"}]),
        ({"contains": {"state": "IDLE", "n": 1}}, LINES, [{"state": "IDLE", "n": 2}, {"n": 1}]),
        ({"contains": 2}, LINES, [{"n": 22}]),
        ({"in_order": ["a", "b", "a"]}, "a b a", "b a"),
        ({"in_order": ["IDLE", "BUSY"]}, LINES, LINES[::-1]),
        ({"pattern": r"^\d+$"}, ["x", "12"], ["x12"]),
        ({"absent": ["x", "y"]}, "abc", "aby"),
        ({"absent": True}, [], [""]),
        ({"absent": True}, Missing("no file"), 0),
        ({"absent": "x"}, "", Missing("no file")),
        ({"count": 2}, "a\n\nb\n", "a"),
        ({"count": 0}, Missing("no file"), [1]),
        ({"contains": "a", "absent": "b"}, "a", "ab"),
        ({"subject": "tools", "contains": "write"}, TOOLS, [{"name": "write_all"}]),
        ({"subject": "tools", "absent": "read"}, TOOLS, [{"name": "read"}]),
        ({"subject": "tools", "equals": ["read_image", "write"]}, TOOLS, TOOLS[:1]),
        ({"subject": "tools", "contains": {"name": "write", "description": "Saves"}}, TOOLS, TOOLS[:1]),
    ],
)
def test_a_matcher_tells_two_values_apart(keys, matching_value, mismatching_value):
    assert find_mismatch(build_expectation(**keys), matching_value) is None
    assert find_mismatch(build_expectation(**keys), mismatching_value)


def test_a_failure_names_the_one_part_that_is_lacking():
    step = build_expectation("tools", contains=["write", "read"])
    assert (find_mismatch(step, TOOLS), format_actual(step, TOOLS)) == ('to contain "read"', '["read_image", "write"]')


def test_a_field_maps_over_a_list_and_a_number_indexes_it():
    assert select_field(LINES, "state") == ["IDLE", "BUSY"]
    assert select_field(LINES, "state.-1") == "BUSY"
    assert select_field([], "state") == []
    assert all(isinstance(select_field(LINES, field), Missing) for field in ("stat", "3", "0.exit", "0.n.x"))


def test_groups_are_named_as_in_javascript():
    assert find_captures(r"(?<=id )(?<id>\w+)", "id abc") == {"id": "abc"}


def test_only_defined_variables_are_expanded():
    assert expand_variables({"$A/x": ["${A}b $$A $5 $B", 1]}, {"A": "C:\\1"}) == {"C:\\1/x": ["C:\\1b $A $5 $B", 1]}


def test_a_variable_in_a_pattern_is_literal_text():
    step = expand_step(build_expectation(pattern="^$A$"), {"A": "a.c"})
    assert find_mismatch(step, "a.c") is None
    assert find_mismatch(step, "abc")
