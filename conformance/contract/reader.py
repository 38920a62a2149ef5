"""Convert YAML nodes to Structs by their annotations, so that every error has a line number."""

import json
import re
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from msgspec import inspect as types
from ruamel.yaml import nodes as yaml

from dsh_conformance.contract.document import get_confusable_hint, read_document
from dsh_conformance.contract.node import MATCHER, ContractError, Node, YamlLocation, format_suggestion
from dsh_conformance.contract.values import parse_scalar

_TAG_PREFIX = "tag:yaml.org,2002:"
_TAG_NAMES = ("map", "seq", "str", "int", "float", "bool", "null", "timestamp", "merge", "value")
_TAGS = {_TAG_PREFIX + name for name in _TAG_NAMES}
_TYPE_NAMES: dict[type, str] = {
    types.StructType: "keys with values",
    types.DictType: "keys with values",
    types.ListType: "a list",
    types.StrType: "text",
    types.IntType: "a whole number",
    types.FloatType: "a number",
    types.BoolType: "true or false",
    types.NoneType: "null",
}
_ANY = types.AnyType()


def read_yaml[T](path: Path, kind: type[T]) -> T:
    """The file's content as a `kind`, or a ContractError."""
    try:
        root = read_document(path)
        if root is None or root.tag == _TAG_PREFIX + "null":
            root = yaml.MappingNode(_TAG_PREFIX + "map", [])
        return cast(T, _convert_node(root, types.type_info(kind), YamlLocation(str(path), 1)))
    except ContractError as error:
        raise ContractError(f"{error}{get_confusable_hint(path, error.line)}") from None


def _convert_node(node: yaml.Node, expected: types.Type, location: YamlLocation) -> Any:
    if node.tag not in _TAGS:
        raise location.create_error(f'the tag "{node.tag}" is not supported. Put text that starts with "!" in quotes.')
    options = _list_options(expected)
    if isinstance(expected, types.Metadata) and expected.extra == MATCHER.extra:
        _convert_node(node, expected.type, location)
        return _convert_matcher(node, options, location)
    if isinstance(node, yaml.ScalarNode):
        return _convert_scalar(node, options, location)
    for option in options:
        if isinstance(node, yaml.MappingNode) and isinstance(option, types.StructType):
            return _convert_struct(node, option, location)
        if isinstance(node, yaml.MappingNode) and isinstance(option, types.DictType | types.AnyType):
            return _check_limits(_convert_mapping(node, option, location), option, location)
        if isinstance(node, yaml.SequenceNode) and isinstance(option, types.ListType | types.AnyType):
            item_type = getattr(option, "item_type", _ANY)
            items = [_convert_node(item, item_type, _add_child(location, i, item)) for i, item in enumerate(node.value)]
            return _check_limits(items, option, location)
    actual = "a list" if isinstance(node, yaml.SequenceNode) else "keys with values"
    hint = ' Put text that starts with { or [, or holds ": ", in quotes.' if _has_option(options, types.StrType) else ""
    raise location.create_error(f"expected {_describe_options(options)}, found {actual}.{hint}")


def _convert_matcher(node: yaml.Node, options: list[types.Type], location: YamlLocation) -> Any:
    """A scalar whose value would print differently from how it was typed, such as 1.10 or 0x1F, stays text."""
    if isinstance(node, yaml.MappingNode):
        entries = _get_entries(node, location).items()
        return {name: _convert_matcher(value, [_ANY], location.get_child(name)) for name, (_, value) in entries}
    if isinstance(node, yaml.SequenceNode):
        return [_convert_matcher(item, [_ANY], location.get_child(index)) for index, item in enumerate(node.value)]
    value = _convert_scalar(node, options, location)
    if value is None and (not node.value or not _has_option(options, types.AnyType)):
        raise location.create_error('has no value. Put text that starts with "#" in quotes.')
    return value if isinstance(value, str | None) or json.dumps(value) == node.value else node.value


def _list_options(expected: types.Type) -> list[types.Type]:
    if isinstance(expected, types.Metadata):
        return _list_options(expected.type)
    if isinstance(expected, types.UnionType):
        return [*_list_options(member) for member in expected.types]
    return [expected]


def _has_option(options: list[types.Type], kind: type) -> bool:
    return any(isinstance(option, kind) for option in options)


def _describe_options(options: list[types.Type]) -> str:
    descriptions = [
        "one of " + ", ".join(map(str, option.values))
        if isinstance(option, types.LiteralType)
        else _TYPE_NAMES[type(option)]
        for option in options
        if not isinstance(option, types.NoneType)
    ]
    return " or ".join(dict.fromkeys(descriptions))


def _add_child(location: YamlLocation, key: str | int, node: yaml.Node) -> YamlLocation:
    path = f"{location.path}[{key}]" if isinstance(key, int) else f"{location.path}.{key}".removeprefix(".")
    return location.children.setdefault(key, YamlLocation(location.file, node.start_mark.line + 1, path))


