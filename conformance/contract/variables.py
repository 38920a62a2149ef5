"""`$NAME` and `${NAME}` in steps. Names that are not defined stay as written, and `$$NAME` is a literal `$NAME`."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from dsh_conformance.contract.steps import Action

_REFERENCE = re.compile(r"\$(?P<escape>\$)?(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<braced>[A-Za-z_]\w*)\})", re.ASCII)


def expand_variables(value: Any, variables: Mapping[str, str]) -> Any:
    """Replace references in every text inside a JSON-like value, keys included."""

    def replace(reference: re.Match[str]) -> str:
        name = reference["bare"] or reference["braced"]
        if name not in variables:
            return reference[0]
        return reference[0][1:] if reference["escape"] else variables[name]

    if isinstance(value, dict):
        return {expand_variables(key, variables): expand_variables(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_variables(item, variables) for item in value]
    return _REFERENCE.sub(replace, value) if isinstance(value, str) else value


def replace_with_variables(value: Any, variables: Mapping[str, str]) -> Any:
    """The inverse of `expand_variables`, for the texts in a JSON-like value. Earlier `variables` take precedence."""
    if isinstance(value, dict):
        return {key: replace_with_variables(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_with_variables(item, variables) for item in value]
    if isinstance(value, str) and "$" in value:
        value = _REFERENCE.sub(lambda match: "$" * ((match["bare"] or match["braced"]) in variables) + match[0], value)
    for name, text in variables.items() if isinstance(value, str) else ():
        value = re.sub(rf"{re.escape(text)}(?!\w)", f"${name}", value) if text in value else value
    return value


def expand_step(step: Action, variables: Mapping[str, str]) -> Action:
    fields = expand_variables(msgspec.to_builtins(step), variables)
    if step.pattern is not None:
        fields["pattern"] = expand_variables(step.pattern, {name: re.escape(text) for name, text in variables.items()})
    return msgspec.convert(fields, Action)


def find_undefined_variable(text: str) -> str | None:
    """The first reference left in an expanded text."""
    reference = _REFERENCE.search(text)
    return reference[0] if reference else None
