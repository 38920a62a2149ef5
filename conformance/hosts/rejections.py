"""Distinguish a plugin's deliberate rejection of a value from other errors, by error class and throw location."""

import re
from urllib.parse import unquote

from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.runtime_errors import is_runtime_error

INVALID_CONFIG = ": invalid config:\n"
"""The header of the host's own error for a config that violates its schema."""

# A stack lists an error and its causes. Each has header lines and then frames, the innermost first.
_ERROR = re.compile(r"(?P<header>(?:^(?![ \t]+at ).*\n)+)(?P<frames>(?:^[ \t]+at .*\n)+)", re.MULTILINE)
_ERROR_CLASS = re.compile(r"^\s*(?:\[cause\]: )?(?P<line>(?P<name>[\w$]*Error)(?: \[\w+\])?(?::.*|$))", re.MULTILINE)
_VALIDATION_CLASSES = frozenset({"ValidationError", "ZodError", "$ZodError", "AssertionError"})
_SYSTEM_ERROR = re.compile(r"Error: E[A-Z]+: ")


def is_rejection(home: HomeDirectory, stack: str) -> bool:
    """Whether a validator, the operating system, or a `throw` in the plugin or its dependencies raised the error."""
    directories = [path.as_posix().lstrip("/") for path in (home.profile_directory, home.plugin_directory) if path]
    errors = list(_ERROR.finditer(f"{stack}\n"))
    for error in errors:
        headers = list(_ERROR_CLASS.finditer(error["header"]))
        name, header = headers[-1].group("name", "line") if headers else ("", "")
        if name in _VALIDATION_CLASSES or _SYSTEM_ERROR.match(header):
            return True
        innermost_frame = unquote(error["frames"].partition("\n")[0]).replace("\\", "/")
        # The loader adds frames that name a row as DIRECTORY/#ID; they have no line number.
        has_line_number = re.search(r":\d+:\d+", innermost_frame)
        is_plugin_frame = has_line_number and any(f"{path}/" in innermost_frame for path in directories)
        if is_plugin_frame and not is_runtime_error(header, header):
            return True
    # The runtime and the host never throw a value that has no stack, such as a string.
    return not re.search(r":\d+:\d+", stack)


def extract_cause_stack(stderr: str) -> str:
    """The stack of the last cause that a host printed as it exited, in the form of `error.stack`."""
    stack = stderr.rpartition("[cause]: ")[2]
    if stack.startswith("AggregateError"):
        # For several failed rows it prints their messages, but not where they were thrown.
        return re.sub(r"(?m)^[ \t]+at .*\n", "", stderr)
    return stack