def _get_entries(node: yaml.MappingNode, location: YamlLocation) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """A mapping's key and value nodes by the key's text, with `<<` merges applied."""
    entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        key_location = YamlLocation(location.file, key.start_mark.line + 1, location.path)
        if not isinstance(key, yaml.ScalarNode):
            raise key_location.create_error("a key must be text. Put text that starts with { or [ in quotes.")
        if key.tag == _TAG_PREFIX + "merge":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise key_location.create_error('"<<" merges keys with values only.')
                merged = _get_entries(source, location) | merged
        elif key.value in entries:
            first_line = entries[key.value][0].start_mark.line + 1
            raise key_location.create_error(f'"{key.value}" is already given on line {first_line}.')
        else:
            entries[key.value] = key, value
    return merged | entries


def _convert_mapping(node: yaml.MappingNode, expected: types.Type, location: YamlLocation) -> dict[str, Any]:
    result = {}
    key_options = _list_options(getattr(expected, "key_type", _ANY))
    for name, (key, value) in _get_entries(node, location).items():
        key_location = _add_child(location, name, key)
        _convert_scalar(yaml.ScalarNode(_TAG_PREFIX + "str", name), key_options, key_location)
        result[name] = _convert_node(value, getattr(expected, "value_type", _ANY), key_location)
    return result


def _convert_struct(node: yaml.MappingNode, expected: types.StructType, location: YamlLocation) -> Any:
    fields = {field.encode_name: field for field in expected.fields}
    arguments = {}
    for name, (key, value) in _get_entries(node, location).items():
        if name not in fields:
            key_location = YamlLocation(location.file, key.start_mark.line + 1, location.path)
            raise key_location.create_error(f'unknown key "{name}". {format_suggestion(name, fields)}')
        arguments[fields[name].name] = _convert_node(value, fields[name].type, _add_child(location, name, key))
    for name, field in fields.items():
        if field.required and field.name not in arguments:
            raise location.create_error(f'"{name}" is missing.')
    try:
        result = expected.cls(**arguments)
    except ValueError as error:  # from __post_init__
        raise location.create_error(f"{error}.") from None
    if isinstance(result, Node):
        result.__dict__["_location"] = location
        result.validate()
    return result


def _convert_scalar(node: yaml.Node, options: list[types.Type], location: YamlLocation) -> Any:
    value = _resolve_scalar(node, location)
    exact = {str: types.StrType, int: types.IntType, float: types.FloatType, bool: types.BoolType}
    for option in options:
        if isinstance(option, types.AnyType | exact.get(type(value), types.NoneType)):
            return _check_limits(value, option, location)
        if isinstance(option, types.LiteralType) and value in option.values:
            return value
    for option in options:
        if isinstance(option, types.FloatType) and type(value) is int:
            return _check_limits(value, option, location)
        if isinstance(option, types.StrType) and value is not None:
            return _check_limits(node.value, option, location)  # as typed: 0.10 stays "0.10"
    if value is None:
        raise location.create_error(f"expected {_describe_options(options)}, found nothing.")
    for option in options:
        if isinstance(option, types.LiteralType):
            hint = format_suggestion(node.value, map(str, option.values), "values")
            raise location.create_error(f'unknown value "{node.value}". {hint}')
    raise location.create_error(f'expected {_describe_options(options)}, found "{node.value}".')


def _resolve_scalar(node: yaml.Node, location: YamlLocation) -> Any:
    if node.tag == _TAG_PREFIX + "null":
        return None
    if node.tag not in (_TAG_PREFIX + "int", _TAG_PREFIX + "float", _TAG_PREFIX + "bool"):
        if _has_invalid_character(node.value):
            raise location.create_error("holds a NUL or half of a surrogate pair. Type the character itself.")
        return node.value
    value = parse_scalar(node.value, str(node.tag))
    if value is None or not abs(value) <= sys.float_info.max:
        raise location.create_error(f'"{node.value[:40]}" is not a finite number. Put it in quotes if it is text.')
    return value


@lru_cache(1024)  # Every alias of a long string is the same object.
def _has_invalid_character(text: str) -> bool:
    return bool(re.search("[\0\ud800-\udfff]", text))


def _check_limits[T](value: T, expected: types.Type, location: YamlLocation) -> T:
    for name, (is_valid, message) in _LIMITS.items():
        if (limit := getattr(expected, name, None)) is not None and not is_valid(value, limit):
            is_empty = (name, limit) == ("min_length", 1)
            raise location.create_error("must not be empty." if is_empty else message.format(limit))
    return value


_LIMITS: dict[str, tuple[Any, str]] = {
    "ge": (lambda value, limit: value >= limit, "must be at least {}."),
    "gt": (lambda value, limit: value > limit, "must be more than {}."),
    "le": (lambda value, limit: value <= limit, "must be at most {}."),
    "lt": (lambda value, limit: value < limit, "must be less than {}."),
    "min_length": (lambda value, limit: len(value) >= limit, "needs a length of at least {}."),
    "max_length": (lambda value, limit: len(value) <= limit, "may have a length of at most {}."),
    "pattern": (lambda value, limit: re.search(limit, value), "must match the pattern {}"),
}
