"""Syntax trees of a plugin's scripts, with a look-up of functions and string constants by name.

Names are resolved without scopes: to the nearest definition in the same script, or else to one in another script.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

lazy from tree_sitter import Node, Parser, Query, QueryCursor

from dsh_conformance.packages.imports import load_language

FUNCTION_TYPES = ("arrow_function", "function_expression", "function_declaration", "method_definition")
STRING_TYPES = ("string", "template_string")
_DEFINITION_QUERY = """
    (function_declaration name: (identifier) @name) @value
    (method_definition name: (property_identifier) @name) @value
    (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @value)
    (variable_declarator
      name: (identifier) @name
      value: [(arrow_function) (function_expression) (string) (template_string)
        (object) (array) (new_expression)] @value)
    (variable_declarator
      name: (identifier) @name
      value: (call_expression
        function: (member_expression) @function (#eq? @function "Object.freeze") arguments: (arguments (_) @value)))
"""
_MAX_DEPTH = 4
_MAX_FOREIGN_DEFINITIONS = 2


@dataclass(frozen=True, eq=False)
class Script:
    file: str
    source: bytes
    is_client: bool

    @cached_property
    def root(self) -> Node:
        return Parser(load_language(posixpath.splitext(self.file)[1])).parse(self.source).root_node

    @cached_property
    def definitions(self) -> dict[str, list[Node]]:
        query = _compile_query(posixpath.splitext(self.file)[1])
        definitions = defaultdict(list)
        for _, captures in QueryCursor(query).matches(self.root):
            definitions[get_text(captures["name"][0])].append(captures["value"][0])
        return dict(definitions)

    def find_nodes(self, pattern: str, scope: Node | None = None) -> Iterator[Node]:
        """Yield the smallest named node that spans each match in `scope`, or that spans its first group."""
        start, end = (scope.start_byte, scope.end_byte) if scope else (0, len(self.source))
        for match in re.compile(pattern.encode()).finditer(self.source, start, end):
            node = self.root.named_descendant_for_byte_range(*match.span(match.lastindex or 0))
            if node and node.type != "comment":
                yield node


class ScriptIndex:
    def __init__(self, code: Mapping[str, str], client_file: str | None = None) -> None:
        self.scripts = [Script(file, source.encode(), file == client_file) for file, source in code.items()]

    def find_definitions(self, script: Script, reference: Node, name: str = "") -> list[tuple[Script, Node]]:
        """Return the values that `name`, by default the text of `reference`, may stand for."""
        name = name or get_text(reference)
        if nodes := script.definitions.get(name):
            return [(script, min(nodes, key=lambda node: abs(node.start_byte - reference.start_byte)))]
        others = (other for other in self.scripts if not (other.is_client or script.is_client))
        definitions = [(other, node) for other in others for node in other.definitions.get(name, ())]
        return definitions if len(definitions) <= _MAX_FOREIGN_DEFINITIONS else []

    def resolve_string(self, script: Script, node: Node, depth: int = 0) -> str | None:
        """Return the value of a constant expression. A part that is not constant becomes `{name}`."""
        if depth > _MAX_DEPTH:
            return None
        if node.type == "string":
            return get_text(node)[1:-1]
        if node.type == "template_string":
            return "".join(self._resolve_part(script, part, depth) for part in node.named_children)
        if node.type == "binary_expression" and get_text(node.child_by_field_name("operator")) == "+":
            return "".join(self._resolve_part(script, part, depth) for part in node.named_children)
        owner, key = node.child_by_field_name("object"), get_text(node.child_by_field_name("property"))
        if node.type == "identifier" or (node.type == "member_expression" and owner):
            for other, value in self.find_definitions(script, owner or node):
                if target := dict(list_entries(value)).get(key) if owner else value:
                    return self.resolve_string(other, target, depth + 1)
        return None

    def _resolve_part(self, script: Script, part: Node, depth: int) -> str:
        if part.type in ("string_fragment", "escape_sequence"):
            return get_text(part)
        expression = part.named_children[0] if part.type == "template_substitution" and part.named_children else part
        value = self.resolve_string(script, expression, depth + 1)
        names = re.findall(r"[A-Za-z_]\w*", get_text(expression)) or ["id"]
        return f"{{{names[-1]}}}" if value is None else value


def get_text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""


def get_literal(node: Node | None) -> Any:
    """Return the value of a string, integer or boolean literal, or None."""
    text = get_text(node)
    if node and node.type == "string":
        return text[1:-1]
    return int(text) if text.isdecimal() else {"true": True, "false": False, "!0": True, "!1": False}.get(text)


def list_entries(node: Node) -> Iterator[tuple[str, Node]]:
    """Yield each key of an object literal or pattern with its value. A shorthand or a method is its own value."""
    for child in node.named_children if node.type in ("object", "object_pattern") else ():
        key = child.child_by_field_name("key") or child.child_by_field_name("name") or child.child_by_field_name("left")
        if child.type.startswith("shorthand_property"):
            yield get_text(child), child
        elif key and key.type != "computed_property_name":
            yield get_text(key).strip("'\""), child.child_by_field_name("value") or child


def list_parameters(function: Node) -> list[Node]:
    if single := function.child_by_field_name("parameter"):
        return [single]
    parameters = function.child_by_field_name("parameters")
    return [node for node in parameters.named_children if node.type != "comment"] if parameters else []


@cache
def _compile_query(suffix: str) -> Query:
    return Query(load_language(suffix), _DEFINITION_QUERY)
