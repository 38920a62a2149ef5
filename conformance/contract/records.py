"""The declaration of a plugin that stores data of its own."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from dsh_conformance.contract.node import Doc, Node
from dsh_conformance.contract.steps import Action, Step

_SIMPLE_VERBS = ("say", "command", "request", "expect")


class Records(Node):
    """How to store one record and how to find it again. `$record` stands for a text that differs each time."""

    write: Annotated[list[Step], Doc("Steps that store $record.", min_length=1)]
    read: Annotated[list[Step], Doc("Steps that end by expecting $record.", min_length=1)]

    def validate(self) -> None:
        for key, steps in (("write", self.write), ("read", self.read)):
            for index, step in enumerate(steps):
                if not isinstance(step, Action) or step.verb not in _SIMPLE_VERBS:
                    raise self.create_error(f"only {', '.join(_SIMPLE_VERBS)} can be used here.", key, index)
            texts = set(_iter_strings(msgspec.to_builtins(steps)))
            if not any("$record" in text or "${record}" in text for text in texts):
                raise self.create_error("must use $record.", key)
        if not any(isinstance(step, Action) and step.expect for step in self.read):
            raise self.create_error('asserts nothing. Add an "expect" step.', "read")


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _iter_strings(item)
