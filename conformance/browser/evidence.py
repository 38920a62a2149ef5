"""The screenshot and the Playwright trace that go with a failure in the page."""

import zipfile
from collections.abc import Collection
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from dsh_conformance.browser.tab import PageError
from dsh_conformance.browser.web_ui import WebUi
from dsh_conformance.system.errors import InfrastructureError
from dsh_reports.redaction import mask_values
lazy from dsh_conformance.browser.capture import capture_window, encode_with_label

_STACKS_ENTRY = "trace.stacks"
"""It has only the paths and lines of this tool."""


def capture_failure(ui: WebUi) -> bytes | None:
    """Return a labelled PNG of the window, or None if the page has crashed. An infinite loop is ended first."""
    with suppress(PageError, InfrastructureError):
        if ui.tab.is_unresponsive:
            ui.tab.stop_scripts()
        else:
            ui.normalize_page(mask_secrets=True)
        # The secrets in a frozen page cannot be masked.
        if not (ui.tab.is_unresponsive and ui.secrets):
            return encode_with_label(capture_window(ui), ui.display)
    return None


def redact_trace(file: Path, secrets: Collection[str]) -> bytes:
    """Return the archive `file` with each of `secrets` masked in every entry."""
    output = BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in (name for name in source.namelist() if name != _STACKS_ENTRY):
            text = mask_values(source.read(name).decode("utf-8", "surrogateescape"), secrets)
            archive.writestr(name, text.encode("utf-8", "surrogateescape"))
    return output.getvalue()
