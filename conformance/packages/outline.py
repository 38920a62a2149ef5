"""The functions and statements of a script. Offsets and columns are in UTF-16 code units, as in V8 and source maps."""

import posixpath
import re
from functools import cache
from typing import NamedTuple

lazy from tree_sitter import Node, Parser, Query, QueryCursor

from dsh_conformance.packages.imports import load_language
from dsh_conformance.packages.source_maps import Position

ANONYMOUS = "(anonymous)"

_QUERY = """
    [(function_declaration) (function_expression) (generator_function_declaration) (generator_function)
     (arrow_function) (method_definition)] @function
    [(expression_statement) (lexical_declaration) (variable_declaration) (return_statement) (throw_statement)
     (if_statement) (switch_statement) (for_statement) (for_in_statement) (while_statement) (do_statement)
     (try_statement) (break_statement) (continue_statement)] @statement
"""
_NAME_FIELDS_BY_PARENT_TYPE = {
    "variable_declarator": "name",
    "pair": "key",
    "assignment_expression": "left",
    "augmented_assignment_expression": "left",
    "field_definition": "property",
    "public_field_definition": "name",
}
_NAME = re.compile(r"[\w$#.?]{1,80}")


class Function(NamedTuple):
    start: int
    body_start: int
    end: int
    position: Position
    body_position: Position
    name: str
    name_position: Position | None
    """Of the identifier that `name` was read from, unless the function is named after the call that receives it."""


class Statement(NamedTuple):
    start: int
    position: Position


class Outline(NamedTuple):
    """Both lists are in source order, so a function precedes those that it contains."""

    functions: list[Function]
    statements: list[Statement]


@cache
def _load_query(suffix: str) -> Query:
    return Query(load_language(suffix), _QUERY)


def parse_outline(path: str, source: str) -> Outline:
    suffix, encoded = posixpath.splitext(path)[1], source.encode("utf-16-le")
    tree = Parser(load_language(suffix)).parse(encoded, encoding="utf16le")
    captures = QueryCursor(_load_query(suffix)).captures(tree.root_node)
    functions = []
    for node in captures.get("function", ()):
        if body := node.child_by_field_name("body"):
            offsets = (node.start_byte // 2, body.start_byte // 2, node.end_byte // 2)
            functions.append(Function(*offsets, _get_position(node), _get_position(body), *_find_name(node, encoded)))
    statements = [Statement(node.start_byte // 2, _get_position(node)) for node in captures.get("statement", ())]
    return Outline(sorted(functions, key=lambda function: function.start), sorted(statements))


def _get_position(node: Node) -> Position:
    row, byte_column = node.start_point
    return row, byte_column // 2


def _find_name(function: Node, encoded_source: bytes) -> tuple[str, Position | None]:
    """Return the function's own name, that of what it is assigned to, or that of the function that it is passed to."""

    def read_name(node: Node | None) -> str:
        text = encoded_source[node.start_byte : node.end_byte][:200].decode("utf-16-le", "replace") if node else ""
        return text if _NAME.fullmatch(text) else ""

    name_node = function.child_by_field_name("name")
    if not name_node and (parent := function.parent):
        if parent.type == "arguments" and parent.parent:
            callee = parent.parent.child_by_field_name("function") or parent.parent.child_by_field_name("constructor")
            callee_name = read_name(callee) or read_name(callee and callee.child_by_field_name("property"))
            return f"(callback of {callee_name})" if callee_name else ANONYMOUS, None
        if field_name := _NAME_FIELDS_BY_PARENT_TYPE.get(parent.type):
            name_node = parent.child_by_field_name(field_name)
    return (name, _get_position(name_node)) if name_node and (name := read_name(name_node)) else (ANONYMOUS, None)
