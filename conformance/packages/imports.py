"""The imports that a plugin's entry files reach."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import cache
from weakref import WeakKeyDictionary

from msgspec import Struct
lazy import tree_sitter_javascript
lazy import tree_sitter_typescript
lazy from tree_sitter import Language, Node, Parser, Query, QueryCursor

from dsh_conformance.packages.package import Package

_JAVASCRIPT_QUERY = """
    (import_statement source: (string) @specifier) @statement
    (export_statement source: (string) @specifier) @statement
    (call_expression function: (import) arguments: (arguments [(string) (template_string)] @specifier)) @call
    (call_expression
      function: (identifier) @function (#eq? @function "require")
      arguments: (arguments [(string) (template_string)] @specifier)) @call
"""
_TYPESCRIPT_QUERY = f"{_JAVASCRIPT_QUERY} (import_statement (import_require_clause (string) @specifier)) @statement"
_TYPE_NODES = ("type_annotation", "type_query", "type_alias_declaration", "type_arguments", "ambient_declaration")
_TYPESCRIPT_SUFFIXES = (".ts", ".mts", ".cts", ".tsx")
_DATA_SUFFIXES = (".json", ".node", ".wasm", ".css", ".yml", ".yaml", ".md", ".d.ts")


class Import(Struct, frozen=True):
    file: str
    line: int
    specifier: str
    is_lazy: bool

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def path(self) -> str | None:
        """Where a relative import points, within the package."""
        if not self.specifier.startswith(("./", "../")):
            return None
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.file), self.specifier.partition("?")[0]))


_imports_by_package: WeakKeyDictionary[Package, list[Import]] = WeakKeyDictionary()


def load_language(suffix: str) -> Language:
    """Return the grammar of a script whose file name ends with `suffix`."""
    if suffix not in _TYPESCRIPT_SUFFIXES:
        return Language(tree_sitter_javascript.language())
    grammar = tree_sitter_typescript.language_tsx if suffix == ".tsx" else tree_sitter_typescript.language_typescript
    return Language(grammar())


@cache
def _load_grammar(suffix: str) -> tuple[Language, Query]:
    language = load_language(suffix)
    return language, Query(language, _TYPESCRIPT_QUERY if suffix in _TYPESCRIPT_SUFFIXES else _JAVASCRIPT_QUERY)


def find_imports(file: str, source: str) -> Iterator[Import]:
    """The run-time imports with a literal specifier, in source order."""
    language, query = _load_grammar(posixpath.splitext(file)[1])
    tree = Parser(language).parse(source.encode())
    matches = [captures for _, captures in QueryCursor(query).matches(tree.root_node)]
    for captures in sorted(matches, key=lambda captures: captures["specifier"][0].start_byte):
        literal, is_lazy = captures["specifier"][0], "call" in captures
        if [child.type for child in literal.named_children] != ["string_fragment"]:
            continue
        if is_lazy:
            is_ignored = not _is_runtime_call(captures["call"][0], literal, is_require="function" in captures)
        else:
            is_ignored = _is_type_only(captures["statement"][0])
        if not is_ignored:
            yield Import(file, literal.start_point[0] + 1, (literal.text or b"").decode()[1:-1], is_lazy)


def _is_type_only(statement: Node) -> bool:
    """Whether it is `import type`, `export type`, or has only `type` specifiers."""

    def has_type_keyword(node: Node) -> bool:
        # The grammar does not know `export type *`, and wraps that keyword in an error node.
        return any(child.type in ("type", "ERROR") and child.text == b"type" for child in node.children)

    bindings = [child for child in statement.named_children if child.type.endswith("_clause")]
    for container_types in (("import_clause", "export_clause"), ("named_imports",)):
        bindings = [*(node.named_children if node.type in container_types else [node]) for node in bindings]
    bindings = [node for node in bindings if node.type != "comment"]
    return has_type_keyword(statement) or (bool(bindings) and all(map(has_type_keyword, bindings)))


def _is_runtime_call(call: Node, literal: Node, *, is_require: bool) -> bool:
    """False in a type, for a later argument, and for a `require` that is a parameter, as in a bundler's wrapper."""
    arguments = literal.parent.named_children if literal.parent else []
    if next(argument for argument in arguments if argument.type != "comment") != literal:
        return False
    node = call
    while parent := node.parent:
        is_cast_type = parent.type in ("as_expression", "satisfies_expression") and parent.children[0] != node
        if parent.type in _TYPE_NODES or is_cast_type:
            return False
        parameters = parent.child_by_field_name("parameters") or parent.child_by_field_name("parameter")
        if is_require and parameters and any(item.text == b"require" for item in (parameters, *parameters.children)):
            return False
        node = parent
    return True


def resolve_import(package: Package, item: Import) -> str | None:
    """The packed file that a relative import loads. TypeScript may name a source file by its output's suffix."""
    if not item.path:
        return None
    candidates = []
    if item.file.endswith(_TYPESCRIPT_SUFFIXES):
        stem, suffix = posixpath.splitext(item.path)
        if suffix in (".js", ".mjs", ".cjs", ".jsx"):
            candidates += [stem + suffix.replace("j", "t"), f"{stem}.tsx"]
        candidates += [item.path + suffix for suffix in (".ts", ".tsx", "/index.ts", "/index.tsx")]
    return package.resolve_file(item.path) or next(filter(None, map(package.resolve_file, candidates)), None)


def list_reachable_imports(package: Package) -> list[Import]:
    if package not in _imports_by_package:
        _imports_by_package[package] = follow_imports(package, package.list_entry_files())
    return _imports_by_package[package]


def follow_imports(package: Package, start_files: Iterable[str], skipped_files: Iterable[str] = ()) -> list[Import]:
    """Return the imports of `start_files`, and of the files that they reach without entering `skipped_files`."""
    visited = set(skipped_files)
    files = [file for file in start_files if file not in visited]
    visited.update(files)
    imports = []
    for file in files:
        for item in find_imports(file, package.files.get(file, b"").decode("utf-8", "replace")):
            imports.append(item)
            target = resolve_import(package, item)
            if target and target not in visited and not target.endswith(_DATA_SUFFIXES):
                visited.add(target)
                files.append(target)
    return imports
