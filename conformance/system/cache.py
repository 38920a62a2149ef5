"""Downloads that are kept between runs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct
from platformdirs import user_cache_path
lazy from filelock import FileLock, Timeout

from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.files import write_atomically
from dsh_conformance.system.platforms import remove_tree

DOWNLOAD_TIMEOUT_SECONDS = 1800
_MANIFEST_NAME = "sealed.json"


class _CacheEntry(Struct):
    sha256: str
    stamp: tuple[int, int]
    """The size and the modification time."""


def get_cache_root() -> Path:
    root = os.environ.get("DSH_CONFORMANCE_CACHE") or user_cache_path("dsh-conformance", appauthor=False)
    return Path(root).resolve()


def is_cached(name: str) -> bool:
    """Whether the directory `name` exists, and no file has been modified since its hash was last checked."""
    directory = get_cache_root() / name
    try:
        return all(_get_stamp(directory / path) == file.stamp for path, file in _read_manifest(directory).items())
    except OSError, msgspec.DecodeError:
        return False


def get_cached_directory(name: str, populate: Callable[[Path], None]) -> Path:
    """Return the directory `name`. `populate` creates it, atomically and under a lock, if it is missing or corrupt."""
    directory = get_cache_root() / name
    if is_cached(name):
        return directory

    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock", timeout=DOWNLOAD_TIMEOUT_SECONDS):
            if not (is_cached(name) or _revalidate(directory)):
                _rebuild(directory, populate)
    except Timeout:
        raise InfrastructureError(f"another run has held {directory}.lock for {DOWNLOAD_TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise InfrastructureError(f"cannot write the cache (DSH_CONFORMANCE_CACHE sets its path): {error}") from None
    return directory


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _rebuild(directory: Path, populate: Callable[[Path], None]) -> None:
    partial = Path(f"{directory}.partial")
    remove_tree(partial)
    partial.mkdir()
    try:
        populate(partial)
        files = [path for path in partial.rglob("*") if path.is_file()]
        _write_manifest(partial, {path.relative_to(partial).as_posix(): hash_file(path) for path in files})
        remove_tree(directory)
        partial.rename(directory)
    finally:
        remove_tree(partial)


def _revalidate(directory: Path) -> bool:
    """Accept files whose times changed, as in a cache that CI has restored, if their contents did not."""
    try:
        hashes = {path: file.sha256 for path, file in _read_manifest(directory).items()}
        if any(hash_file(directory / path) != digest for path, digest in hashes.items()):
            return False
    except OSError, msgspec.DecodeError:
        return False
    _write_manifest(directory, hashes)
    return True


def _read_manifest(directory: Path) -> dict[str, _CacheEntry]:
    return msgspec.json.decode((directory / _MANIFEST_NAME).read_bytes(), type=dict[str, _CacheEntry])


def _write_manifest(directory: Path, hashes: dict[str, str]) -> None:
    entries = {path: _CacheEntry(digest, _get_stamp(directory / path)) for path, digest in hashes.items()}
    write_atomically(directory / _MANIFEST_NAME, msgspec.json.encode(entries))


def _get_stamp(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns
