"""A packed plugin, and what its manifest and patch say."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from dsh_conformance.packages.archive import read_archive
from dsh_conformance.packages.patches import Patch, iter_inserted_rows, read_patches
from dsh_conformance.packages.target import Target, parse_manifest
from dsh_conformance.system.cache import hash_file
from dsh_conformance.system.errors import UsageError


class Package:
    def __init__(self, tarball: Path, target: Target) -> None:
        self.tarball = tarball
        self.target = target
        self.files = read_archive(tarball, target.raw_text)
        if "package.json" not in self.files:
            raise UsageError(f"{target.raw_text} is not an npm package: it has no package.json")
        self.manifest = parse_manifest(self.files["package.json"], target.raw_text)
        self.name = str(self.manifest.get("name", ""))
        self.version = str(self.manifest.get("version", ""))
        if not re.fullmatch(r"(@\w[\w.~-]*/)?\w[\w.~-]*", self.name, re.ASCII):
            raise UsageError(f'{target.raw_text}: "{self.name}" is not a package name')
        self.sha256 = hash_file(tarball)
        if not self._is_plugin():
            raise UsageError(
                f'{target.raw_text} is not a DSH plugin: package.json has no "dsh" field, and it exports no `apply`'
            )

    def get_field(self, *path: str) -> Any:
        value: Any = self.manifest
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def is_bundle(self) -> bool:
        """Whether installing it mounts it. Some leave their patch empty, for users to add the row to a preset."""
        stripped_patches = [re.sub(rb"#.*|\s", b"", self.files.get(path, b"")) for path in self.patch_files]
        return self.get_field("dsh", "bundle") is not None and set(stripped_patches) != {b"[]"}

    @property
    def has_client(self) -> bool:
        return self.get_field("dsh", "client") is not None

    @property
    def install_spec(self) -> str:
        """What a user would give to `dsh plugin add`."""
        specs = {"link": f"link:{self.target.location}", "git": self.target.location}
        return specs.get(self.target.kind, str(self.tarball))

    @property
    def patch_files(self) -> list[str]:
        return [posixpath.normpath(path) for path in iter_strings(self.get_field("dsh", "bundle", "patch"))]

    @cached_property
    def patches(self) -> list[Patch]:
        """The bundle's patch, or the row that a user writes for a plugin that has none."""
        if not self.is_bundle:
            return [{"insert": [{"id": self.name.removeprefix("@").replace("/", "-"), "name": self.name}]}]
        return [*read_patches(self.files.get(path, b"")) for path in self.patch_files]

    @property
    def rows(self) -> list[Patch]:
        return list(iter_inserted_rows(self.patches))

    def resolve_export(self, subpath: str) -> str | None:
        """The file that Node imports for "." or "./name", whether or not it is in the tarball."""
        exports = self.manifest.get("exports")
        if exports is None:
            path = str(self.manifest.get("main") or "index.js") if subpath == "." else subpath
            return self.resolve_file(path) or posixpath.normpath(path)
        if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
            exports = {".": exports}
        entry = exports.get(subpath)
        while isinstance(entry, dict):
            entry = next((entry[key] for key in entry if key in ("node", "import", "default")), None)
        return posixpath.normpath(entry) if isinstance(entry, str) else None

    def resolve_file(self, path: str) -> str | None:
        """The file in the tarball that `require` would take for this path."""
        base = posixpath.normpath(path)
        candidates = (posixpath.normpath(base + suffix) for suffix in ("", ".js", ".json", ".node", "/index.js"))
        return next((candidate for candidate in candidates if candidate in self.files), None)

    def list_entry_files(self) -> dict[str, str]:
        """The files that the plugin's rows load, each with the name that the row gives."""
        files_by_name: dict[str, str | None] = {}
        for name in (str(row.get("name", "")) for row in self.rows if not row.get("disabled")):
            if name == self.name or name.startswith(f"{self.name}/"):
                files_by_name[name] = self.resolve_export("." + name.removeprefix(self.name))
            elif name.startswith("./") and self.patch_files:
                files_by_name[name] = posixpath.normpath(posixpath.join(posixpath.dirname(self.patch_files[0]), name))
        return {file: name for name, file in files_by_name.items() if file}

    def _is_plugin(self) -> bool:
        mentions_host = re.search(rb'"dsh"\s*:|@deepseek-ai/|cordis', self.files["package.json"])
        entry = self.files.get(self.resolve_export(".") or "", b"")
        return bool(mentions_host or re.search(rb"(?<!\.)\bapply\b|exports\.apply\b|\bctx\b|@deepseek-ai/", entry))


def iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(item)
