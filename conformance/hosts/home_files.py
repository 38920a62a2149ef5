"""The files in a home that a plugin may have written."""

import os
from contextlib import suppress
from pathlib import Path

from dsh_conformance.hosts.home_directory import HomeDirectory

_SKIPPED_DIRECTORIES = ("node_modules", "sessions", "session_projcache")


def get_file_times(home: HomeDirectory) -> dict[Path, int]:
    """Return the modification time of each file, except for conversation logs and the packages of dependencies."""
    times = {}
    for root in filter(None, (home.user, home.plugin_directory)):
        for directory, directories, names in os.walk(root):
            is_host_directory = Path(directory) in (home.dsh, home.dsh / "storages")
            skipped = _SKIPPED_DIRECTORIES if is_host_directory else _SKIPPED_DIRECTORIES[:1]
            directories[:] = [name for name in directories if name not in skipped]
            for path in (Path(directory, name) for name in names):
                with suppress(OSError):
                    times[path] = path.lstat().st_mtime_ns
    return times


def read_changed_files(home: HomeDirectory, earlier_times: dict[Path, int]) -> dict[Path, bytes]:
    """Return the content of each file that was written since `get_file_times` returned `earlier_times`."""
    contents = {}
    for path, time in get_file_times(home).items():
        if earlier_times.get(path) != time and path.is_file():
            with suppress(OSError):
                contents[path] = path.read_bytes()
    return contents
