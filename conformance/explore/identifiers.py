"""Find an id in a result, as a pattern that finds the corresponding id in another run."""

import re

from dsh_conformance.contract.patterns import search_pattern
from dsh_conformance.contract.steps import Action
from dsh_conformance.explore.values import WORDS

ID_REFERENCE = "$id"
_MAX_TEXT_LENGTH = 4000
_ID_KEY = re.compile(r"""\b(id|ID|[a-z]{1,20}(?:Id|_id))["']?\s*[:=：]""")
_ID_PATTERNS = (
    r"(?<id>(?:[a-z]+-)?[0-9a-f]{8}-[0-9a-f-]{27})",
    r"#(?<id>\w[\w-]*)",
    r"[\[(](?<id>[0-9a-f]{6,32})[\])]",
    r"(?<![\w/\\-])(?<id>[a-z]{1,12}[-_](?=[a-z-]{0,20}\d)[0-9a-z][0-9a-z-]{0,40})(?![\w/\\])",
)


def build_id_capture(text: str) -> Action | None:
    """Return the step that defines ID_REFERENCE from the result `text`, if it has an id that the plugin chose."""
    text = text[:_MAX_TEXT_LENGTH]
    keyed = [rf"""\b{key}\W?\s*[:=：]\s*\W?(?<id>\w[\w-]*)""" for key in dict.fromkeys(_ID_KEY.findall(text))]
    for pattern in (*keyed, *_ID_PATTERNS):
        if (groups := search_pattern(pattern, text)) and groups["id"] not in (*WORDS, "null", "undefined"):
            return Action(expect="result", pattern=pattern)
    return None
