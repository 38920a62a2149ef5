"""The base of every part of a contract: kebab-case keys, and errors with a source location."""

from collections.abc import Iterable
from typing import Annotated, Any, cast
lazy from difflib import get_close_matches

import msgspec

from dsh_conformance.system.errors import UsageError

Text = Annotated[str, msgspec.Meta(min_length=1)]
MATCHER = msgspec.Meta(extra={"matcher": True})
"""Marks a key whose value the reader keeps as it was typed, and rejects if it is missing."""


def Doc(description: str, **constraints: Any) -> msgspec.Meta:
    """Annotation metadata: the text that editors show for a key, and constraints that the reader enforces."""
    return msgspec.Meta(description=description, **constraints)


class ContractError(UsageError):
    """An invalid contract. Its text is the whole message."""

    line = 0


class YamlLocation(msgspec.Struct, frozen=True):
    """The source location of a YAML node, and those of its children."""

    file: str = "contract"
    line: int = 0
    path: str = ""
    children: dict[str | int, YamlLocation] = {}

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def get_child(self, *keys: str | int) -> YamlLocation:
        """Return the location of a nested key or list index, or of its nearest ancestor that is in the file."""
        location = self
        for key in keys:
            location = location.children.get(key, location)
        return location

    def create_error(self, message: str) -> ContractError:
        error = ContractError(": ".join(part for part in (str(self), self.path, message) if part))
        error.line = self.line
        return error


class Node(msgspec.Struct, rename="kebab", forbid_unknown_fields=True, omit_defaults=True, dict=True):
    # No docstring: subclasses' docstrings become descriptions in the JSON Schema, and would inherit it.

    @property
    def location(self) -> YamlLocation:
        return cast(YamlLocation, self.__dict__.get("_location", YamlLocation()))

    def create_error(self, message: str, *keys: str | int) -> ContractError:
        """An error at this node, or at the key inside it that `keys` leads to (spelt as in the file)."""
        return self.location.get_child(*keys).create_error(message)

    def validate(self) -> None:
        """Raise `self.create_error(...)` for what the types cannot express. Inner nodes are validated first."""


def format_suggestion(word: str, valid_words: Iterable[str], noun: str = "keys") -> str:
    """Name the entry of `valid_words` that is nearest to `word`, and list them all."""
    word, choices = word.lower(), {choice.lower(): choice for choice in valid_words}
    prefixes = [choice for choice in choices if word.startswith(choice)]
    nearest = get_close_matches(word, choices, n=1) or prefixes or get_close_matches(word, choices, 1, 0.3)
    hint = f'Did you mean "{choices[nearest[0]]}"? ' if nearest else ""
    return f"{hint}Valid {noun}: {', '.join(choices.values()) or 'none'}."
