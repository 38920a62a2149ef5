"""Deterministic values that are valid for a JSON Schema.

A plugin may take any string for a path, a program or an address, so no example has a separator in it or names a
program. Numbers stay near the schema's default, because an extreme that the schema allows is seldom intended.
"""

import math
import re
import shutil
import string
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

lazy from hypothesis import HealthCheck, Phase, Verbosity, given, settings
lazy from hypothesis import strategies as st
lazy from hypothesis.configuration import set_hypothesis_home_dir
lazy from hypothesis.errors import InvalidArgument, Unsatisfiable
lazy from hypothesis.strategies import SearchStrategy

from dsh_conformance.explore.names import get_last_word
from dsh_conformance.system.cache import get_cache_root

Schema = dict[str, Any]

WORDS = ("sample", "sample-two", "sample_3", "样例")
_LETTERS = string.ascii_letters + string.digits + "#_-"
DOMAIN = "sample.invalid"
UUID = "00000000-0000-4000-8000-000000000000"
UNPRIVILEGED_PORT = 49152
_FORMATS_BY_WORD = {
    **dict.fromkeys(("url", "uri", "endpoint", "webhook"), "uri"),
    **dict.fromkeys(("host", "hostname", "domain"), "hostname"),
    "email": "email",
}
_MAX_DEPTH = 5
_MAX_ITEMS = 50
_hypothesis_lock = threading.Lock()


@dataclass(frozen=True)
class Plausibility:
    """Makes a strategy prefer what a model would send."""

    suggest: Callable[[str, Schema], list[Any]]
    """Returns values for the string or number that has this name and schema."""
    filled_depth: int
    """The number of levels of objects whose optional fields are all present."""
    name: str = ""
    description: str = ""
    """Of the nearest field, which describes the items of an array too."""


def generate_examples(schema: Schema, count: int) -> list[Any]:
    """Return at most `count` distinct values, the simplest first, or none if no safe value is valid.

    Unknown keywords are ignored, so the schema's own validator may still reject a value.
    """
    return _draw_examples(lambda: build_strategy(schema), count)


def generate_plausible_examples(
    schema: Schema, suggest: Callable[[str, Schema], list[Any]], count: int
) -> list[tuple[Any, Any, Any]]:
    """Return triples: with any optional fields, with all those of the top level, and with all at every level.

    The first triple has the first suggestion for each field, and no field that it need not have.
    """
    styles = [Plausibility(suggest, depth) for depth in (0, 1, _MAX_DEPTH)]
    return _draw_examples(lambda: st.tuples(*(build_strategy(schema, style=style) for style in styles)), count)


def list_valid_suggestions(schema: Schema, values: Iterable[Any]) -> list[Any]:
    """Return those of `values` that meet the constraints of `schema`, which is for a string or a number."""

    def is_valid(value: Any) -> bool:
        if isinstance(value, str):
            # The length and the content of a variable are not known yet.
            if "$" in value and schema.keys() & {"pattern", "maxLength"}:
                return False
            with suppress(re.error):
                is_in_bounds = schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", math.inf)
                return is_in_bounds and bool(re.search(schema.get("pattern", ""), value))
            return False
        step = schema.get("multipleOf") or (1 if schema.get("type") == "integer" else 0)
        is_inside = schema.get("exclusiveMinimum", -math.inf) < value < schema.get("exclusiveMaximum", math.inf)
        is_in_range = schema.get("minimum", -math.inf) <= value <= schema.get("maximum", math.inf)
        return is_inside and is_in_range and not (step and value % step)

    return list(dict.fromkeys(filter(is_valid, values)))


def deduplicate[T](values: Iterable[T]) -> list[T]:
    """Keep the first of equal values, which need not be hashable."""
    distinct: list[T] = []
    for value in values:
        if value not in distinct:
            distinct.append(value)
    return distinct


