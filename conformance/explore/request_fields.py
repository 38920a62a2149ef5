"""Infer the fields of a request from the code that handles it, or from the code that sends it.

The result is a JSON Schema. Its `examples` are the constants that the code compares a field with, or sends in it.
"""

import re
from collections.abc import Iterator

lazy from tree_sitter import Node

from dsh_conformance.explore.values import Schema
from dsh_conformance.packages.script_index import (
    FUNCTION_TYPES,
    Script,
    ScriptIndex,
    get_literal,
    get_text,
    list_entries,
    list_parameters,
)

_BODY_VARIABLE = r"(?<![\w$.])(body|payload|input|args)\b"
_BODY_READ = r"\b((?:read|parse|get)\w*(?:Body|Json|JSON)\w*|json|JSON\.parse)\((?:await |req\w*|\))|\breq\w*\.(body)\b"
_QUERY_READ = r"(?:[pP]arams|[qQ]uery|\bq|\bsp)\??\.(?:get|has|getAll)\((['\"]\w+['\"])\)"
_TRANSPARENT_TYPES = ("parenthesized_expression", "await_expression", "as_expression", "non_null_expression")
_TYPES_BY_CONVERTER = {
    **dict.fromkeys(("String", "decodeURIComponent"), "string"),
    **dict.fromkeys(("Number", "parseInt", "parseFloat", "Number.isFinite", "Number.isInteger"), "integer"),
    **dict.fromkeys(("Object.entries", "Object.keys", "Object.values"), "object"),
    "Boolean": "boolean",
    "Array.isArray": "array",
}
_STRING_METHODS = ("trim", "toLowerCase", "toUpperCase", "startsWith", "endsWith", "split", "replace", "match")
_ARRAY_METHODS = ("map", "filter", "some", "every", "forEach", "find", "flatMap", "join")
_TYPE_NAMES = {"string": "string", "number": "integer", "boolean": "boolean", "object": "object"}
_TYPES_BY_CLASS = {str: "string", int: "integer", bool: "boolean"}
_FETCH_OPTIONS = {"method", "headers", "body", "signal", "credentials", "cache"}
_MAX_CALL_DEPTH = 4
_MAX_VISITS = 1500


