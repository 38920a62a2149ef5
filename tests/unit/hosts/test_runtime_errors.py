import pytest

from dsh_conformance.hosts.runtime_errors import is_runtime_error

FRAME = "\n    at handler (file:///plugin/index.js:3:9)"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("ReferenceError: notes is not defined", True),
        ("TypeError: Cannot read properties of undefined (reading 'id')", True),
        ("TypeError: ctx.agents.owner is not a function", True),
        ("TypeError: undefined is not iterable (cannot read property Symbol(Symbol.iterator))", True),
        ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'ms' imported from index.js", True),
        ('Error: cannot get property "tools" without inject', True),
        ("Error: NOTES_URL is not defined", False),
        ("Error: options.format is not a function", False),
        ("TypeError: expected a positive number", False),
        ("TypeError: fetch failed", False),
    ],
)
def test_the_class_decides_when_there_is_a_stack(header, expected):
    assert is_runtime_error(header.partition(": ")[2], header + FRAME) is expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("export failed: Cannot read properties of undefined (reading 'length')", True),
        ("ReferenceError: notes is not defined", True),
        ("NOTES_URL is not defined, skipping", False),
        ("sin is not a function that this calculator knows", False),
    ],
)
def test_a_bare_message_counts_only_if_it_is_unambiguous(message, expected):
    assert is_runtime_error(message) is expected
