"""The arguments that a command's hint, description and replies suggest, in English and Chinese."""

import re
from collections.abc import Iterator
from itertools import product

from dsh_conformance.explore.identifiers import ID_REFERENCE
from dsh_conformance.explore.names import is_reference_name
from dsh_conformance.explore.suggestions import extract_choices, suggest_values

Words = tuple[str, ...]

_MAX_EXPANSIONS = 40
_MAX_WORDS = 5
_MAX_LITERALS = 2
_MAX_TEXT_LENGTH = 6000
_ASCII_PUNCTUATION = str.maketrans("｜＜＞［］【】（）〈〉、　", "|<>[][]()<>| ", '"“”')
_CLOSERS = {"[": "]", "(": ")", "{": "}", "<": ">"}
_TOKEN = re.compile(r"<[^<>|]*>|[\[\](){}<>]|\s*\|\s*| / |[^\s\[\](){}<>|]+")
_LITERAL = re.compile(r"(--?)?\w[\w-]{0,23}(?:=\w*)?|\d+\.\d+")
_USAGE_END = r"[,;，。；：:`\n]|\.(?:\s|$)|\s\s|\s[-—–#]+\s|—|\s/\w|$"
_LISTED_USAGE = re.compile(
    r"^[ \t]*(?:[-*•·][ \t]*)?`?([a-z][\w-]*(?: [a-z][\w-]*)?(?: [<\[][^\n<>\[\]]*[>\]])*)`?(?:  |\t| [-—–] |[:：]|$)",
    re.MULTILINE,
)


def parse_hint(hint: str) -> list[Words]:
    """Return the arguments that `hint` describes, such as `add <text> | mode [on|off]`, with operands filled in."""
    tokens = _TOKEN.findall(hint[:_MAX_TEXT_LENGTH].translate(_ASCII_PUNCTUATION))[:200]
    return list(dict.fromkeys(filter(None, map(_fill_operands, _parse_alternatives(iter(tokens), "")))))


def parse_usages(name: str, text: str) -> list[Words]:
    """Return the arguments of each `/name ...` in `text`."""
    usages = re.findall(rf"/{re.escape(name)} (.+?)(?={_USAGE_END})", text[:_MAX_TEXT_LENGTH])
    return list(dict.fromkeys(*parse_hint(usage) for usage in usages))


def parse_listed_words(text: str) -> list[Words]:
    """Return the arguments that `text` lists without the command's name: one on each line, or as alternatives."""
    text = text[:_MAX_TEXT_LENGTH]
    lines = _LISTED_USAGE.findall(text)
    listed = [*parse_hint(line) for line in lines] if len(lines) > 1 else []
    return list(dict.fromkeys([*listed, *((choice,) for choice in extract_choices(text))]))


def _parse_alternatives(tokens: Iterator[str], closer: str) -> list[Words]:
    """Consume `tokens` up to `closer`. A placeholder stays in angle brackets."""
    finished: list[Words] = []
    current: list[Words] = [()]
    for token in tokens:
        if token == closer:
            break
        if token.strip() in ("|", "/"):
            finished += current
            # `mode on|off` may mean `mode off` as well as `off`.
            prefixes = [words[:-1] for words in current if token == "|" and len(words) > 1 and words[-1][0] != "<"]
            current = [*prefixes[:1], ()]
            continue
        if token in _CLOSERS:
            options = _parse_alternatives(tokens, _CLOSERS[token])
            if token == "[" and len(options) == 1 and len(options[0]) == 1 and options[0][0][0] not in "<-":
                options.append((f"<{options[0][0]}>",))
            options = [(), *options] if token == "[" else [()] if token == "(" and len(options) < 2 else options
        elif re.fullmatch(r"\w+(/\w+)+", token):
            options = [(word,) for word in token.split("/")]
        else:
            options = [(f"<{token}>" if re.fullmatch(r"[A-Z_]{2,}", token) else token,)]
        combined = ((*before, *after) for before, after in product(current, options))
        # One flag at a time, so that the number of lines stays linear.
        is_optional = () in options
        current = [words for words in combined if not is_optional or _count_flags(words) < 2][:_MAX_EXPANSIONS]
    return [*finished, *current]


def _count_flags(words: Words) -> int:
    return sum(word.startswith("-") for word in words)


def _fill_operands(words: Words) -> Words:
    """Replace each placeholder with a value. What follows the subcommands, or is no plain word, is prose."""
    filled: list[str] = []
    literal_count = 0
    for word in words[:_MAX_WORDS]:
        if word.startswith("<") and word.endswith(">"):
            filled.append(ID_REFERENCE if is_reference_name(word) else _suggest_operand(word))
        elif _LITERAL.fullmatch(word) and "localhost" not in word and (word[0] == "-" or literal_count < _MAX_LITERALS):
            literal_count += word[0] != "-"
            filled.append(word)
        else:
            break
    return tuple(filled)


def _suggest_operand(placeholder: str) -> str:
    """A command splits its input at spaces, and the workspace's absolute path has one."""
    values = suggest_values(placeholder, {"type": "string"})
    return str(next(value for value in values if not value.startswith("$WORKSPACE")))
