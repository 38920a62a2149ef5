"""The directories that a confined host may write, and those in the user's real home that it may still read."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dsh_conformance.hosts.home_directory import HomeDirectory, get_warm_cache_directory
from dsh_conformance.hosts.overlay import BRIDGE_DIRECTORY
from dsh_conformance.system.confinement import shell_runner
from dsh_conformance.system.confinement.policy import is_inside

WRITABLE_VARIABLE = "DSH_CONFORMANCE_WRITABLE"
_PREFIX_ENTRIES = ("lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg")
"""What the programs in PREFIX/bin load from PREFIX. The rest may be private, as ~/.cargo/credentials.toml is."""
_VERSION_MANAGER_ENTRIES = ("bin", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d")


def list_writable_paths(home: HomeDirectory) -> tuple[Path, ...]:
    cache_directory = get_warm_cache_directory(home.release)
    with suppress(OSError):  # A rule needs an existing directory, and the host works without its caches.
        cache_directory.mkdir(parents=True, exist_ok=True)
    paths = [Path(name).expanduser() for name in os.environ.get(WRITABLE_VARIABLE, "").split(os.pathsep) if name]
    return (home.temp_scope.root, cache_directory, *(path.resolve() for path in (*paths, *home.writable_directories)))


def list_hidden_paths() -> tuple[Path, ...]:
    """The user's real home, and their own DSH_HOME. A container may have / as the home, which cannot be hidden."""
    names = [os.environ.get("HOME"), os.environ.get("DSH_HOME")]
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            names.append(pwd.getpwuid(os.getuid()).pw_dir)
    paths = {Path(name).resolve() for name in names if name}
    return tuple(sorted(path for path in paths if path != path.parent and path.is_dir()))


def list_readable_paths(home: HomeDirectory, search_path: str, hidden: tuple[Path, ...]) -> tuple[Path, ...]:
    """The parts of `hidden` that hold the host, this tool's scripts, linked packages and the tools on `search_path`."""
    paths = {BRIDGE_DIRECTORY, *list_tool_paths(search_path, hidden), *list_host_paths(home.release.command, hidden)}
    for program in map(Path, (shell_runner.COMMAND[0], shell_runner.COMMAND[-1])):
        paths |= set(_list_program_paths(program, hidden))
    # A program that is directly in the home does not make all of it readable. A plugin that is the home does.
    paths = {path for path in paths if not any(is_inside(directory, [path]) for directory in hidden)}
    links = _list_link_targets(home.profile_directory / "node_modules")
    paths |= list_package_paths(target for target in links if not is_inside(target, [home.temp_scope.root]))
    return tuple(path for path in paths if is_inside(path, hidden))


@cache
def list_host_paths(command: tuple[str, ...], hidden: tuple[Path, ...]) -> frozenset[Path]:
    """`command` is the host's executable, or Node.js and the lib/bin.js of an install or of a source checkout."""
    program, *scripts = (Path(name).resolve() for name in command)
    package_paths = list_package_paths(script.parent.parent for script in scripts)
    return frozenset({program, *_list_program_paths(program, hidden), *package_paths})


@cache
def list_tool_paths(search_path: str, hidden: tuple[Path, ...]) -> frozenset[Path]:
    paths = set[Path]()
    for directory in (Path(name).resolve() for name in search_path.split(os.pathsep) if Path(name).is_absolute()):
        paths |= {directory, *_list_prefix_paths(directory, hidden)}
        with suppress(OSError), os.scandir(directory) as entries:
            # Among the thousands of links in /usr/bin, only an absolute one can lead to the home.
            for link in (Path(entry.path) for entry in entries if entry.is_symlink()):
                if is_inside(directory, hidden) or is_inside(link.readlink(), hidden):
                    paths |= {link.resolve(), *_list_program_paths(link.resolve(), hidden)}
    return frozenset(paths)


def list_package_paths(packages: Iterable[Path]) -> set[Path]:
    """Return `packages`, each node_modules from which they can import, and the packages that those link to."""
    paths, pending = set[Path](), list(packages)
    while pending:
        if is_inside(package := pending.pop(), paths):
            continue
        candidates = (ancestor / "node_modules" for ancestor in (package, *package.parents))
        directories = {path.resolve() for path in candidates if path.is_dir()} - paths
        paths |= {package, *directories}
        pending += [*_list_link_targets(directory) for directory in directories]
    return paths


def _list_link_targets(modules_directory: Path) -> list[Path]:
    entries = (*modules_directory.glob("*"), *modules_directory.glob("@*/*"))
    return [entry.resolve() for entry in entries if entry.is_symlink()]


def _list_program_paths(program: Path, hidden: tuple[Path, ...]) -> Iterator[Path]:
    """Yield the directory of `program`, and those from which it loads its libraries or packages."""
    yield program.parent
    yield from _list_prefix_paths(program.parent, hidden)
    yield from (path.resolve() for path in (parent / "node_modules" for parent in program.parents) if path.is_dir())


def _list_prefix_paths(directory: Path, hidden: tuple[Path, ...]) -> Iterator[Path]:
    prefix = directory.parent
    if prefix.name == "node_modules":
        yield prefix
    elif directory.name in ("bin", "sbin", "shims") and prefix not in hidden:
        names = [*_PREFIX_ENTRIES, *(_VERSION_MANAGER_ENTRIES if directory.name == "shims" else ())]
        # ~/.local/share holds the data of every application.
        paths = (prefix / name for name in names if (prefix.name, name) != (".local", "share"))
        yield from (path.resolve() for path in paths if path.exists())
