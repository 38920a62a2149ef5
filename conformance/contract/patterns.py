"""The regular expressions of a contract, with bounded compile time and match time."""

import re
from functools import lru_cache

lazy import regex

MAX_EXPANDED_LENGTH = 10_000
MATCH_TIMEOUT_SECONDS = 5
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\{(?P<count>\d{1,20})[\d,]*\}|.", re.DOTALL)


@lru_cache(256)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compile `pattern`, whose named groups may use JavaScript's syntax. Raises ValueError."""
    if _get_expanded_length(pattern) > len(pattern) + MAX_EXPANDED_LENGTH:
        raise ValueError(f"`pattern` requires more than {MAX_EXPANDED_LENGTH:,} repetitions")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(f"`pattern` is not a regular expression: {error}") from None


def search_pattern(pattern: str, text: str) -> dict[str, str] | None:
    """Return the named groups of the first match. Raises TimeoutError after MATCH_TIMEOUT_SECONDS."""
    # `concurrent` releases the interpreter lock, so the main thread can still handle Ctrl-C.
    match = compile_pattern(pattern).search(text, concurrent=True, timeout=MATCH_TIMEOUT_SECONDS)
    return match.groupdict("") if match else None


def _get_expanded_length(pattern: str) -> int:
    """The regex module unrolls each `{n}` when it compiles, so nested counts multiply."""
    group_lengths, atom_length = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["count"]:
            group_lengths[-1] += atom_length * max(int(token["count"]) - 1, 0)
        elif token[0] == "(":
            group_lengths.append(0)
        else:
            atom_length = group_lengths.pop() if token[0] == ")" and len(group_lengths) > 1 else 1
            group_lengths[-1] += atom_length
    return sum(group_lengths)
