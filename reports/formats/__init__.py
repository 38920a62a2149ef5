"""One module for each report file, with FILE_NAME and `render(report, output_directory)`."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path

from dsh_reports.model import Report

SIGNATURE = "Written by dsh-conformance, which replaces this file on every run."
"""Each format has it in its first lines, with `_` for what it cannot hold. A file without it is the user's own."""


def load_renderers() -> dict[str, Callable[[Report, Path], str]]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.FILE_NAME: module.render for module in modules}
