"""How config fields and files hold a value."""

import io
import json
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML

from dsh_conformance.contract.sources import File
from dsh_conformance.contract.values import Value, format_value


def with_field(mapping: Any, path: str, value: Value | None) -> dict[str, Any]:
    """Return a copy of `mapping` with the field at the dotted `path` set, or removed if `value` is None."""
    key, _, rest = path.partition(".")
    copy = dict(mapping) if isinstance(mapping, dict) else {}
    if rest:
        copy[key] = with_field(copy.get(key), rest, value)
    elif value is None:
        copy.pop(key, None)
    else:
        copy[key] = value
    return copy


def get_field(mapping: Any, path: Iterable[str]) -> Any:
    for key in path:
        mapping = mapping.get(key) if isinstance(mapping, dict) else None
    return mapping


def render_file(file: File, value: Value) -> str:
    if file.key is None:
        return format_value(value)
    content = with_field({}, file.key, value)
    if not file.is_yaml:
        return json.dumps(content, ensure_ascii=False)
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = False
    writer.dump(content, text)
    return text.getvalue()