def _draw_examples(build: Callable[[], SearchStrategy[Any]], count: int) -> list[Any]:
    set_hypothesis_home_dir(get_cache_root() / "hypothesis")
    examples: list[Any] = []

    @settings(
        max_examples=count * 2,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(build())
    def collect_example(value: Any) -> None:
        if value not in examples:
            examples.append(value)

    with _hypothesis_lock, suppress(Unsatisfiable, InvalidArgument):
        collect_example()
    return examples[:count]


def generate_required_value(name: str, schema: Schema) -> Any:
    """Return a value for the required field `name`, or None. An address is in the reserved .invalid domain."""
    last_word = get_last_word(name)
    if schema.get("default") not in (None, [], {}, ""):
        return schema["default"]
    if "const" in schema or schema.get("enum"):
        return schema.get("const", next(iter(schema.get("enum", ())), None))
    if last_word in ("pid", "pids"):
        return None  # The plugin could signal that process.
    if last_word == "port":
        schema = {**schema, "default": UNPRIVILEGED_PORT}
    if schema.get("type") == "array" and schema.get("minItems") == 1 and isinstance(schema.get("items"), dict):
        item = generate_required_value(name.removesuffix("s"), schema["items"])
        return None if item is None else [item]
    if schema.get("type") != "string":
        return next(iter(generate_examples(schema, 1)), None)
    pattern = schema.get("pattern", "")
    schemes = [*re.findall(r"[a-z]{2,}", pattern.partition(":")[0]), "https", "http"] if "/" in pattern else ["https"]
    urls = [f"{scheme}://{DOMAIN}{path}" for scheme in schemes for path in ("", "/sample")]
    formatted = {"uri": urls, "email": [f"sample@{DOMAIN}"], "hostname": [DOMAIN], "uuid": [UUID]}
    preferred = formatted.get(schema.get("format") or _FORMATS_BY_WORD.get(last_word, ""), [])
    others = [*values for values in formatted.values()] + ["sample/sample", "1.0.0"]
    return next(iter(list_valid_suggestions(schema, [*preferred, *generate_examples(schema, 1), *others])), None)


def build_strategy(
    schema: Any, root: Schema | None = None, depth: int = 0, style: Plausibility | None = None
) -> SearchStrategy[Any]:
    if schema is False or depth > _MAX_DEPTH:
        return st.nothing()
    schema = schema if isinstance(schema, dict) else {}
    root = root or schema

    style = style and replace(style, description=str(schema.get("description") or style.description))

    def build_nested(part: Any) -> SearchStrategy[Any]:
        return build_strategy(part, root, depth + 1, style)

    def build_field(name: str, part: Any) -> SearchStrategy[Any]:
        field_style = style and Plausibility(style.suggest, style.filled_depth - 1, name)
        return build_strategy(part, root, depth + 1, field_style)

    if isinstance(pointer := schema.get("$ref"), str):
        target: Any = root
        for key in pointer.split("/")[1:]:
            target = target.get(key, False) if isinstance(target, dict) else False
        return build_nested(target)
    if "const" in schema:
        return st.just(schema["const"])
    if isinstance(choices := schema.get("enum"), list):
        return st.sampled_from(choices) if choices else st.nothing()
    for keyword in ("anyOf", "oneOf", "allOf"):
        if isinstance(parts := schema.get(keyword), list):
            rest = {key: value for key, value in schema.items() if key != keyword}
            if keyword == "allOf":
                return build_nested(_merge_schemas([rest, *parts]))
            return st.one_of([build_nested(_merge_schemas([rest, part])) for part in parts])
    match schema.get("type", "object" if "properties" in schema else "string"):
        case list(json_types):
            return st.one_of(
                [build_strategy({**schema, "type": json_type}, root, depth, style) for json_type in json_types]
            )
        case "integer" | "number" | "string" if style and (values := _list_suggestions(schema, style)):
            return st.sampled_from(values)
        case "null":
            return st.none()
        case "boolean":
            return st.booleans()
        case "integer" | "number":
            return st.sampled_from(numbers) if (numbers := _list_numbers(schema)) else st.nothing()
        case "string":
            return _build_string_strategy(schema)
        case "array" if isinstance(schema.get("prefixItems"), list):
            return st.tuples(*map(build_nested, schema["prefixItems"])).map(list)
        case "array":
            min_size, items = schema.get("minItems", 0), build_nested(schema.get("items"))
            if min_size > _MAX_ITEMS or items.is_empty:
                return st.nothing() if min_size else st.just([])
            min_size = min(max(min_size, 1), schema.get("maxItems", math.inf)) if style else min_size
            max_size = min(schema.get("maxItems", math.inf), min_size + 2)
            if style and min_size <= 1:
                # In a unique list, not even the first example takes the first suggestion for every field.
                return st.lists(items, min_size=min_size, max_size=max_size).map(deduplicate)
            return st.lists(items, min_size=min_size, max_size=max_size, unique_by=repr)
        case "object" if "properties" not in schema and isinstance(schema.get("additionalProperties"), dict):
            entry = st.tuples(st.sampled_from(WORDS), build_nested(schema["additionalProperties"]))
            filled = entry.map(lambda pair: dict([pair]))
            return filled | st.just({}) if style else st.just({}) | filled
        case "object":
            fields = {name: build_field(name, part) for name, part in schema.get("properties", {}).items()}
            required = schema["required"] if isinstance(schema.get("required"), list) else []
            if style and style.filled_depth > 0:
                required = [*required, *(name for name, field in fields.items() if not field.is_empty)]
            optional = {name: field for name, field in fields.items() if name not in required}
            mandatory = {name: fields.get(name, build_nested({})) for name in required}
            return st.fixed_dictionaries(mandatory, optional=optional)
    return st.nothing()


def _list_suggestions(schema: Schema, style: Plausibility) -> list[Any]:
    return list_valid_suggestions(schema, style.suggest(style.name, {**schema, "description": style.description}))


def _merge_schemas(parts: list[Any]) -> Schema:
    merged: Schema = {}
    for part in (part for part in parts if isinstance(part, dict)):
        properties = {**merged.get("properties", {}), **part.get("properties", {})}
        joined = {"properties": properties, "required": [*merged.get("required", []), *part.get("required", [])]}
        merged |= part | {key: value for key, value in joined.items() if value}
    return merged


def _list_numbers(schema: Schema) -> list[float]:
    step = schema.get("multipleOf") or (1 if schema["type"] == "integer" else 0)
    epsilon = step or 0.001
    minimum = max(schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf) + epsilon)
    maximum = min(schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf) - epsilon)
    default = schema.get("default")
    start = default if isinstance(default, int | float) else min(max(1, minimum), maximum)
    candidates = [start, start + (step or 1), start * 2, start + 2 * (step or 1)]
    if maximum - minimum <= 1000:
        candidates += [minimum, maximum, (minimum + maximum) / 2]
    clamped = (min(max(number, minimum), maximum) for number in candidates)
    stepped = (round(round(number / step) * step, 9) if step else number for number in clamped)
    return list(dict.fromkeys(int(n) if n == int(n) else n for n in stepped if minimum <= n <= maximum))


def _build_string_strategy(schema: Schema) -> SearchStrategy[str]:
    min_length, max_length = schema.get("minLength", 0), schema.get("maxLength", math.inf)

    def is_safe(text: str) -> bool:
        return min_length <= len(text) <= max_length and text[:1] not in ("", "-") and not shutil.which(text)

    try:
        pattern = re.compile(schema.get("pattern", ""), re.ASCII)
        sized = (word.ljust(min(min_length, 4096), "x")[: int(min(max_length, 4096))] for word in WORDS)
        if words := [word for word in dict.fromkeys(sized) if pattern.search(word) and is_safe(word)]:
            return st.sampled_from(words)
        matching = st.from_regex(pattern, fullmatch=True, alphabet=_LETTERS)
        matching.validate()
    except re.error, InvalidArgument:
        return st.nothing()
    return matching.filter(is_safe)
