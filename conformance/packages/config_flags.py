"""The boolean config fields of a plugin that exports no schema, as its source shows them."""

import re
from collections.abc import Iterator

lazy import tree_sitter_javascript
lazy from tree_sitter import Language, Node, Parser

from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import get_loaded_code

_DEFAULTS = re.compile(
    r"\b(?:DEFAULTS|(?:DEFAULT_(?:CONFIG|SETTINGS|OPTIONS))|CONFIG_DEFAULTS|defaults|default(?:Config|Settings|Options))"
    r"\s*=\s*(?:Object\.freeze\()?(?=\{)"
)
_COMPARISON = re.compile(r"\bconfig\??\.(\w+)\s*(?:(?:===?|!==?)\s*(true|false)|\?\?\s*(true|false))\b")
_MAX_OBJECT_LENGTH = 50_000


def find_config_flags(package: Package) -> dict[tuple[str, ...], bool]:
    """Return the default of each flag, by its path."""
    flags: dict[tuple[str, ...], bool] = {}
    client_file = package.resolve_export("./client") if package.has_client else None
    for source in (source for file, source in get_loaded_code(package).items() if file != client_file):
        for match in _DEFAULTS.finditer(source):
            flags = dict(_list_object_flags(source[match.end() : match.end() + _MAX_OBJECT_LENGTH])) | flags
        # Code compares a flag with the value that is not its default.
        for name, compared, fallback in _COMPARISON.findall(source):
            flags.setdefault((name,), compared == "false" or fallback == "true")
    return flags


def _list_object_flags(source: str) -> Iterator[tuple[tuple[str, ...], bool]]:
    """`source` starts with an object literal."""
    prefix = b"x = "
    tree = Parser(Language(tree_sitter_javascript.language())).parse(prefix + source.encode())
    brace = tree.root_node.descendant_for_byte_range(len(prefix), len(prefix) + 1)
    return _list_pair_flags(brace.parent if brace else None, ())


def _list_pair_flags(node: Node | None, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], bool]]:
    for pair in node.named_children if node and node.type == "object" else ():
        key, value = pair.child_by_field_name("key"), pair.child_by_field_name("value")
        if key and key.text and value:
            field_path = (*path, key.text.decode().strip("'\""))
            yield from [(field_path, value.type == "true")] if value.type in ("true", "false") else ()
            yield from _list_pair_flags(value, field_path)
