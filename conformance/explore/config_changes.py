"""Sets of changes to a config: apply, combine, bisect and format them."""

import json
from collections.abc import Callable, Iterator
from typing import Any

FieldPath = tuple[str, ...]
Changes = dict[FieldPath, Any]


def apply_changes(config: Any, changes: Changes) -> Any:
    """Return a copy of `config` with `changes`. The empty path replaces the whole config."""
    for path, value in changes.items():
        if path and isinstance(config, list) and path[0].isdigit():
            index = int(path[0])
            value = [*config[:index], apply_changes(config[index], {path[1:]: value}), *config[index + 1 :]]
        elif path:
            config = config if isinstance(config, dict) else {}
            value = {**config, path[0]: apply_changes(config.get(path[0]), {path[1:]: value})}
        config = value
    return config


def combine_values(values_by_path: dict[FieldPath, list[Any]]) -> Iterator[Changes]:
    """Yield every value once, in as few sets of changes as possible."""
    for index in range(max(map(len, values_by_path.values()), default=0)):
        yield {path: values[index] for path, values in values_by_path.items() if index < len(values)}


def split_changes(changes: Changes) -> list[Changes]:
    """Return the two halves of `changes`, or nothing for a single change."""
    items, middle = list(changes.items()), len(changes) // 2
    return [dict(items[:middle]), dict(items[middle:])] if middle else []


def bisect_failure[F](
    changes: Changes, failure: F, find_failure: Callable[[Changes], F | None]
) -> Iterator[tuple[Changes, F]]:
    """Yield the smallest parts of `changes` that still fail, each with its failure."""
    has_failing_half = False
    for half in split_changes(changes):
        if half_failure := find_failure(half):
            has_failing_half = True
            yield from bisect_failure(half, half_failure, find_failure)
    if not has_failing_half:
        yield changes, failure


def format_changes(changes: Changes) -> str:
    return ", ".join(f"{'.'.join(path) or 'config'}: {format_value(value)}" for path, value in changes.items())


def format_value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
