"""Read a package tarball without unpacking it."""

import codecs
import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from dsh_conformance.system.errors import UsageError

MAX_FILES = 100_000
MAX_BYTES = 2 << 30
_MAX_READ_BYTES = 16 << 20
_CHUNK_CHARACTERS = 4 << 20
_SOURCE_FILE = re.compile(r".*(\.([cm]?[jt]s|[jt]sx|json|ya?ml)|/[^./]+|/(?i:readme)[^/]*)$")


def read_archive(tarball: Path, origin: str) -> dict[str, bytes]:
    """Each file by its path in the package. Only code, manifests and READMEs have their content."""
    files: dict[str, bytes] = {}
    total_bytes = 0
    try:
        with tarfile.open(tarball) as archive:
            for member_count, member in enumerate(archive, 1):
                total_bytes += member.size
                if member_count > MAX_FILES or total_bytes > MAX_BYTES:
                    limits = f"{MAX_FILES:,} files and {MAX_BYTES >> 30} GB unpacked"
                    raise UsageError(f"{origin}: the tarball exceeds the limits of {limits}")
                _check_member_path(member, origin)
                if member.isfile():
                    is_read = member.size <= _MAX_READ_BYTES and _SOURCE_FILE.match(member.name)
                    content = archive.extractfile(member) if is_read else None
                    files[_get_path(member)] = content.read() if content else b""
            # The checksum comes after the last file.
            while archive.fileobj and archive.fileobj.read(1 << 20):
                if (total_bytes := total_bytes + (1 << 20)) > MAX_BYTES:
                    raise tarfile.ReadError("data after the end")
    except tarfile.TarError, EOFError, zlib.error, OSError:
        raise UsageError(f"{origin} is not a valid tarball: it is truncated, corrupt or another kind of file") from None
    return files


def read_text_chunks(tarball: Path) -> Iterator[tuple[str, int, str]]:
    """Yield (path, preceding line count, text) for every text file of a tarball that `read_archive` has accepted."""
    with tarfile.open(tarball) as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isfile() else None
            if not content or not (encoding := _detect_encoding(content.read(1024))):
                continue
            content.seek(0)
            reader, line_count = io.TextIOWrapper(content, encoding, "replace"), 0
            while text := reader.read(_CHUNK_CHARACTERS) + reader.readline(_CHUNK_CHARACTERS):
                yield _get_path(member), line_count, text
                line_count += text.count("\n")


def _detect_encoding(head: bytes) -> str | None:
    """The encoding of a file that starts with `head`, or None if it is binary."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even_nulls, odd_nulls = head[::2].count(0), head[1::2].count(0)
    if max(even_nulls, odd_nulls) > len(head) / 4 and min(even_nulls, odd_nulls) < len(head) / 50:
        return "utf-16-le" if odd_nulls > even_nulls else "utf-16-be"
    return None if even_nulls + odd_nulls > 1 else "utf-8-sig"


def _get_path(member: tarfile.TarInfo) -> str:
    return member.name.removeprefix("./").partition("/")[2]


def _check_member_path(member: tarfile.TarInfo, origin: str) -> None:
    # Windows paths take either slash, so they cover both kinds of system.
    name, link = PureWindowsPath(member.name), PureWindowsPath(member.linkname)
    if name.anchor or ".." in name.parts:
        raise UsageError(f"{origin}: the entry {member.name} points outside the package")
    if link.anchor or link.parts.count("..") > len(name.parts) - 2 >= 0:
        raise UsageError(f"{origin}: the link {member.name} points outside the package, to {member.linkname}")
