"""Restore a home's files while its host keeps running."""

import os
from pathlib import Path

from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.system.platforms import remove_tree

_HOST_DIRECTORIES = ("profiles", "storages", "attachments")
_HOST_STORAGES = ("session_projcache", "workspace")


def list_plugin_storage(home: HomeDirectory) -> list[Path]:
    """Return the paths that plugins wrote through the host's storage service."""
    return [path for path in home.dsh.glob("storages/*") if path.stem not in _HOST_STORAGES]


class HomeSnapshot:
    def __init__(self, home: HomeDirectory) -> None:
        self._home = home
        paths = self._list_user_paths()
        self._directories = {path for path in paths if path.is_dir()}
        self._files = {path: path.read_bytes() for path in paths if path not in self._directories}
        self._initial_mtimes = self._get_unrestorable_mtimes()

    def restore(self) -> bool:
        """Return False, and restore nothing, if plugin storage or an installed file has changed."""
        if self._get_unrestorable_mtimes() != self._initial_mtimes:
            return False
        for path in self._list_user_paths():
            if path.is_symlink() or path.is_file():
                if path.is_symlink() or self._files.get(path) != path.read_bytes():
                    path.unlink()
            elif path not in self._directories:
                remove_tree(path)
        for directory in self._directories:
            directory.mkdir(parents=True, exist_ok=True)
        for path, content in self._files.items():
            if not path.exists():
                path.write_bytes(content)
        return True

    def _list_user_paths(self) -> list[Path]:
        paths = []
        for parent, directories, files in os.walk(self._home.user):
            if Path(parent) == self._home.dsh:
                directories[:] = [name for name in directories if name not in _HOST_DIRECTORIES]
            paths += [Path(parent, name) for name in (*directories, *files)]
        return paths

    def _get_unrestorable_mtimes(self) -> dict[Path, int]:
        paths = list_plugin_storage(self._home)
        for parent, directories, files in os.walk(self._home.plugin_directory or os.devnull):
            directories[:] = [name for name in directories if name not in ("node_modules", ".git", "__pycache__")]
            paths += [Path(parent, name) for name in files]
        return {path: path.lstat().st_mtime_ns for path in paths}
