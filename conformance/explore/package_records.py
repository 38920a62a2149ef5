"""Find a step that stores the user's input in the plugin's package directory, and a step that reads it back."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from dsh_conformance.contract.serialization import render_step
from dsh_conformance.contract.steps import Action, Step, get_step_kind
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.reproduction import ENVIRONMENT_KINDS
from dsh_conformance.explore.request_values import list_leaves, replace_leaf
from dsh_conformance.hosts.plugin_update import list_written_package_files
from dsh_conformance.hosts.turn_errors import PROMPT

_MARKER = "greengage4172"
_DISPOSABLE_PATH = re.compile(r"cache|\.log$|\.tmp$", re.IGNORECASE)
_MAX_STEP_COUNT = 150
_MAX_WRITER_COUNT = 8
_MAX_READER_COUNT = 40
_MAX_FIELDS_PER_WRITER = 4


@dataclass(frozen=True)
class PackageRecord:
    text: str
    file: str
    """Relative to the package directory."""
    write_steps: Sequence[Step]
    read_steps: Sequence[Step]
    """The last one expects `text`."""


def find_package_record(explorer: Explorer, steps: Sequence[Step]) -> PackageRecord | None:
    """Repeat `steps` in the new session of `explorer`. The record is still stored when this returns.

    A read whose own input has the text does not count, so a cache that is rebuilt is no record.
    """
    actions = {render_step(step): step for step in steps if isinstance(step, Action) and step.approve != "later"}
    environment = [step for step in actions.values() if get_step_kind(step) in ENVIRONMENT_KINDS]
    uses = [
        step for step in actions.values() if step.command or step.request or any(reply.call for reply in step.model)
    ]
    readers = sorted(uses, key=lambda step: (not (step.request or "GET").startswith("GET"), len(render_step(step))))
    explorer.run(environment, level=lambda _: None)
    writers: list[Action] = []
    for step in uses[:_MAX_STEP_COUNT]:
        contents = _read_package_files(explorer)
        explorer.run([step], level=lambda _: None)
        if _read_package_files(explorer) != contents and len(writers) < _MAX_WRITER_COUNT:
            writers.append(step)
    readers = [reader for reader in readers if reader not in writers][:_MAX_READER_COUNT]
    # A marker cannot be a default. The inputs as they were cover fields that take only certain values.
    attempts = [(variant, _MARKER, _MARKER) for writer in writers for variant in _list_marked_variants(writer)]
    attempts += [(writer, *needles) for writer in reversed(writers) for needles in _list_inputs(writer)]
    for writer, stored_text, shown_text in attempts:
        explorer.run([writer], level=lambda _: None)
        files = [file for file, content in _read_package_files(explorer).items() if stored_text.encode() in content]
        if files and (read_steps := _find_read(explorer, readers, shown_text)):
            return PackageRecord(shown_text, files[0], [*environment, writer], read_steps)
    return None


def _find_read(explorer: Explorer, readers: Sequence[Action], text: str) -> list[Step] | None:
    pattern = rf"(?<!\w){re.escape(text)}(?!\w)"
    candidates: list[list[Step]] = [
        [
            reader,
            Action(expect="result", pattern=pattern) if text != _MARKER else Action(expect="result", contains=text),
        ]
        for reader in readers
        if not re.search(pattern, render_step(reader))
    ]
    if text == _MARKER:
        candidates.append(
            [Action(switch="later"), Action(say=PROMPT), Action(expect="prompt", contains=text, within=0)]
        )
    # A step that removes the record may show it once.
    return next((steps for steps in candidates if explorer.run(steps * 2, level=lambda _: None).is_complete), None)


def _read_package_files(explorer: Explorer) -> dict[str, bytes]:
    home = explorer.session.home
    assert home.plugin_directory
    paths = {
        path.relative_to(home.plugin_directory).as_posix(): path
        for path in list_written_package_files(home, explorer.session.plugin)
    }
    return {file: path.read_bytes() for file, path in paths.items() if not _DISPOSABLE_PATH.search(file)}


def _list_input_leaves(step: Action) -> list[tuple[tuple[str | int, ...], Any]]:
    """Return the scalars of the request's body or of the tool's arguments, with their paths in the step's YAML."""
    leaves = list_leaves(msgspec.to_builtins(step))
    is_rpc = isinstance(step.body, dict) and "rpcId" in step.body
    return [
        (path, value)
        for path, value in leaves
        if "with" in path[:3] or (path[0] == "body" and (not is_rpc or "payload" in path))
    ]


def _list_marked_variants(step: Action) -> Iterator[Action]:
    words = (step.command or "").split()
    for index in range(min(len(words), _MAX_FIELDS_PER_WRITER) - 1, 0, -1):
        yield msgspec.structs.replace(step, command=" ".join([*words[:index], _MARKER, *words[index + 1 :]]))
    paths = [path for path, value in _list_input_leaves(step) if isinstance(value, str)]
    for path in paths[:_MAX_FIELDS_PER_WRITER]:
        yield msgspec.convert(replace_leaf(msgspec.to_builtins(step), path, _MARKER), Action)


def _list_inputs(step: Action) -> Iterator[tuple[str, str]]:
    """Yield, for each input, the text by which to find it in a file, and the text by which to find it in a response."""
    yield from ((word, word) for word in (step.command or "").split()[1:][-1:])
    for path, value in _list_input_leaves(step)[:_MAX_FIELDS_PER_WRITER]:
        if isinstance(value, str) and len(value) > 1 and "$" not in value:
            yield value, value
        elif isinstance(value, int) and step.request:
            yield str(path[-1]), f'"{path[-1]}":{json.dumps(value)}'
