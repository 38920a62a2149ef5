"""Screenshots of the page. The label is drawn outside the page, so that no plugin can hide it."""

import hashlib
import re
from dataclasses import dataclass
from io import BytesIO

from PIL import Image, ImageChops, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from dsh_conformance.browser.observations import Box, Expansion, Surface
from dsh_conformance.browser.tab import HEIGHT, WIDTH, DisplayOptions
from dsh_conformance.browser.web_ui import WebUi

LABEL = "Demonstration data"
LABEL_HEIGHT = 30
CHECKSUM_KEY = "Pixels-SHA256"

_MAX_PAGE_HEIGHT = 2400
_MAX_EXPANSION_PASSES = 8
_MAX_IMAGE_SIDE = 32_000
_MAX_IMAGE_AREA = 80_000_000
_FROZEN_PAGE_TIMEOUT_MS = 5000
_THUMBNAIL_SIZE = (640, 480)
_MARGIN = 12
_MIN_CROP_SIZE = (240, 48)
_PAGE_SLOT = re.compile(r"main|conversation\.view|plugins\.(tab|item|bundle\.config|row\.config)")
_SURFACE_SELECTOR = "[data-conformance-surface]"
_OTHERS_SELECTOR = f"body *:not({_SURFACE_SELECTOR}, {_SURFACE_SELECTOR} *, :has({_SURFACE_SELECTOR}))"
_HIDE_OTHERS_CSS = _OTHERS_SELECTOR + " { visibility: hidden !important; transition: none !important }"
_LABEL_COLORS = {"light": ("#fff4d6", "#ecd9a0", "#5c4200"), "dark": ("#3a3016", "#5a4a20", "#ffe29a")}


@dataclass(frozen=True)
class Screenshot:
    """Labelled PNGs."""

    window: bytes
    crop: bytes | None
    is_truncated: bool = False
    """Whether part of the surface is still hidden, because it exceeds the size limit or grows without bound."""


def capture_screenshot(ui: WebUi, surface: Surface | None) -> Screenshot:
    """Capture the window and the surface alone. Scroll containers and the window grow to show all of the surface."""
    is_page = surface and _PAGE_SLOT.fullmatch(surface.slot)
    if hidden_height := ui.tab.call("getHiddenHeight", int, surface) if is_page else 0:
        _resize_viewport(ui, WIDTH, min(HEIGHT + hidden_height, _MAX_PAGE_HEIGHT))
    ui.normalize_page(mask_secrets=True)
    expansion = _expand_surface(ui, surface) if surface else None
    window, crop = capture_window(ui), None
    mounted = surface and ui.locate_surface(surface)
    box = expansion.box if expansion else mounted and mounted.box
    if surface and mounted and box and (crop_box := _get_crop_box(box, window, ui.display.scale, surface.slot)):
        # A small control needs its context. Around a large surface, the margin would show only clipped fragments.
        is_large = box.right - box.left > 2 * _MIN_CROP_SIZE[0]
        hides_others = is_large and surface.slot != "main" and all(node.selector for node in mounted.nodes)
        crop = (capture_window(ui, _HIDE_OTHERS_CSS) if hides_others else window).crop(crop_box)
        crop = _trim_bottom(crop, ui.display.scale) if is_page else crop
    if hidden_height or expansion:
        _resize_viewport(ui, WIDTH, HEIGHT)
    if expansion:
        ui.tab.call("restoreSurface", object)
        ui.wait_until_idle()
    crop_png = encode_with_label(crop, ui.display) if crop else None
    return Screenshot(encode_with_label(window, ui.display), crop_png, bool(expansion and not expansion.is_complete))


def capture_thumbnail(ui: WebUi, surface: Surface, box: Box) -> tuple[bytes, bytes]:
    """Return labelled PNGs of the window, and of the part of `surface` that is in it."""
    ui.normalize_page(mask_secrets=True)
    window = capture_window(ui)
    image = window.crop(_get_crop_box(box, window, ui.display.scale, surface.slot))
    image.thumbnail(_THUMBNAIL_SIZE)
    canvas = Image.new("RGB", (max(image.width, _MIN_CROP_SIZE[0]), image.height), "white")
    canvas.paste(image)
    return encode_with_label(window, ui.display), encode_with_label(canvas, ui.display)


