"""Which package manager publishes a plugin's directory, and the workspace that it belongs to."""

import re
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from dsh_conformance.packages.target import parse_manifest, read_manifest

Packer = Literal["npm", "pnpm"]

_DEPENDENCY_FIELDS = ("dependencies", "optionalDependencies", "peerDependencies", "devDependencies")
_PUBLISH_OVERRIDES = frozenset({"directory", "main", "module", "exports", "imports", "bin", "type", "browser"})
"""The keys of `publishConfig` that npm ignores."""


class Project(Struct):
    directory: Path
    manifest: dict[str, Any]
    root: Path
    """The workspace root, or `directory` outside a workspace."""
    root_manifest: dict[str, Any]

    @property
    def workspace_patterns(self) -> list[str]:
        """The `workspaces` globs of a Yarn or Bun workspace. pnpm reads its own workspace file instead."""
        workspaces = self.root_manifest.get("workspaces")
        patterns = workspaces.get("packages") if isinstance(workspaces, dict) else workspaces
        return patterns if isinstance(patterns, list) and not (self.root / "pnpm-workspace.yaml").is_file() else []

    @property
    def lacks_build_tools(self) -> bool:
        """Whether devDependencies are declared but no node_modules directory has a package."""
        directories = (self.directory, *self.directory.parents)
        is_installed = any(any((directory / "node_modules").glob("[!.]*")) for directory in directories)
        is_declared = self.manifest.get("devDependencies") or self.root_manifest.get("devDependencies")
        return bool(is_declared) and not is_installed

    def list_dependencies(self, *protocols: str) -> list[str]:
        """List the dependencies whose specifier starts with one of `protocols`, such as "workspace:"."""
        fields = (self.manifest.get(field) for field in _DEPENDENCY_FIELDS)
        dependencies = (item for field in fields if isinstance(field, dict) for item in field.items())
        return sorted({name for name, specifier in dependencies if str(specifier).startswith(protocols)})


def load_project(directory: Path, origin: str) -> Project:
    manifest = parse_manifest((directory / "package.json").read_bytes(), origin)
    for root in (directory, *directory.parents):
        root_manifest = read_manifest(root)
        if "workspaces" in root_manifest or (root / "pnpm-workspace.yaml").is_file():
            return Project(directory, manifest, root, root_manifest)
        if (root / ".git").exists():
            break
    return Project(directory, manifest, directory, manifest)


def select_packer(project: Project) -> Packer:
    """Select npm or pnpm. pnpm also stands in for Yarn 2 and later, which rewrites the manifest in the same way."""
    for directory, manifest in ((project.directory, project.manifest), (project.root, project.root_manifest)):
        declared = _get_declared_manager(manifest)
        if declared.startswith(("npm@", "yarn@1.")):
            return "npm"
        if re.match(r"pnpm@|yarn@\d", declared):
            return "pnpm"
        if any((directory / name).is_file() for name in ("pnpm-lock.yaml", "pnpm-workspace.yaml", ".yarnrc.yml")):
            return "pnpm"
        if any((directory / name).is_file() for name in ("package-lock.json", "npm-shrinkwrap.json")):
            return "npm"
    publish_config = project.manifest.get("publishConfig")
    has_overrides = isinstance(publish_config, dict) and not _PUBLISH_OVERRIDES.isdisjoint(publish_config)
    return "pnpm" if has_overrides or project.list_dependencies("workspace:", "catalog:") else "npm"


def _get_declared_manager(manifest: dict[str, Any]) -> str:
    """Return the NAME@VERSION of `packageManager` or `devEngines.packageManager`, or ""."""
    match manifest:
        case {"packageManager": str(declared)}:
            return declared
        case {"devEngines": {"packageManager": {"name": name} | [{"name": name}, *_]}}:
            return f"{name}@"
    return ""
