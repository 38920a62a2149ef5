"""Source maps (ECMA-426): from a position in a generated file to one in the author's files.

The decoder is here because the one maintained Python library, `symbolic`, has no build for Windows.
"""

import base64
import bisect
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

import msgspec

Position = tuple[int, int]
"""A line and a column in UTF-16 code units, both from 0."""

_MAP_URL = re.compile(rb"(?://|/\*)[#@] ?sourceMappingURL=([^\s*]+)\s*(?:\*/)?\s*(?://.*\s*)*\Z")
_BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_URL_PREFIX = re.compile(r"webpack://(?:@[^/]*/)?[^/]*/|file://(?:/(?=\w:))?")
# A dependency, or a module that the bundler made up.
_FOREIGN_SOURCE = re.compile(r"(^|/)(node_modules|\.yarn)/|^webpack/(runtime|bootstrap|universal)|[\x00-\x1f<:]")


class SourceMapError(Exception):
    """The map of a file exists, and cannot be used."""


class Origin(NamedTuple):
    path: str
    """Relative to the package's directory."""
    line: int
    column: int
    name: str
    """The identifier at this position before minification, or empty."""


class _Offset(msgspec.Struct):
    line: int
    column: int


class _Section(msgspec.Struct):
    offset: _Offset
    map: _RawMap


class _RawMap(msgspec.Struct, rename="camel"):
    mappings: str = ""
    sources: list[str | None] = []
    source_root: str | None = None
    names: list[str] = []
    ignore_list: list[int] = []
    sections: list[_Section] = []


class _VlqCache(dict[str, tuple[int, ...]]):
    """Decodes each distinct segment once. A map of a million segments has only thousands of them."""

    def __missing__(self, segment: str) -> tuple[int, ...]:
        fields, value, shift = [], 0, 0
        for digit in map(_BASE64_DIGITS.index, segment):
            value, shift = value | (digit & 31) << shift, shift + 5
            if digit < 32:
                fields.append(-(value >> 1) if value & 1 else value >> 1)
                value = shift = 0
        self[segment] = tuple(fields)
        return self[segment]


class SourceMap:
    def __init__(self, content: bytes, map_directory: str, checkout: Path | None = None) -> None:
        """`map_directory` is relative to the package's directory. `checkout` resolves absolute source paths."""
        self._map_directory, self._checkout = map_directory, checkout
        self._paths: list[str | None] = []
        self._names: list[str] = []
        self._segments_by_line: dict[int, list[tuple[int, int, int, int, int]]] = {}
        """The generated column, and the source's index, line, column and name index. An absent index is -1."""
        try:
            self._add_map(msgspec.json.decode(content, type=_RawMap), _Offset(0, 0))
        except (ValueError, RecursionError) as error:
            raise SourceMapError(f"its source map is invalid: {error}") from None
        if not any(self._segments_by_line.values()):
            raise SourceMapError("its source map has no mappings")

    def find_origin(self, start: Position, end: Position | None = None) -> Origin | None:
        """Return the origin of the first mapping from `start` to `end`, or else that of the one before it on its line.

        Return None for the code of a dependency or of the bundler.
        """
        segments = self._segments_by_line.get(start[0], [])
        index = bisect.bisect_left(segments, (start[1],))
        if index == len(segments) or (start[0], segments[index][0]) > (end or start):
            index -= 1
        if index < 0:
            return None
        generated_column, source_index, line, column, name_index = segments[index]
        if not 0 <= source_index < len(self._paths) or not (path := self._paths[source_index]):
            return None
        has_name = generated_column == start[1] and 0 <= name_index < len(self._names)
        return Origin(path, line, column, self._names[name_index] if has_name else "")

    def _add_map(self, raw_map: _RawMap, offset: _Offset) -> None:
        for section in raw_map.sections:
            self._add_map(section.map, section.offset)
        source_index, name_index, line, column = len(self._paths), len(self._names), 0, 0
        self._names += raw_map.names
        for index, source in enumerate(raw_map.sources):
            path = None if index in raw_map.ignore_list else source
            self._paths.append(path and self._resolve_source(path, raw_map.source_root or ""))
        decode = _VlqCache().__getitem__
        for line_index, line_text in enumerate(raw_map.mappings.split(";")):
            segments = self._segments_by_line.setdefault(offset.line + line_index, [])
            generated_column = 0 if line_index else offset.column
            for fields in map(decode, line_text.split(",")):
                if len(fields) >= 4:
                    generated_column += fields[0]
                    source_index += fields[1]
                    line += fields[2]
                    column += fields[3]
                    name_index += fields[4] if (has_name := len(fields) > 4) else 0
                    segments.append((generated_column, source_index, line, column, name_index if has_name else -1))
                elif fields:
                    generated_column += fields[0]
                    segments.append((generated_column, -1, 0, 0, -1))
            segments.sort()

    def _resolve_source(self, source: str, source_root: str) -> str | None:
        """Return the path of `source` relative to the package's directory, or None if it is not the author's."""
        if not _URL_PREFIX.match(source):
            source = posixpath.join(source_root, source)
        source = source.replace("\\", "/")
        if prefix := _URL_PREFIX.match(source):
            path = unquote(source[prefix.end() :])
        else:
            path = source if PureWindowsPath(source).root else posixpath.join(self._map_directory, source)
        if self._checkout and Path(path).is_relative_to(self._checkout):
            path = Path(path).relative_to(self._checkout).as_posix()
        path = posixpath.normpath(path.partition("?")[0])
        return None if _FOREIGN_SOURCE.search(path.removeprefix(PureWindowsPath(path).drive)) else path


def load_source_map(path: str, content: bytes, directories: Sequence[Path], checkout: Path | None) -> SourceMap | None:
    """Return the map of the file `path`, which is inline or in the first of `directories` that has it.

    A directory counts only if its own copy of the file has `content`, because another build has another map.
    """
    directory_name = posixpath.dirname(path)
    match = _MAP_URL.search(content, max(0, content.rfind(b"sourceMappingURL=") - 4))
    url = match[1].decode("utf-8", "replace") if match else f"{posixpath.basename(path)}.map"
    if url.startswith("data:"):
        header, _, data = url.partition(",")
        try:
            decoded = base64.b64decode(f"{data}==") if header.endswith(";base64") else unquote_to_bytes(data)
        except ValueError as error:
            raise SourceMapError(f"its inline source map is invalid: {error}") from None
        return SourceMap(decoded, directory_name, checkout)
    map_path = posixpath.normpath(posixpath.join(directory_name, unquote(url.partition("?")[0])))
    for directory in directories:
        with suppress(OSError, ValueError):
            file = (directory / map_path).resolve()
            if file.is_relative_to(directory) and file.is_file() and (directory / path).read_bytes() == content:
                return SourceMap(file.read_bytes(), posixpath.dirname(map_path), checkout)
    return None
