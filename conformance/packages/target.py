"""What the user asked to check."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from dsh_conformance.system.errors import UsageError

_GIT = re.compile(r"git\+|git://|git@|(github|gitlab|bitbucket):|.*\.git(#.*)?$")
_NPM_NAME = re.compile(r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*(@.+)?|https?://.+")
_TARBALL_SUFFIXES = (".tgz", ".tar.gz", ".tar")


class Target(Struct, frozen=True):
    raw_text: str
    kind: Literal["folder", "link", "tarball", "git", "npm"]
    location: str
    """An absolute path, or what a package manager is given."""

    @property
    def directory(self) -> Path | None:
        return Path(self.location) if self.kind in ("folder", "link") else None


def parse_target(raw_text: str) -> Target:
    path = Path(re.sub(r"^(link|file):", "", raw_text)).expanduser()
    if not raw_text.startswith("git+") and path.name == "package.json" and path.is_file():
        path = path.parent
    if re.match(r"[\w+]{2,}://|git@|(github|gitlab|bitbucket):", raw_text):
        return Target(raw_text, "git" if _GIT.match(raw_text) else "npm", raw_text)
    if path.is_dir():
        _require_plugin(path, raw_text)
        return Target(raw_text, "link" if raw_text.startswith("link:") else "folder", str(path.resolve()))
    if path.is_file():
        return Target(raw_text, "tarball", str(path.resolve()))
    if _NPM_NAME.fullmatch(raw_text) and not raw_text.endswith(_TARBALL_SUFFIXES):
        return Target(raw_text, "npm", raw_text)
    raise UsageError(f"{raw_text}: there is no such file or directory")


def parse_manifest(content: bytes, origin: str) -> dict[str, Any]:
    try:
        manifest = json.loads(content)
    except ValueError as error:
        raise UsageError(f"{origin}: package.json is not valid JSON: {error}") from None
    if not isinstance(manifest, dict):
        raise UsageError(f"{origin}: package.json is not a JSON object")
    return manifest


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return the package.json in `directory`, or {} if it is missing or invalid."""
    with suppress(OSError, UsageError):
        return parse_manifest((directory / "package.json").read_bytes(), str(directory))
    return {}


def _require_plugin(directory: Path, raw_text: str) -> None:
    file = directory / "package.json"
    manifest = parse_manifest(file.read_bytes(), raw_text) if file.is_file() else {}
    if "dsh" in manifest:
        return
    has_entry = "main" in manifest or "exports" in manifest or (directory / "index.js").is_file()
    is_workspace = "workspaces" in manifest or (directory / "pnpm-workspace.yaml").is_file()
    may_be_root = not (manifest and has_entry) or (is_workspace and manifest.get("private"))
    if may_be_root and (plugin_paths := _find_nested_plugins(directory)):
        listing = "".join(f"\n  {Path(raw_text, path).as_posix()}" for path in plugin_paths)
        raise UsageError(f"{raw_text} is not a plugin itself, but contains these. Name one or more of them:{listing}")
    if not manifest:
        raise UsageError(f"{raw_text} is not a DSH plugin: it has no package.json")


def _find_nested_plugins(directory: Path) -> list[Path]:
    matches, level = [], [directory]
    for _ in range(3):
        level = [child for child in [*parent.glob("[!.]*/") for parent in level] if child.name != "node_modules"]
        for file in filter(Path.is_file, (child / "package.json" for child in level)):
            if re.search(rb'"dsh"\s*:\s*\{', file.read_bytes()):
                matches.append(file.parent.relative_to(directory))
    return sorted(matches)
