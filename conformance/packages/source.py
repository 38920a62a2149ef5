"""Search the code that a plugin ships."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from dsh_conformance.packages.imports import follow_imports, list_reachable_imports, resolve_import
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.script_index import Script

_SCRIPT_FILE = re.compile(r"\.[cm]?js\Z|(?<!\.d)\.[cm]?ts\Z")
_CLIENT_CHUNK = re.compile(r"client\.[A-Za-z0-9][\w.-]*\.js", re.ASCII)


def source_matches(package: Package, pattern: str) -> bool:
    """Whether the plugin may use something: a script has the pattern, or it runs code from other packages."""
    loads_other_packages = any(not str(row.get("name", "")).startswith((package.name, "./")) for row in package.rows)
    scripts = (content for file, content in package.files.items() if _SCRIPT_FILE.search(file))
    return loads_other_packages or any(re.search(pattern.encode(), script) for script in scripts)


def list_server_scripts(package: Package, loaded_files: Iterable[str]) -> list[str]:
    """Return the scripts that the plugin's rows or `loaded_files` reach through imports with a literal specifier."""
    files = _list_server_files(package)
    files += [resolve_import(package, item) or "" for item in follow_imports(package, loaded_files, files)]
    return [file for file in files if _SCRIPT_FILE.search(file)]


def list_client_scripts(package: Package) -> list[str]:
    """Return the client's entry file, and the chunks beside it that the host serves."""
    entry = package.resolve_export("./client") if package.has_client else None
    if not entry or entry not in package.files:
        return []
    siblings = (file for file in package.files if posixpath.dirname(file) == posixpath.dirname(entry))
    return [entry, *(file for file in siblings if file != entry and _CLIENT_CHUNK.fullmatch(posixpath.basename(file)))]


def _list_server_files(package: Package) -> list[str]:
    imported = (resolve_import(package, item) for item in list_reachable_imports(package))
    return [file for file in dict.fromkeys([*package.list_entry_files(), *imported]) if file]


def get_loaded_code(package: Package) -> dict[str, str]:
    """The files that the host or the page loads."""
    files = [*_list_server_files(package), package.resolve_export("./client") if package.has_client else None]
    return {file: package.files[file].decode("utf-8", "replace") for file in files if file and file in package.files}


def get_client_code(package: Package) -> dict[str, str]:
    return {file: package.files[file].decode("utf-8", "replace") for file in list_client_scripts(package)}


def find_locations(pattern: re.Pattern[str], code: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the location and text of each match that is not in a comment."""
    for file, source in code.items():
        for match in pattern.finditer(source):
            if not _is_in_comment(file, source, match.start()):
                line = source.count("\n", 0, match.start()) + 1
                yield f"{file}:{line}", match[0]


def _is_in_comment(file: str, source: str, index: int) -> bool:
    offset = len(source[:index].encode())
    node = _parse_script(file, source).root.descendant_for_byte_range(offset, offset + 1)
    return bool(node and node.type == "comment")


@lru_cache(maxsize=8)
def _parse_script(file: str, source: str) -> Script:
    return Script(file, source.encode(), is_client=False)
