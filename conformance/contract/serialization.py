"""Values and steps as YAML that an author can paste into a contract."""

import json
import re
from collections.abc import Iterable

import msgspec

from dsh_conformance.contract.steps import Step

_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*|/[\w./-]+( [\w./-]+)*")
_NOT_TEXT = {"true", "false", "null"}


def format_flow_yaml(value: object) -> str:
    """A value as one line of YAML."""
    if isinstance(value, dict):
        return "{" + ", ".join(": ".join(map(format_flow_yaml, entry)) for entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_flow_yaml, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def render_steps(steps: Iterable[Step]) -> str:
    """The body of a scenario."""
    return "\n".join(f"- {render_step(step)}" for step in steps)


def render_step(step: Step) -> str:
    """One line of YAML that reads back as the same step."""
    value = msgspec.to_builtins(step)
    return format_flow_yaml(value)[1:-1] if isinstance(value, dict) and len(value) == 1 else format_flow_yaml(value)
