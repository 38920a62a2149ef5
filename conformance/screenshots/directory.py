"""The output directory of `shots`. A file is replaced only if `shots` wrote it and it has not been edited since.

Each file carries a checksum of its own content, so it is recognised where the manifest is not kept. Files without
one, from earlier releases, are recognised by their manifest, or else by their exact structure.
"""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
from PIL import Image

from dsh_conformance.browser.capture import CHECKSUM_KEY, LABEL, Screenshot, compute_pixel_checksum
from dsh_conformance.browser.tab import DisplayOptions
from dsh_conformance.screenshots.manifest import MANIFEST_NAME, SNIPPET_NAME, ImageEntry, ScreenshotManifest
from dsh_conformance.screenshots.video import is_generated_video
from dsh_conformance.system.files import write_atomically
from dsh_reports.redaction import redact_value

_SNIPPET_FOOTER = "\n<!-- Written by dsh-conformance, which replaces this file unless it was edited. sha256:{} -->\n"
_SNIPPET_BLOCK = re.compile(rf"!\[(.*(?:{LABEL}\.|（{LABEL}）。))\]\(\S+\.png\)\n\n\*\1\*\n")


class ScreenshotDirectory:
    def __init__(self, path: Path, secrets: Iterable[str] = ()) -> None:
        self._path = path
        self.file_names: dict[str, str] = {}
        """The name under which each file was written, by its default name."""
        self._secrets = tuple(secrets)
        decoded = (_decode_manifest(file.read_bytes()) for file in path.glob(f"*{MANIFEST_NAME}") if file.is_file())
        self._previous_manifests = [manifest for manifest in decoded if manifest]

    def add_images(
        self, manifest: ScreenshotManifest, name: str, caption: str, display: DisplayOptions, screenshot: Screenshot
    ) -> None:
        """Write the images of `screenshot`, and list them in `manifest`."""
        name = redact_value(name, self._secrets)
        for content, is_cropped in ((screenshot.window, False), (screenshot.crop, True)):
            if content:
                default_name = manifest.build_file_name(name, display, is_cropped=is_cropped)
                file_name = self._write_file(default_name, content, self._is_generated_image)
                variant = display.theme, display.language, display.scale, is_cropped
                manifest.images.append(ImageEntry(file_name, name, caption, *variant, _compute_digest(content)))

    def add_video(
        self, manifest: ScreenshotManifest, name: str, caption: str, display: DisplayOptions, content: bytes
    ) -> None:
        name = redact_value(name, self._secrets)
        default_name = manifest.build_file_name(name, display, is_cropped=False, extension="gif")
        file_name = self._write_file(default_name, content, lambda file: is_generated_video(file.read_bytes()))
        variant = display.theme, display.language, display.scale, False
        manifest.videos.append(ImageEntry(file_name, name, caption, *variant, _compute_digest(content)))

    def write_index(self, manifest: ScreenshotManifest) -> None:
        """Write the manifest and the Markdown snippet of `manifest`, without secrets."""
        manifest = redact_value(manifest, self._secrets)
        fields, markdown = msgspec.to_builtins(manifest), manifest.render_markdown()
        content = _encode_manifest(fields | {"checksum": _compute_digest(_encode_manifest(fields))})
        self._write_file(MANIFEST_NAME, content, self._is_generated_manifest)
        self._write_file(SNIPPET_NAME, _append_footer(markdown).encode(), self._is_generated_snippet)

    def _write_file(self, default_name: str, content: bytes, is_generated: Callable[[Path], bool]) -> str:
        """Write to `default_name`, or to another name if a file of the user's has it. Return the name used."""
        prefixes = itertools.chain(["", "conformance-"], (f"conformance-{number}-" for number in itertools.count(2)))
        taken_names = {name for default, name in self.file_names.items() if default != default_name}
        candidates = (self._path / f"{prefix}{default_name}" for prefix in prefixes)
        available = (file for file in candidates if file.name not in taken_names and not file.is_symlink())
        file = next(file for file in available if not file.exists() or (file.is_file() and is_generated(file)))
        write_atomically(file, content)
        self.file_names[default_name] = file.name
        return file.name

    def _is_generated_image(self, file: Path) -> bool:
        content = file.read_bytes()
        entries = [*manifest.images for manifest in self._previous_manifests]
        digests = {entry.sha256 for entry in entries if entry.file == file.name}
        if _compute_digest(content) in digests:
            return True
        with suppress(OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            image = Image.open(BytesIO(content), formats=["PNG"])
            image.load()
            if image.info == {"Description": LABEL, CHECKSUM_KEY: compute_pixel_checksum(image)}:
                return True
            # Image editors drop the label, or add metadata of their own.
            has_only_label = image.mode == "RGB" and image.info == {"Description": LABEL}
            return has_only_label and not digests and not _was_kept(file)
        return False

    def _is_generated_manifest(self, file: Path) -> bool:
        content = file.read_bytes().replace(b"\r\n", b"\n")
        if not (manifest := _decode_manifest(content)):
            return False
        fields = msgspec.json.decode(content)
        if content != _encode_manifest(fields):
            return False
        if checksum := fields.pop("checksum", None):
            return bool(checksum == _compute_digest(_encode_manifest(fields)))
        expected_fields = msgspec.to_builtins(manifest)
        del expected_fields["truncated"], expected_fields["videos"]
        # The snippet repeats the captions. If it is well-formed and disagrees, either file may have been edited.
        snippet_file = self._path / SNIPPET_NAME
        snippet = snippet_file.read_text("utf-8", "replace") if snippet_file.is_file() else ""
        return fields == expected_fields and (not _has_only_blocks(snippet) or snippet == manifest.render_markdown())

    def _is_generated_snippet(self, file: Path) -> bool:
        text = file.read_text("utf-8", "replace")
        if text == _append_footer(text.rpartition("\n<!--")[0]):
            return True
        if self._previous_manifests:
            return any(text == manifest.render_markdown() for manifest in self._previous_manifests)
        return _has_only_blocks(text) and not _was_kept(file)


def _was_kept(file: Path) -> bool:
    """Whether an earlier run took `file` for the user's, on the evidence of a manifest that it has since replaced."""
    return file.with_name(f"conformance-{file.name}").exists()


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _append_footer(markdown: str) -> str:
    return markdown + _SNIPPET_FOOTER.format(_compute_digest(markdown.encode()))


def _has_only_blocks(text: str) -> bool:
    return bool(text) and text == "\n".join(match[0] for match in _SNIPPET_BLOCK.finditer(text))


def _encode_manifest(fields: dict[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(fields)) + b"\n"


def _decode_manifest(content: bytes) -> ScreenshotManifest | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(content, type=ScreenshotManifest)
    return None
