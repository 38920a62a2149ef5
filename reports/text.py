"""Escape a plugin's text, so that no terminal or parser interprets it."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_unprintable(text: str) -> str:
    """Escape control characters, direction overrides and the characters that XML forbids. Tabs and line feeds stay."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode("ascii"), text)


def collapse_whitespace(text: str) -> str:
    return " ".join(escape_unprintable(text).split())
