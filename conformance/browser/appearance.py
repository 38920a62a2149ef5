"""Text that cannot be read, and parts of the host's page that cannot be used."""

from io import BytesIO

from msgspec import Struct
lazy from PIL import Image

from dsh_conformance.browser.navigation import CHAT, GENERAL_SETTINGS, TOGGLE_SIDEBAR
from dsh_conformance.browser.observations import Box
from dsh_conformance.browser.tab import WIDTH
from dsh_conformance.browser.web_ui import WebUi

PHONE_WIDTH = 400
MIN_CONTRAST = 1.3
"""Far below WCAG's 4.5, and below the dimmest of the host's own text colors."""
_MAX_PIXEL_CHECKS = 8
_MIN_PART_WIDTH, _MIN_PART_HEIGHT, _MIN_REACHABLE_SHARE = 40, 8, 0.1
_PART_SELECTORS = {
    "conversation": "[data-conversation-content]",
    "composer": "[data-composer-card] [role=textbox]",
    "sidebar": "[data-slot=sidebar]",
    "settings": "[role=dialog]:has([data-slot='settings.section'])",
}

Color = tuple[int, int, int]


class _TextSample(Struct):
    index: int
    text: str
    color: Color
    background: Color


class _PartMeasurement(Struct, rename="camel"):
    width: float
    height: float
    reachable_share: float
    cover: str
    cover_has_button: bool


class UnusablePart(Struct):
    description: str
    is_under_dialog: bool
    """Whether what covers it has a button, which may close it."""


def get_contrast(first: Color, second: Color) -> float:
    """WCAG's ratio, from 1 to 21."""
    darker, lighter = sorted(map(_get_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def _get_luminance(color: Color) -> float:
    channels = (value / 255 for value in color)
    red, green, blue = (value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def list_unreadable_text(ui: WebUi) -> list[str]:
    """Describe one text for each pair of colors, in the current surface or else in the whole page.

    The computed styles select the candidates. The pixels decide, because an image or a sibling may lie behind a text.
    """
    samples = ui.tab.call("listTextSamples", list[_TextSample], ui.current_surface)
    candidates = [sample for sample in samples if get_contrast(sample.color, sample.background) < MIN_CONTRAST]
    descriptions: dict[str, str] = {}
    for sample in candidates[:_MAX_PIXEL_CHECKS]:
        colors = f"#{bytes(sample.color).hex()} on #{bytes(sample.background).hex()}"
        if colors not in descriptions and _has_uniform_pixels(ui, sample):
            descriptions[colors] = f'in the {ui.display.theme} theme, the text "{sample.text}" is {colors}'
    return list(descriptions.values())


def _has_uniform_pixels(ui: WebUi, sample: _TextSample) -> bool:
    box: Box | None = ui.tab.call("revealTextSample", Box | None, sample.index)  # type: ignore[arg-type]
    if not box or min(box.right - box.left, box.bottom - box.top) < 2:
        return False
    with ui.tab.translate_errors():
        window = Image.open(BytesIO(ui.tab.page.screenshot(animations="disabled", scale="css"))).convert("RGB")
    region = window.crop(
        (max(box.left, 0), max(box.top, 0), min(box.right, window.width), min(box.bottom, window.height))
    )
    colors: list[Color] = [color for _, color in region.getcolors(1 << 24) or ()]  # type: ignore[misc]
    return get_contrast(min(colors, key=_get_luminance), max(colors, key=_get_luminance)) < MIN_CONTRAST


def find_unusable_parts(ui: WebUi) -> dict[str, UnusablePart]:
    """Return to the conversation, open the sidebar and the settings, and describe each part that cannot be used.

    A part that a plugin has replaced through a slot is not measured.
    """
    ui.current_surface = None
    ui.navigate([CHAT])
    is_collapsed = ui.tab.call("isSidebarCollapsed", bool)
    # On a phone, an open sidebar leaves no room for the conversation.
    if ui.display.width < WIDTH and not is_collapsed:
        ui.navigate([TOGGLE_SIDEBAR])
    parts = {name: _inspect_part(ui, name) for name in ("conversation", "composer")}
    if is_collapsed or ui.display.width < WIDTH:
        ui.navigate([TOGGLE_SIDEBAR] if is_collapsed else [])
    parts["sidebar"] = _inspect_part(ui, "sidebar")
    ui.navigate([GENERAL_SETTINGS])
    parts["settings"] = _inspect_part(ui, "settings")
    ui.navigate([CHAT])
    return {name: part for name, part in parts.items() if part}


def _inspect_part(ui: WebUi, name: str) -> UnusablePart | None:
    part: _PartMeasurement | None = ui.tab.call("measureHostPart", _PartMeasurement | None, _PART_SELECTORS[name])  # type: ignore[arg-type]
    subject = f"at {ui.display.width} px, the host's {name}"
    if part and (part.width < _MIN_PART_WIDTH or part.height < _MIN_PART_HEIGHT):
        return UnusablePart(f"{subject} has {part.width:.0f} by {part.height:.0f} px on the screen", False)
    if part and part.reachable_share < _MIN_REACHABLE_SHARE:
        reason = f"is covered by {part.cover}" if part.cover else "does not take the pointer"
        return UnusablePart(f"{subject} {reason}", part.cover_has_button)
    return None
