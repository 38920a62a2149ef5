"""The Python client and the JavaScript in bridge/ops/ agree on every operation and argument name."""

import inspect

import pytest
import tree_sitter_javascript
from tree_sitter import Language, Parser

from dsh_conformance.hosts.bridge.client import _DESCRIPTIONS, Bridge, BridgeProxy
from dsh_conformance.hosts.overlay import BRIDGE_DIRECTORY

METHOD_NAMES = [name for name in dir(Bridge) if not name.startswith("_")]
NON_CLIENT_EXPORTS = {"quit", "killProcess", "takeCoverage", "timeBlockingCalls", "getAgent", "createAgent", "getEntry"}
"""The first three are sent without the client, to a host that may be ending. The others are helpers."""


def record_call(method_name):
    """Return the operation, arguments, return type and description that the method sends."""
    _, *parameter_names = inspect.signature(getattr(Bridge, method_name)).parameters
    return getattr(BridgeProxy(lambda *call: call), method_name)(**dict.fromkeys(parameter_names, "x"))


def list_exports(file=BRIDGE_DIRECTORY / "ops/index.js", names=None):
    """Return the keys that each exported function destructures from its parameter. `names` selects functions."""
    root = Parser(Language(tree_sitter_javascript.language())).parse(file.read_bytes()).root_node
    assert not root.has_error, file
    exports = []
    for statement in (node for node in root.children if node.type == "export_statement"):
        if source := statement.child_by_field_name("source"):
            specifiers = [node.text.decode() for node in statement.named_children[0].named_children]
            selected = specifiers if statement.named_children[0].type == "export_clause" else None
            exports += list_exports(file.parent / source.text.decode()[1:-1], selected).items()
            continue
        function = declaration = statement.child_by_field_name("declaration")
        if declaration.type == "lexical_declaration":
            declaration = declaration.named_children[0]
            function = declaration.child_by_field_name("value")
        if (name := declaration.child_by_field_name("name").text.decode()) in (names or [name]):
            patterns = function.child_by_field_name("parameters").named_children
            exports.append((name, {key.text.decode() for node in patterns for key in node.named_children}))
    assert len(dict(exports)) == len(exports)
    return dict(exports)


def test_each_operation_is_exported_with_the_arguments_that_the_client_sends():
    expected = {name: keys for name, keys in list_exports().items() if name not in NON_CLIENT_EXPORTS}
    assert {operation: set(arguments) for operation, arguments, *_ in map(record_call, METHOD_NAMES)} == expected


def test_each_description_belongs_to_a_method():
    assert set(_DESCRIPTIONS) <= set(METHOD_NAMES)


@pytest.mark.parametrize(
    ("method_name", "expected"),
    [
        ("save_row_config", 'saving the config of the row "x"'),
        ("send_message", 'the turn for the message "x"'),
        ("get_title", "the host request get_title"),
    ],
)
def test_the_description_names_the_operation(method_name, expected):
    assert record_call(method_name)[3] == expected
