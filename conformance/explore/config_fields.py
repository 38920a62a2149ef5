"""The fields of a Config schema, and the values with which each is tried."""

import re
from dataclasses import dataclass
from typing import Any

from dsh_conformance.explore.config_changes import FieldPath, format_value
from dsh_conformance.explore.names import normalize_name
from dsh_conformance.explore.values import WORDS, Schema, generate_examples

_VALUES_PER_FIELD = 3
_MAX_CHOICES = 6
# A plugin could act on these without opening a connection, and so outside the temporary home.
_EXTERNAL_EFFECT_WORDS = re.compile(
    r"\b(ports?|pids?|danger\w*|unsafe|install\w*|autostart|login|startup|tunnel\w*|expose\w*|lan|public|open)\b"
)


def may_have_external_effect(name: str) -> bool:
    return bool(_EXTERNAL_EFFECT_WORDS.search(normalize_name(name)))


@dataclass(frozen=True)
class Field:
    path: FieldPath
    schema: Schema
    is_volatile: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def may_have_external_effect(self) -> bool:
        return may_have_external_effect(self.name)

    def format_signature(self) -> str:
        choices = " | ".join(map(format_value, self.schema.get("enum", ())))
        default = f" = {format_value(self.schema['default'])}" if self.schema.get("default") is not None else ""
        return f"{self.name}: {choices or self.schema.get('type', 'any')}{default}{' (volatile)' * self.is_volatile}"

    def list_valid_values(self, current: Any) -> list[Any]:
        """Return values other than `current`, or than the default if `current` is None."""
        current = self.schema.get("default") if current is None else current
        if choices := [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum"):
            return [choice for choice in choices if choice != current][:_MAX_CHOICES]
        examples = generate_examples({**self.schema, "default": current}, _VALUES_PER_FIELD + 1)
        return [value for value in examples if value != current][:_VALUES_PER_FIELD]


def get_invalid_value(schema: Schema) -> Any:
    """Return a value of another type than `schema` allows, or None if any type may be valid."""
    json_type = schema.get("type") or ("string" if schema.get("enum") else None)
    if json_type == "string":
        return {WORDS[0]: True}
    return WORDS[0] if json_type in ("boolean", "integer", "number", "array", "object") else None


def list_fields(schema: Schema, path: FieldPath = (), *, is_volatile: bool = False) -> list[Field]:
    is_volatile = is_volatile or bool(schema.get("volatile"))
    parts = schema.get("allOf") or (schema.get("anyOf") if not path else None) or ()
    fields = [*list_fields(part, path, is_volatile=is_volatile) for part in parts]
    for name, part in schema.get("properties", {}).items():
        fields += list_fields(part if isinstance(part, dict) else {}, (*path, name), is_volatile=is_volatile)
    if path and not fields:
        return [Field(path, schema, is_volatile)]
    return list({field.path: field for field in fields}.values())
