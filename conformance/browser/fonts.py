"""The fonts that the browser has on this machine. Pixel baselines depend on them."""

import sys
import zlib
from contextlib import closing

lazy from playwright.sync_api import Browser

# The host ships no font for text or code. The first two are its lists of those that a system may have.
_FAMILIES = (
    '-apple-system, BlinkMacSystemFont, "Segoe UI", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei", '
    '"Helvetica Neue", Helvetica, Arial, sans-serif',
    '"SF Mono", "JetBrains Mono", "Fira Code", Consolas, "Liberation Mono", Menlo, Courier, "PingFang SC", '
    '"Microsoft YaHei"',
    *("system-ui", "sans-serif", "serif", "monospace"),
)
_SAMPLES = ("Quick jigs, 0123456789", "审", "→", "🎉")
_MEASURE_SCRIPT = """([fonts, samples]) => {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d')
  return fonts.flatMap((font) => samples.map((text) => {
    canvas.font = font
    const { width, actualBoundingBoxRight, actualBoundingBoxAscent, fontBoundingBoxAscent } = canvas.measureText(text)
    return [width, actualBoundingBoxRight, actualBoundingBoxAscent, fontBoundingBoxAscent].map(Math.round)
  }))
}"""


def get_environment_name(browser: Browser) -> str:
    """Return a name that identifies the system, the browser and its fonts."""
    fonts = [f"{weight} 200px {families}" for weight in ("normal", "bold") for families in _FAMILIES]
    digest = zlib.crc32(str(_measure_text(browser, fonts, _SAMPLES)).encode())
    return f"{sys.platform}-chromium-{browser.version.split('.')[0]}-fonts-{digest:08x}"


def has_chinese_font(browser: Browser) -> bool:
    """Without one, every Chinese character is rendered as the same fallback glyph."""
    flat_glyph, tall_glyph = _measure_text(browser, [f"200px {_FAMILIES[0]}"], ("一", "审"))
    return flat_glyph != tall_glyph


def _measure_text(browser: Browser, fonts: list[str], samples: tuple[str, ...]) -> list[list[int]]:
    """Measure in a blank page, so that a plugin's fonts do not change the environment's name."""
    with closing(browser.new_page(locale="en-US")) as page:
        return list(page.evaluate(_MEASURE_SCRIPT, [fonts, samples]))
