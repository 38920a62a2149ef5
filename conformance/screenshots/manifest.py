"""The manifest of the screenshots of one run, and their Markdown snippet."""

import re
from typing import Literal
from urllib.parse import quote

from msgspec import Struct, field

from dsh_conformance.browser.capture import LABEL
from dsh_conformance.browser.tab import DisplayOptions, Language, Theme
from dsh_conformance.screenshots.captions import append_label

MANIFEST_NAME = "manifest.json"
SNIPPET_NAME = "screenshots.md"


class ImageEntry(Struct):
    file: str
    name: str
    """A surface, or an entry of the contract's `shots`."""
    caption: str
    theme: Theme
    language: Language
    scale: int
    cropped: bool
    sha256: str


class DemoInfo(Struct):
    source: Literal["built-in", "contract"]
    sha256: str
    now: str
    label: str = LABEL


class ScreenshotManifest(Struct, kw_only=True):
    """The manifest file holds these fields and their checksum."""

    format: int = 1
    plugin: dict[str, str]
    host: str
    browser: str = ""
    data: DemoInfo
    notes: list[str] = []
    not_shown: list[str] = []
    errors: list[str] = []
    truncated: list[str] = []
    """The names whose images end at the size limit."""
    images: list[ImageEntry] = field(default_factory=list, name="pictures")
    videos: list[ImageEntry] = []

    def build_file_name(self, name: str, display: DisplayOptions, *, is_cropped: bool, extension: str = "png") -> str:
        suffix = (".crop" if is_cropped else "") + (f"@{display.scale}x" if display.scale > 1 else "")
        return f"{self._get_slug(name)}.{display.theme}.{display.language}{suffix}.{extension}"

    def _get_slug(self, name: str) -> str:
        """Return a slug that is unique to `name`, also on a case-insensitive file system."""
        names = [*dict.fromkeys([*(image.name for image in self.images), name])]
        colliding_names = [other for other in names if _slugify(other) == _slugify(name)]
        return _slugify(name) + (f"_{colliding_names.index(name) + 1}" if colliding_names[0] != name else "")

    def render_markdown(self) -> str:
        # A crop follows the image of the whole window, and so replaces it.
        preferred = {(image.language, image.name, image.theme): image for image in self.images}
        blocks = []
        for image in sorted([*preferred.values(), *self.videos], key=lambda image: image.language):
            caption = append_label(_escape_markdown(image.caption), image.theme, image.language)
            blocks.append(f"![{caption}]({quote(image.file, safe='@')})\n\n*{caption}*\n")
        return "\n".join(blocks)


def _slugify(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.casefold()).strip("-")[:80] or "surface"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&~|$!#])", r"\\\1", " ".join(text.split()).rstrip(".。"))
