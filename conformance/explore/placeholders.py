"""Placeholder keys and endpoints, without which a plugin does not call its service."""

import re
from collections.abc import Iterable
from typing import Any

from dsh_conformance.contract.steps import Action
from dsh_conformance.explore.config_changes import Changes, FieldPath, apply_changes
from dsh_conformance.explore.config_fields import Field, list_fields
from dsh_conformance.explore.names import split_words
from dsh_conformance.explore.values import Schema, generate_required_value
from dsh_reports.credentials import is_secret_name

PLACEHOLDER_KEY = "sk-placeholder"
PLACEHOLDER_URL = "https://service.example.test"
_MAX_VARIABLES = 100
# The host's credentials service falls back to the variable of the same name, so a quoted name covers it too.
_VARIABLE = re.compile(r"""\benv\??\.([A-Z][A-Z0-9_]*)\b|["'`]([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)["'`]""")
_CONFIG_READ = re.compile(r"\bconfig\??\.(\w+)\b(?!\s*(?:\?\?|\|\|)\s*[^\s'\"`]|\s*(?:\?\?|\|\|)\s*['\"`]\w)")
_URL_NAME = re.compile(r"(^|_)(url|uri|endpoint|webhook|api_base)$")
_NOT_A_SERVICE = re.compile(r"(^|_)(proxy|public|redirect|callback|db|database|redis|npm|node|error|err)(_|$)")
_ERROR_CODE = re.compile(r"(^|_)(no|missing|invalid|bad|expired|unknown)_")


def get_placeholder(name: str, schema: Schema) -> str | None:
    """Return the value for an unset field or variable `name`, or None unless it is a key or an endpoint."""
    words = "_".join(split_words(name))
    if _NOT_A_SERVICE.search(words) or _ERROR_CODE.search(words):
        return None
    if schema.get("format") == "uri" or _URL_NAME.search(words):
        value = PLACEHOLDER_URL
    elif schema.get("writeOnly") or is_secret_name(name):
        value = PLACEHOLDER_KEY
    else:
        return None
    if schema.keys() & {"pattern", "minLength", "maxLength"}:
        return generate_required_value(name, schema)  # type: ignore[no-any-return]
    return value


def find_placeholder_env(code: Iterable[str], defined_names: Iterable[str]) -> dict[str, str]:
    """Return a value for each key or endpoint variable that `code` names, other than `defined_names`."""
    names = {match[1] or match[2] for source in code for match in _VARIABLE.finditer(source)} - set(defined_names)
    values = {name: value for name in sorted(names) if (value := get_placeholder(name, {}))}
    return dict(list(values.items())[:_MAX_VARIABLES])


def find_placeholder_config(code: Iterable[str], schema: Schema | None, config: Any) -> Changes:
    """Return a value for each empty key or endpoint field. Without a `schema`, the fields are those in `code`."""
    if schema:
        fields = list_fields(schema)
    else:
        names = sorted({name for source in code for name in _CONFIG_READ.findall(source)})
        fields = [Field((name,), {"type": "string"}, is_volatile=False) for name in names]
    empty_fields = (
        field
        for field in fields
        if field.schema.get("type") == "string"
        and not (field.schema.get("default") or field.schema.get("enum") or _get_value(config, field.path))
    )
    return {field.path: value for field in empty_fields if (value := get_placeholder(field.path[-1], field.schema))}


def _get_value(config: Any, path: FieldPath) -> Any:
    for name in path:
        config = config.get(name) if isinstance(config, dict) else None
    return config


def list_placeholder_setups(env: dict[str, str], changes: Changes, config: Any) -> list[list[Action]]:
    """Return the steps that set every placeholder, then only the keys, then none: a plugin may reject them."""
    setups: list[list[Action]] = []
    for values in ({*env.values(), *changes.values()}, {PLACEHOLDER_KEY}, set()):
        kept_env = {name: value for name, value in env.items() if value in values}
        kept_changes = {path: value for path, value in changes.items() if value in values}
        fields = {path[0]: apply_changes(config, kept_changes)[path[0]] for path in kept_changes}
        steps = [*([Action(env={**kept_env})] if kept_env else []), *([Action(config=fields)] if fields else [])]
        setups += [] if steps in setups else [steps]
    return setups
