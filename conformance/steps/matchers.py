"""Whether an observed value meets an `expect` step. Pure functions."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET

from dsh_conformance.contract.patterns import search_pattern
from dsh_conformance.contract.steps import Action
from dsh_conformance.contract.values import parse_scalar

# In these lists, plain text stands for a whole name: `contains: read` must not be satisfied by `read_image`.
_NAME_KEYS = {"tools": "name", "events": "type"}
_MATCHERS_OF_MISSING = [("absent", True), ("count", 0)]
_MAX_ITEM_LENGTH = 120
_MATCHER_TEMPLATES = {
    "equals": "to equal {}",
    "contains": "to contain {}",
    "in_order": "to contain, in order, {}",
    "pattern": "to match {}",
    "absent": "to exist without {}",
    "count": "to number {}",
    "snapshot": "to match the snapshot {}",
}


class Missing(msgspec.Struct, frozen=True):
    """There is no such value. Only `absent: true` and `count: 0` accept that, so a mistyped path cannot pass."""

    reason: str


def select_field(value: Any, field: str | None) -> Any:
    """Follow a dotted path. In a list, a number is an index, and any other key is looked up in each item."""
    for key in field.split(".") if field else []:
        if isinstance(value, Missing):
            break
        if isinstance(value, list) and key.removeprefix("-").isdecimal():
            value = value[int(key)] if -len(value) <= int(key) < len(value) else Missing(f"there is no item {key}")
        elif isinstance(value, list):
            matches = [item[key] for item in value if isinstance(item, dict) and key in item]
            value = matches if matches or not value else Missing(f'no item has "{key}" in {format_json(value)}')
        elif isinstance(value, dict) and key in value:
            value = value[key]
        else:
            value = Missing(f'there is no "{key}" in {format_json(value)}')
    return value


def needs_json(step: Action) -> bool:
    """Whether a text (a file, a result) has to be read as JSON to meet this step."""
    expected = [*_as_list(step.contains), *_as_list(step.absent), *(step.in_order or [])]
    return bool(step.field) or isinstance(step.equals, dict | list) or any(isinstance(item, dict) for item in expected)


def find_mismatch(step: Action, value: Any) -> str | None:
    """Return what `step` expects and `value` lacks, or None if every matcher holds."""
    if isinstance(value, Missing):
        requirements = [key for key in step.matchers if (key, getattr(step, key, None)) not in _MATCHERS_OF_MISSING]
        return _describe_matcher(step, requirements[0]) if requirements else None
    subject = _Subject(value, None if step.field else _NAME_KEYS.get(step.expect or ""))
    if step.equals is not UNSET and not subject.equals(step.equals):
        return _describe_matcher(step, "equals")
    if step.count is not None and len(subject.items()) != step.count:
        return _describe_matcher(step, "count")
    for expected in _as_list(step.contains):
        if not subject.has(expected):
            return f"to contain {format_json(expected)}"
    if step.in_order and not subject.has_in_order(step.in_order):
        return _describe_matcher(step, "in_order")
    if step.pattern is not None and find_captures(step.pattern, value) is None:
        return _describe_matcher(step, "pattern")
    if step.absent is True:
        return _describe_matcher(step, "absent") if subject.items() else None
    for forbidden in _as_list(step.absent):
        if subject.has(forbidden):
            return f"not to contain {format_json(forbidden)}"
    return None


def find_captures(pattern: str, value: Any) -> dict[str, str] | None:
    """Return the named groups of the first match in any text inside `value`."""
    matches = (search_pattern(pattern, text) for text in _list_texts(value))
    return next((groups for groups in matches if groups is not None), None)


def format_actual(step: Action, value: Any) -> str:
    """Return `value` as the message of a failure prints it."""
    if isinstance(value, Missing):
        return f"nothing: {value.reason}"
    name_key = None if needs_json(step) and not _is_text_list(step.equals) else _NAME_KEYS.get(step.expect or "")
    if name_key and not step.field:
        return format_json([item[name_key] for item in value])
    return format_json(_truncate_items(value) if isinstance(value, list) else value)


def _truncate_items(value: Any) -> Any:
    """A long item, such as the host's reminder among the messages, must not push the others out of the message."""
    if isinstance(value, dict):
        return {key: _truncate_items(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_truncate_items(item) for item in value]
    return f"{value[:_MAX_ITEM_LENGTH]}…" if isinstance(value, str) and len(value) > _MAX_ITEM_LENGTH else value


def format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class _Subject(msgspec.Struct):
    value: Any
    name_key: str | None

    def items(self) -> list[Any]:
        if isinstance(self.value, str):
            return [line for line in self.value.splitlines() if line.strip()]
        if isinstance(self.value, list | dict):
            return list(self.value)
        return [] if self.value is None else [self.value]

    def equals(self, expected: Any) -> bool:
        if self.name_key and _is_text_list(expected):
            return bool([item[self.name_key] for item in self.value] == expected)
        if isinstance(self.value, str) and not isinstance(expected, dict | list):
            return self.value == _as_text(expected)
        return _is_equal(self.value, expected)

    def has(self, expected: Any) -> bool:
        items = self.value if isinstance(self.value, list) else [self.value]
        return any(self._item_has(item, expected) for item in items)

    def has_in_order(self, sequence: list[Any]) -> bool:
        if isinstance(self.value, list):
            remaining = iter(self.value)
            return all(any(self._item_has(item, expected) for item in remaining) for expected in sequence)
        rest = _as_text(self.value)
        for expected in map(_as_text, sequence):
            _, separator, rest = rest.partition(expected)
            if not separator:
                return False
        return True

    def _item_has(self, item: Any, expected: Any) -> bool:
        if self.name_key and isinstance(expected, str):
            return bool(item[self.name_key] == expected)
        return _contains(item, expected)


def _contains(value: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(value, dict) and all(k in value and _contains(value[k], part) for k, part in expected.items())
    if isinstance(expected, list):
        return isinstance(value, list) and all(any(_contains(item, part) for item in value) for part in expected)
    if isinstance(value, list | dict):
        return any(_contains(item, expected) for item in (value.values() if isinstance(value, dict) else value))
    if (isinstance(expected, str) or isinstance(value, str)) and _as_text(expected) in _as_text(value):
        return True
    return _is_equal(value, expected)


def _is_equal(left: Any, right: Any) -> bool:
    """Equality as JSON has it: true is not 1. `right` is the matcher, in which 1.10 is text but equals 1.1 too."""
    if isinstance(left, int | float) and isinstance(right, str) and format_json(parse_scalar(right)) != right:
        right = parse_scalar(right)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_is_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_is_equal, left, right, strict=True))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _list_texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _list_texts(item)
    else:
        yield _as_text(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else format_json(value)


def _is_text_list(expected: Any) -> bool:
    return isinstance(expected, list) and all(isinstance(item, str) for item in expected)


def _as_list(expected: Any) -> list[Any]:
    return [] if expected is UNSET else expected if isinstance(expected, list) else [expected]


def _describe_matcher(step: Action, matcher: str) -> str:
    expected = getattr(step, matcher)
    if matcher == "absent" and expected is True:
        return "to be absent"
    return _MATCHER_TEMPLATES[matcher].format(format_json(expected))
