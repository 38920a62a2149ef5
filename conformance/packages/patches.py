"""Read and write the host's patch files. Only the host validates them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

Patch = dict[str, Any]


class _Constructor(SafeConstructor):
    """Reads a `!!js` expression as the object that the host turns it into."""


_Constructor.add_constructor("tag:yaml.org,2002:js", lambda _, node: {"__jsExpr": node.value})
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _create_yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    yaml.default_flow_style = False
    yaml.representer.ignore_aliases = lambda _: True
    return yaml


def read_patches(content: bytes) -> list[Patch]:
    try:
        patches = _create_yaml().load(content)
    except YAMLError:
        return []
    return [patch for patch in patches if isinstance(patch, dict)] if isinstance(patches, list) else []


def write_patches(file: Path, patches: list[Patch]) -> None:
    _create_yaml().dump(patches, file)


def iter_inserted_rows(patches: list[Patch]) -> Iterator[Patch]:
    for patch in patches:
        yield from _iter_rows(patch.get("insert"))


def _iter_rows(rows: Any) -> Iterator[Patch]:
    for row in rows if isinstance(rows, list) else []:
        if isinstance(row, dict):
            yield row
            if row.get("group"):
                yield from _iter_rows(row.get("config"))
