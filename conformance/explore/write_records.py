"""Make a use store a recognizable text, and find that text in the files that the plugin has written."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from dsh_conformance.contract.steps import Action
from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.inventory import Inventory

_MAX_FILE_BYTES = 4 << 20
_FREE_TEXT = re.compile(r"[^./\\:]+")
_DISPOSABLE_PATH = re.compile(r"(?i)(?<![a-z])(logs?|debug|trace|cache)(?![a-z])")
"""A plugin may give up its log or its cache after an error."""
_CONSTRAINTS = {"enum", "const", "pattern", "format", "oneOf", "anyOf"}


def add_record(step: Action, record: str, inventory: Inventory) -> Action:
    """Return `step` with `record` after its command line, its message, or each free text argument of its call."""
    if step.command:
        return replace(step, command=f"{step.command} {record}")
    if not step.model:
        return replace(step, say=f"{step.say} {record}")
    (reply,) = step.model
    parameters = next((tool.parameters for tool in inventory.tools if tool.name == reply.call), None)
    fields = parameters.get("properties", {}) if isinstance(parameters, dict) else {}
    arguments = dict(reply.arguments or {})
    for name, value in arguments.items():
        field = fields.get(name)
        is_free = isinstance(field, dict) and _CONSTRAINTS.isdisjoint(field)
        if is_free and isinstance(value, str) and _FREE_TEXT.fullmatch(value):
            arguments[name] = f"{value}-{record}"
    return replace(step, model=[replace(reply, arguments=arguments or None)])


def read_files(paths: Iterable[str], home: HomeDirectory) -> dict[str, bytes]:
    """Return the content of each of `paths` that is a data file of the user, by its path as a step writes it."""
    contents = {}
    for path in map(Path, sorted(set(paths))):
        roots = (("$DSH_HOME", home.dsh), ("$WORKSPACE", home.workspace), ("$HOME", home.user))
        name, root = next(((name, root) for name, root in roots if path.is_relative_to(root)), ("", None))
        with suppress(OSError):
            if root and path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
                contents[f"{name}/{path.relative_to(root).as_posix()}"] = path.read_bytes()
    return {path: content for path, content in contents.items() if not _DISPOSABLE_PATH.search(path)}


def list_files_with(contents: dict[str, bytes], *records: str) -> list[str]:
    """Return the paths whose content has one of `records`."""
    return [path for path, content in contents.items() if any(record.encode() in content for record in records)]
