"""A setting's values: how they are typed, and how they are recognised in text."""

import re
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.nodes import ScalarNode

Value = str | int | float | bool

PLACEHOLDER = "{value}"

_NUMBER = r"(?<![\d.])(-?\d+(?:\.\d+)?)(?!\.?\d)"


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@cache
def _get_yaml() -> YAML:
    return YAML(typ="safe", pure=True)


@lru_cache(1024)
def parse_scalar(text: str, tag: str = "") -> int | float | bool | None:
    """Return the number or boolean that YAML reads `text` as, or None."""
    tag = tag or str(_get_yaml().resolver.resolve(ScalarNode, text, (True, False)))
    if not tag.endswith((":int", ":float", ":bool")):
        return None
    constructor = _get_yaml().constructor
    try:
        value: int | float | bool = constructor.yaml_constructors[tag](constructor, ScalarNode(tag, text))
    except ValueError, KeyError, IndexError, OverflowError:
        return None
    return value


def format_value(value: Value) -> str:
    """Return `value` as a user types it. Two values are equal if these strings are."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else format(Decimal(str(value)).normalize(), "f")


def fill_template(template: Any, value: Value) -> Any:
    """Substitute `value` in a string, or in each string of a JSON structure. There, a bare "{value}" keeps its type."""
    if isinstance(template, dict):
        return {key: value if item == PLACEHOLDER else fill_template(item, value) for key, item in template.items()}
    if isinstance(template, list):
        return [value if item == PLACEHOLDER else fill_template(item, value) for item in template]
    return template.replace(PLACEHOLDER, format_value(value)) if isinstance(template, str) else template


def find_marker(marker: str, value: Value, text: str) -> int | None:
    """Return the last index of `marker` in `text`. "{value}" is the whole word, or the number in any spelling."""
    word = rf"(?<![A-Za-z0-9]){re.escape(format_value(value))}(?![A-Za-z0-9]|[-_][A-Za-z0-9])"
    pattern = (_NUMBER if is_number(value) else word).join(map(re.escape, marker.split(PLACEHOLDER)))
    matches = (match for match in re.finditer(pattern, text) if all(float(n) == value for n in match.groups()))
    return max((match.start() for match in matches), default=None)
