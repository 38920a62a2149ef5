"""Pixel baselines."""

from dataclasses import dataclass
from io import BytesIO

from PIL import Image, ImageChops, UnidentifiedImageError
from pixelmatch.contrib.PIL import pixelmatch

from dsh_conformance.contract.ui import Pixels
from dsh_conformance.steps.snapshots.baselines import Baselines, Comparison
from dsh_conformance.steps.snapshots.storage import BinaryFile
from dsh_conformance.system.errors import InfrastructureError

_MARGIN_PIXELS = 2  # pixelmatch looks this far to tell anti-aliasing from a change


@dataclass(frozen=True)
class Difference:
    pixel_count: int
    image: Image.Image


def diff_images(expected: Image.Image, actual: Image.Image, threshold: float) -> Difference:
    """Return how many pixels differ, and a faded copy of `actual` with those in red. Added or lost area differs."""
    size = (max(expected.width, actual.width), max(expected.height, actual.height))
    shared = (0, 0, min(expected.width, actual.width), min(expected.height, actual.height))
    before, after = expected.convert("RGB").crop(shared), actual.convert("RGB").crop(shared)
    image = Image.new("RGB", size, "red")
    image.paste(Image.blend(after, Image.new("RGB", after.size, "white"), 0.6))
    count = size[0] * size[1] - after.width * after.height
    # Pixelmatch is slow, so it sees only the part that changed.
    if changed := ImageChops.difference(before, after).getbbox():
        left, top = (max(edge - _MARGIN_PIXELS, 0) for edge in changed[:2])
        box = (left, top, min(changed[2] + _MARGIN_PIXELS, after.width), min(changed[3] + _MARGIN_PIXELS, after.height))
        mask = Image.new("RGBA", after.crop(box).size)
        count += pixelmatch(before.crop(box), after.crop(box), mask, threshold=threshold, diff_mask=True)
        image.paste(mask, box[:2], mask)
    return Difference(count, image)


def compare_image(
    baselines: Baselines, name: str, actual: bytes, tolerance: Pixels
) -> tuple[Comparison, dict[str, bytes]]:
    """Return the comparison and, if the image changed, the PNGs expected, actual and diff."""
    file = baselines.get_file(name, "png")
    path, expected = baselines.format_path(file), BinaryFile().read(file)
    difference = None
    if isinstance(expected, bytes):
        try:
            difference = diff_images(Image.open(BytesIO(expected)), Image.open(BytesIO(actual)), tolerance.threshold)
        except UnidentifiedImageError, OSError:
            if not baselines.update:
                message = f"the baseline {file} is not an image. Restore it, or record it again."
                raise InfrastructureError(message) from None
    if difference and difference.pixel_count <= tolerance.max_different:
        return Comparison("same", path), {}
    if baselines.update:
        BinaryFile().write(file, actual)
        return Comparison("recorded", path), {}
    if not difference or not isinstance(expected, bytes):
        return Comparison("missing", path), {}
    difference.image.save(diff := BytesIO(), "PNG")
    count = f"{difference.pixel_count:,} pixels differ; {tolerance.max_different:,} may"
    return Comparison("changed", path, count), {"expected": expected, "actual": actual, "diff": diff.getvalue()}
