"""The steps of a shot as an animated GIF. Every frame has the label."""

import hashlib
from collections.abc import Iterator, Sequence
from io import BytesIO

from msgspec.structs import replace
from PIL import Image, ImageDraw
lazy from playwright.sync_api import Locator

from dsh_conformance.browser.capture import LABEL, add_label, capture_window
from dsh_conformance.browser.tab import DisplayOptions, Theme
from dsh_conformance.browser.web_ui import WebUi

_STATE_MS, _POINTER_MS, _LAST_STATE_MS = 1100, 700, 2600
_POINTER_RADIUS = 14
_POINTER_COLOR = "#f5a623"
_EMPTY_DIGEST = "0" * 64
_COMMENT_PREFIX = f"{LABEL}; sha256:".encode()


class VideoRecorder:
    """The frames are the states between the steps, so that two runs give the same bytes."""

    def __init__(self, ui: WebUi, themes: Sequence[Theme]) -> None:
        """With no `themes`, it records nothing."""
        self._ui = ui
        self._frames: dict[Theme, list[tuple[Image.Image, int]]] = {theme: [] for theme in themes}
        if themes:
            ui.input.on_target = self._add_pointer_frame

    def add_frame(self) -> None:
        for theme, image in self._capture_themes():
            if not self._frames[theme] or self._frames[theme][-1][0] != image:
                self._frames[theme].append((image, _STATE_MS))

    def encode_videos(self) -> Iterator[tuple[DisplayOptions, bytes]]:
        for theme, frames in self._frames.items():
            display, file = replace(self._ui.display, theme=theme), BytesIO()
            first, *others = (add_label(image, display).quantize(dither=Image.Dither.NONE) for image, _ in frames)
            durations = [*(duration for _, duration in frames[:-1]), _LAST_STATE_MS]
            comment = _COMMENT_PREFIX + _EMPTY_DIGEST.encode()
            first.save(file, "GIF", save_all=True, append_images=others, duration=durations, loop=0, comment=comment)
            content = file.getvalue()
            yield display, content.replace(comment, _COMMENT_PREFIX + hashlib.sha256(content).hexdigest().encode(), 1)

    def _add_pointer_frame(self, element: Locator) -> None:
        """Mark the element that the next step acts on."""
        element.scroll_into_view_if_needed()
        if not (box := element.bounding_box()):
            return
        scale = self._ui.display.scale
        center = ((box["x"] + box["width"] / 2) * scale, (box["y"] + box["height"] / 2) * scale)
        for theme, image in self._capture_themes():
            ImageDraw.Draw(image).circle(center, _POINTER_RADIUS * scale, outline=_POINTER_COLOR, width=3 * scale)
            self._frames[theme].append((image, _POINTER_MS))

    def _capture_themes(self) -> Iterator[tuple[Theme, Image.Image]]:
        for theme in sorted(self._frames, key=lambda theme: theme != self._ui.display.theme):
            self._ui.set_theme(theme)
            self._ui.normalize_page(mask_secrets=True)
            yield theme, capture_window(self._ui)


def is_generated_video(content: bytes) -> bool:
    """Whether `content` is exactly what `encode_videos` returned."""
    before, prefix, after = content.partition(_COMMENT_PREFIX)
    digest, rest = after[: len(_EMPTY_DIGEST)], after[len(_EMPTY_DIGEST) :]
    return digest == hashlib.sha256(before + prefix + _EMPTY_DIGEST.encode() + rest).hexdigest().encode()
