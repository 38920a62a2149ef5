"""Select, for each value of a setting, a short text that only its prompt contains."""

import re

_MIN_LENGTH, _MAX_LENGTH = 12, 100


def select_markers(prompts_by_value: dict[str, str]) -> dict[str, str | None]:
    """The marker is None for a value whose prompt has no unique line."""
    return {
        value: _select_marker(value, prompt, [other for name, other in prompts_by_value.items() if name != value])
        for value, prompt in prompts_by_value.items()
    }


def _select_marker(value: str, prompt: str, other_prompts: list[str]) -> str | None:
    """Return the shortest unique prefix of a unique line, preferably of one that contains `value`."""

    def is_unique(text: str) -> bool:
        return not any(text in other for other in other_prompts)

    unique_lines = list(filter(is_unique, map(str.strip, prompt.splitlines())))
    for line in sorted(unique_lines, key=lambda line: value not in line):
        word_ends = (match.end() for match in re.finditer(r"[^\s，。：]+[，。：]?", line))
        for prefix in (line[:end] for end in word_ends if min(_MIN_LENGTH, len(line)) <= end <= _MAX_LENGTH):
            if is_unique(prefix):
                return prefix
    return next(iter(unique_lines), None)
