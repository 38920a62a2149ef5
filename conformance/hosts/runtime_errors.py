"""Distinguish an error that the JavaScript runtime or the host raised from one that a plugin threw on purpose."""

import re

_MESSAGES_BY_CLASS = {
    "TypeError": r"Cannot (read|set) propert|Cannot destructure|Cannot convert|Cannot use 'in' operator"
    r"|Assignment to constant|Converting circular structure|Reduce of empty array|Do not know how to serialize"
    r"|\S+( \S+ \S+|\.\S+)? is not (a function|a constructor|(async )?iterable)"
    r"""|The ".+" (argument|property) must be""",
    "ReferenceError": r".",
    "RangeError": r"Maximum call stack|Invalid (array length|count value|time value|string length)",
    "SyntaxError": r".* does not provide an export",
    "Error": r"""Cannot find (module|package) '|cannot (get|set) property "[^"]+" without (inject|provide)""",
}
_STACK_HEADER = re.compile(
    "|".join(rf"\b{name}( \[\w+\])?: ({messages})" for name, messages in _MESSAGES_BY_CLASS.items())
)
# No plugin writes such messages itself, so they identify an error whose class is not known.
_UNAMBIGUOUS_MESSAGE = re.compile(
    r"Cannot (read|set) properties of (undefined|null) \((reading|setting) '|Cannot destructure property '"
    r"|[\w)\]]\.[\w$#]+(\(\.\.\.\))? is not (a function|a constructor|iterable)|Cannot access '\S+' before init"
    r"""|cannot get property "[^"]+" without inject|Cannot find (module|package) '|does not provide an export named"""
)
_INPUT_INDEPENDENT_HEADER = re.compile(
    r"ReferenceError: |TypeError: Assignment to constant|TypeError: \S+\.(?P<method>[\w$]+) is not a function"
    r"""|Error( \[\w+\])?: (Cannot find (module|package) '|cannot get property "[^"]+" without inject)"""
)
_BUILTIN_METHODS = frozenset(
    "at charAt charCodeAt codePointAt concat endsWith entries every filter find findIndex findLast flat flatMap "  # noqa: SIM905
    "forEach includes indexOf join keys lastIndexOf localeCompare map match matchAll normalize padEnd padStart pop "
    "push reduce repeat replace replaceAll reverse search shift slice some sort splice split startsWith substr "
    "substring toFixed toLowerCase toReversed toSorted toUpperCase trim trimEnd trimStart unshift values".split()
)
"""Of strings, numbers and arrays."""


def is_runtime_error(message: str, stack: str = "") -> bool:
    """Whether the error is a programming error. With a `stack`, the classes of the error and its causes decide."""
    if stack:
        return any(_STACK_HEADER.match(line) for line in stack.splitlines())
    return bool(_STACK_HEADER.search(message) or _UNAMBIGUOUS_MESSAGE.search(message))


def is_input_independent(stack: str) -> bool:
    """Whether the error would not be explained by an argument of the wrong type, or by a missing one."""
    match = _INPUT_INDEPENDENT_HEADER.match(stack)
    return match is not None and match["method"] not in _BUILTIN_METHODS
