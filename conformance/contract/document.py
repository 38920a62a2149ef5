"""From a file to a tree of YAML 1.2 nodes of bounded size."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml as libyaml
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from dsh_conformance.contract.node import YamlLocation

MAX_BYTES = 256 * 1024
MAX_NODES = 50_000  # with every alias expanded
MAX_DEPTH = 40

_DEPTH_MESSAGE = f"nested more than {MAX_DEPTH} levels deep, or an alias contains itself."
_QUOTE_HINT = 'Put text in quotes if it holds {value}, ": " or " #", or starts with a symbol. Indent with spaces.'
_CONFUSABLES = {"\xa0": "a no-break space", "\u3000": "a full-width space", "：": "a full-width colon"}
_CONFUSABLE_SYNTAX = re.compile(r"^[ -]*([\xa0\u3000])|(?:^[ -]*|[{,] *)[\w-]+:?([\xa0\u3000：])")


def read_document(path: Path) -> Node | None:
    file_location = YamlLocation(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise file_location.create_error(f"cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise file_location.create_error(f"is larger than the limit of {MAX_BYTES // 1024} KiB.")
    parser = YAML(typ="safe", pure=True)
    parser.max_depth = MAX_DEPTH
    try:
        root: Node | None = _compose_with_libyaml(content, parser) or parser.compose(content)
    except MaxDepthExceededError as error:
        raise YamlLocation(str(path), error.problem_mark.line + 1).create_error(_DEPTH_MESSAGE) from None
    except MarkedYAMLError as error:
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        line = (error.problem_mark or error.context_mark).line + 1
        if error.context_mark and error.context_mark.line + 1 != line:
            problem += f" (it starts on line {error.context_mark.line + 1})"
        raise YamlLocation(str(path), line).create_error(f"not valid YAML: {problem}. {_QUOTE_HINT}") from None
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = f"not readable text ({error.reason}). Save it as UTF-8."
        raise YamlLocation(str(path), line).create_error(message) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:  # a bad %YAML directive or \U escape
        raise file_location.create_error(f"not valid YAML: {error}") from None
    if root is not None:
        _check_limits(root, str(path))
    return root


def _compose_with_libyaml(content: bytes, parser: YAML) -> Node | None:
    """Ten times faster than `parser`, which handles what this rejects: syntax errors, tags and YAML 1.2-only syntax."""

    @cache
    def resolve_tag(text: str, implicit: tuple[bool, bool]) -> Any:
        return parser.resolver.resolve(ScalarNode, text, implicit)

    documents: list[Node] = []
    stack: list[Any] = [SequenceNode("", documents)]
    anchors: dict[str | None, Node] = {}
    with suppress(libyaml.YAMLError, KeyError):
        for event in libyaml.parse(content, libyaml.CSafeLoader):
            if getattr(event, "tag", None) or getattr(event, "version", None) or len(stack) > MAX_DEPTH:
                return None
            if isinstance(event, libyaml.AliasEvent):
                stack[-1].value.append(anchors[event.anchor])
            elif isinstance(event, libyaml.ScalarEvent):
                tag = resolve_tag(event.value, event.implicit)
                anchors[event.anchor] = ScalarNode(tag, event.value, event.start_mark)
                stack[-1].value.append(anchors[event.anchor])
            elif isinstance(event, libyaml.CollectionStartEvent):
                kind = MappingNode if isinstance(event, libyaml.MappingStartEvent) else SequenceNode
                anchors[event.anchor] = node = kind(parser.resolver.resolve(kind, None, True), [], event.start_mark)
                stack[-1].value.append(node)
                stack.append(node)
            elif isinstance(event, libyaml.CollectionEndEvent) and isinstance(node := stack.pop(), MappingNode):
                node.value = list(zip(node.value[::2], node.value[1::2], strict=True))
        return documents[0] if len(documents) == 1 else None
    return None


def get_confusable_hint(path: Path, line: int) -> str:
    """Describe a character that resembles a space or a colon. The parser may report it only on the next `line`."""
    lines = path.read_text("utf-8", "replace").split("\n") if line else []
    for number, text in list(enumerate(lines, 1))[max(line - 2, 0) : line]:
        if match := _CONFUSABLE_SYNTAX.search(text):
            return f" Line {number} has {_CONFUSABLES[match[1] or match[2]]}, which YAML reads as text."
    return ""


def _check_limits(root: Node, file: str) -> None:
    pending, node_count = [(root, 1)], 1
    while pending:
        node, depth = pending.pop()
        children = [] if isinstance(node, ScalarNode) else node.value
        children = [*pair for pair in children] if isinstance(node, MappingNode) else children
        node_count += len(children)
        if depth > MAX_DEPTH or node_count > MAX_NODES:
            message = _DEPTH_MESSAGE if depth > MAX_DEPTH else f"expands to more than {MAX_NODES:,} keys and values."
            raise YamlLocation(file, node.start_mark.line + 1).create_error(message)
        pending += [(child, depth + 1) for child in children]