class FieldTracer:
    """Follows a request's body through variables and calls, and records how each field is used."""

    def __init__(self, index: ScriptIndex) -> None:
        self._index = index
        self._visited: set[tuple[int, int]] = set()

    def trace_handler(self, script: Script, scope: Node, body: Schema, query: Schema) -> None:
        for node in script.find_nodes(_BODY_VARIABLE, scope):
            if node.type == "identifier":
                self._trace_use(script, node, body, 0)
        for node in script.find_nodes(_BODY_READ, scope):
            read = node.parent if node.type == "property_identifier" else node
            if read and read.parent:
                self._trace_use(script, read.parent if read.parent.type == "call_expression" else read, body, 0)
        for node in script.find_nodes(_QUERY_READ, scope):
            if node.parent and (call := node.parent.parent):
                self._trace_use(script, call, get_property(query, get_text(node)[1:-1]), 0)

    def trace_binding(self, script: Script, pattern: Node, scope: Node, schema: Schema, depth: int = 0) -> None:
        """`pattern` is a variable or a destructuring pattern that receives the value of `schema`."""
        if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
            for node in script.find_nodes(rf"(?<![\w$.]){re.escape(get_text(pattern))}(?![\w$])", scope):
                if node.type == "identifier" and node.start_byte > pattern.start_byte:
                    self._trace_use(script, node, schema, depth)
        elif inner := pattern.child_by_field_name("left") or pattern.child_by_field_name("pattern"):
            _add_example(schema, get_literal(pattern.child_by_field_name("right")))
            self.trace_binding(script, inner, scope, schema, depth)
        for key, value in list_entries(pattern):
            self.trace_binding(script, value, scope, get_property(schema, key), depth)

    def _trace_use(self, script: Script, node: Node, schema: Schema, depth: int) -> None:
        """`node` is an expression that has the value of `schema`."""
        parent = node.parent
        if not parent or (node.id, id(schema)) in self._visited or len(self._visited) > _MAX_VISITS:
            return
        self._visited.add((node.id, id(schema)))
        field = parent.child_by_field_name
        if parent.type in _TRANSPARENT_TYPES or (parent.type == "ternary_expression" and field("condition") != node):
            self._trace_use(script, parent, schema, depth)
        elif parent.type == "member_expression":
            self._trace_member(script, parent, schema, depth)
        elif parent.type == "binary_expression":
            operator, other = get_text(field("operator")), field("right") if field("left") == node else field("left")
            if operator in ("===", "!==", "==", "!=", "??", "||") and other:
                _add_example(schema, self._get_constant(script, other))
            if operator in ("??", "||") or (operator == "&&" and field("right") == node):
                self._trace_use(script, parent, schema, depth)
        elif parent.type == "unary_expression" and get_text(field("operator")) == "typeof" and parent.parent:
            if json_type := _TYPE_NAMES.get(get_literal(parent.parent.child_by_field_name("right"))):
                schema.setdefault("type", json_type)
        elif parent.type == "switch_statement" and (cases := field("body")):
            for label in filter(None, (case.child_by_field_name("value") for case in cases.named_children)):
                _add_example(schema, self._get_constant(script, label))
        elif parent.type == "arguments" and parent.parent:
            self._trace_argument(script, parent.parent, parent.named_children.index(node), schema, depth)
        elif parent.type == "for_in_statement" and field("right") == node and (variable := field("left")):
            self.trace_binding(script, variable, parent, _get_items(schema), depth)
        elif parent.type in ("variable_declarator", "assignment_expression"):
            target = field("name") or field("left")
            if target and target != node:
                self.trace_binding(script, target, _get_enclosing_block(parent), schema, depth)

    def _trace_member(self, script: Script, member: Node, schema: Schema, depth: int) -> None:
        name, call = get_text(member.child_by_field_name("property")), member.parent
        if not (call and call.type == "call_expression"):
            if name != "length":
                self._trace_use(script, member, get_property(schema, name), depth)
        elif name in _STRING_METHODS:
            schema.setdefault("type", "string")
            self._trace_use(script, call, schema, depth) if name in _STRING_METHODS[:3] else None
        elif name == "catch":
            self._trace_use(script, call, schema, depth)
        elif name in _ARRAY_METHODS:
            items = _get_items(schema)
            for callback in _list_arguments(call)[:1]:
                for parameter in list_parameters(callback)[:1]:
                    self.trace_binding(script, parameter, callback, items, depth)

    def _trace_argument(self, script: Script, call: Node, index: int, schema: Schema, depth: int) -> None:
        if not (callee := call.child_by_field_name("function")):
            return
        name, owner = get_text(callee.child_by_field_name("property") or callee), callee.child_by_field_name("object")
        if json_type := _TYPES_BY_CONVERTER.get(get_text(callee)):
            schema.setdefault("type", json_type)
            self._trace_use(script, call, schema, depth) if name == "String" else None
        elif name in ("includes", "has") and owner:
            definitions = self._index.find_definitions(script, owner) if owner.type == "identifier" else []
            for collection in [node for _, node in definitions] or [owner]:
                for word in re.findall(r"""['"]([\w.-]+)['"]""", get_text(collection)[:2000]):
                    _add_example(schema, word)
        elif depth < _MAX_CALL_DEPTH:
            for other, function in self._index.find_definitions(script, callee, name):
                is_recursive = other is script and function.start_byte <= call.start_byte < function.end_byte
                for parameter in () if is_recursive else list_parameters(function)[index : index + 1]:
                    self.trace_binding(other, parameter, function, schema, depth + 1)

    def _get_constant(self, script: Script, node: Node) -> object:
        is_reference = node.type in ("identifier", "member_expression")
        return self._index.resolve_string(script, node) if is_reference else get_literal(node)


def add_sent_fields(script: Script, call: Node, body: Schema) -> None:
    """Add the keys of the object literal that a client's `call` sends."""
    serializers = (node.parent for node in script.find_nodes(r"JSON\.stringify", call) if node.parent)
    for argument in (*_list_arguments(call), *(*_list_arguments(node) for node in serializers)):
        entries = dict(list_entries(argument))
        if entries.keys() - _FETCH_OPTIONS:
            _add_literal(body, argument)
        elif "body" in entries:
            _add_literal(body, entries["body"])


def get_property(schema: Schema, name: str) -> Schema:
    schema.setdefault("type", "object")
    child: Schema = schema.setdefault("properties", {}).setdefault(name, {})
    return child


def _add_literal(schema: Schema, node: Node) -> None:
    _add_example(schema, get_literal(node))
    for item in node.named_children[:1] if node.type == "array" else ():
        _add_literal(_get_items(schema), item)
    for key, value in list_entries(node):
        _add_literal(get_property(schema, key), value)


def _get_items(schema: Schema) -> Schema:
    if schema.get("type") != "string":
        schema["type"] = "array"
    items: Schema = schema.setdefault("items", {})
    return items


def _add_example(schema: Schema, value: object) -> None:
    if json_type := _TYPES_BY_CLASS.get(type(value)):
        schema.setdefault("type", json_type)
        # A longer constant may be a path or an address outside the temporary home.
        if re.fullmatch(r"\w[\w.:-]{0,40}", str(value)) and value not in schema.get("examples", ()):
            schema.setdefault("examples", []).append(value)


def _list_arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return arguments.named_children if arguments else []


def _get_enclosing_block(node: Node) -> Node:
    """A variable that is assigned in a `try` block is used after it."""
    for ancestor in list_ancestors(node):
        is_block = ancestor.type in ("statement_block", "switch_case", *FUNCTION_TYPES)
        if is_block and not (ancestor.parent and ancestor.parent.type == "try_statement"):
            return ancestor
    return node


def list_ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)