def _expand_surface(ui: WebUi, surface: Surface) -> Expansion | None:
    """Enlarge whatever scrolls `surface`. Return None, with the page unchanged, if nothing does."""
    expansion = ui.tab.call("expandSurface", Expansion, surface)
    if expansion.is_complete:
        return None
    max_side, max_area = _MAX_IMAGE_SIDE // ui.display.scale, _MAX_IMAGE_AREA // ui.display.scale**2
    # Several passes, because a resize can change the layout, and a virtual list renders more rows.
    for _ in range(_MAX_EXPANSION_PASSES):
        width = min(expansion.width, max_side, max_area // HEIGHT)
        height = min(expansion.height, max_side, max_area // width)
        is_at_limit = (width, height) != (expansion.width, expansion.height)
        _resize_viewport(ui, width, height)
        ui.normalize_page(mask_secrets=True)
        expansion = ui.tab.call("expandSurface", Expansion, surface)
        if expansion.is_complete or is_at_limit:
            break
    return expansion


def compute_pixel_checksum(image: Image.Image) -> str:
    """The digest that a PNG stores under CHECKSUM_KEY, by which a later edit is detected."""
    return hashlib.sha256(f"{image.mode} {image.size}".encode() + image.tobytes()).hexdigest()


def capture_window(ui: WebUi, style: str | None = None) -> Image.Image:
    timeout_ms = _FROZEN_PAGE_TIMEOUT_MS if ui.tab.is_unresponsive else None
    with ui.tab.translate_errors():
        return Image.open(
            BytesIO(ui.tab.page.screenshot(animations="disabled", style=style, timeout=timeout_ms))
        ).convert("RGB")


def _trim_bottom(image: Image.Image, scale: int) -> Image.Image:
    """Remove the empty rows at the bottom of `image`."""
    last_row = image.crop((0, image.height - 1, image.width, image.height))
    content_box = ImageChops.difference(image, last_row.resize(image.size, Image.Resampling.NEAREST)).getbbox()
    bottom = max((content_box[3] if content_box else 0) + 3 * _MARGIN * scale, _MIN_CROP_SIZE[1] * scale)
    return image.crop((0, 0, image.width, min(bottom, image.height)))


def add_label(image: Image.Image, display: DisplayOptions) -> Image.Image:
    background, border, foreground = _LABEL_COLORS[display.theme]
    scale, top = display.scale, image.height
    canvas = Image.new("RGB", (image.width, top + LABEL_HEIGHT * scale), background)
    canvas.paste(image)
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((0, top, image.width, top + scale - 1), border)
    center = (image.width // 2, top + (LABEL_HEIGHT + 1) * scale // 2)
    draw.text(center, LABEL, foreground, ImageFont.load_default(14 * scale), anchor="mm")
    return canvas


def encode_with_label(image: Image.Image, display: DisplayOptions) -> bytes:
    canvas = add_label(image, display)
    metadata = PngInfo()
    metadata.add_text("Description", LABEL)
    metadata.add_text(CHECKSUM_KEY, compute_pixel_checksum(canvas))
    file = BytesIO()
    canvas.save(file, "PNG", pnginfo=metadata)
    return file.getvalue()


def _resize_viewport(ui: WebUi, width: int, height: int) -> None:
    with ui.tab.translate_errors():
        ui.tab.page.set_viewport_size({"width": width, "height": height})
    ui.wait_until_idle()


def _get_crop_box(box: Box, window: Image.Image, scale: int, slot: str) -> tuple[int, int, int, int] | None:
    """Return the region of `window` to keep, or None if `box` lies outside it."""
    width, height = window.width // scale, window.height // scale
    if box.right <= 0 or box.bottom <= 0 or box.left >= width or box.top >= height:
        return None
    margin = 0 if slot == "main" else _MARGIN
    left, right = _widen_range(box.left - margin, box.right + margin, _MIN_CROP_SIZE[0], width)
    top, bottom = _widen_range(box.top - margin, box.bottom + margin, _MIN_CROP_SIZE[1], height)
    return left * scale, top * scale, right * scale, bottom * scale


def _widen_range(start: float, end: float, min_size: int, limit: int) -> tuple[int, int]:
    start, end = max(start, 0), min(end, limit)
    size = max(round(end - start), min_size)
    first = min(max(round((start + end - size) / 2), 0), limit - size)
    return first, first + size
