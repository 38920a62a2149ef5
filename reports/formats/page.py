"""One HTML page that needs no other file, no network and no script."""

import base64
from pathlib import Path

lazy import jinja2

from dsh_reports import overview
from dsh_reports.formats import SIGNATURE
from dsh_reports.model import Artifact, Report
from dsh_reports.text import escape_unprintable

FILE_NAME = "index.html"

MAX_EMBEDDED_BYTES = 40 << 20
"""A larger page is slow to open, so further artifacts are linked instead."""

IMAGE_MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"}


def render(report: Report, output_directory: Path) -> str:
    remaining_bytes = MAX_EMBEDDED_BYTES

    def embed_artifact(artifact: Artifact) -> dict[str, str]:
        """The artifact as an `image` URL or as `text`, or nothing if it cannot be shown in the page."""
        nonlocal remaining_bytes
        file = output_directory / artifact.path
        if file.suffix == ".zip" or not file.is_file() or file.stat().st_size > remaining_bytes:
            return {}
        content = file.read_bytes()
        remaining_bytes -= len(content)
        if media_type := IMAGE_MEDIA_TYPES.get(file.suffix):
            return {"image": f"data:{media_type};base64,{base64.b64encode(content).decode()}"}
        return {"text": content.decode("utf-8", "replace")}

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent, "utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("page.html")
    page = template.render(report=report, overview=overview, embed=embed_artifact, signature=SIGNATURE)
    return escape_unprintable(page) + "\n"
