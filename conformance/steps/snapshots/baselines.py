"""Comparing with a baseline, and recording one. Nothing here ever deletes a file."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dsh_conformance.steps.snapshots.normalization import mask_today
from dsh_reports.redaction import mask_secrets
lazy from dsh_conformance.steps.snapshots.storage import TextFile

DIRECTORY_NAME = "conformance-snapshots"
UPDATE_OPTION = "--update-snapshots"
_MAX_DIFF_LINES = 40
_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*%]|^\.|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.IGNORECASE)


@dataclass(frozen=True)
class Comparison:
    state: Literal["same", "changed", "missing", "recorded"]
    path: str
    """For display."""
    diff: str = ""


@dataclass(frozen=True)
class Baselines:
    directory: Path
    update: bool
    secrets: Collection[str] = ()

    def get_file(self, name: str, extension: str) -> Path:
        """A slash in `name` makes a directory. Whatever a file name cannot hold on any system is escaped."""
        parts = [_UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", part) or "%" for part in name.split("/")]
        return self.directory.joinpath(*parts[:-1], f"{parts[-1]}.{extension}")

    def format_path(self, file: Path) -> str:
        return file.relative_to(self.directory.parent).as_posix()

    def list_files(self, name: str, extension: str) -> set[Path]:
        return set((self.directory / name).rglob(f"*.{extension}"))

    def compare_text(self, name: str, actual: str, extension: str = "txt") -> Comparison:
        file = self.get_file(name, extension)
        actual = mask_secrets(re.sub(r"\r\n?", "\n", actual).rstrip("\n") + "\n", self.secrets)
        if not self.update and not file.exists():
            return Comparison("missing", self.format_path(file))
        stored = TextFile().read(file)
        # A stored baseline may hold a secret. It still matches, and an update removes the secret.
        expected = None if stored is None else mask_secrets(str(stored), self.secrets)
        is_current = expected is not None and (expected == stored or not self.update)
        if is_current and TextFile().matches(serialized_data=actual, snapshot_data=expected or ""):
            return Comparison("same", self.format_path(file))
        actual = mask_today(actual)
        if self.update:
            TextFile().write(file, actual)
            return Comparison("recorded", self.format_path(file))
        return Comparison("changed", self.format_path(file), _format_diff(str(expected), actual))


def _format_diff(expected: str, actual: str) -> str:
    lines = list(difflib.unified_diff(expected.splitlines(), actual.splitlines(), n=1, lineterm=""))[2:]
    omission = [f"... and {len(lines) - _MAX_DIFF_LINES} more lines"] if len(lines) > _MAX_DIFF_LINES else []
    return "\n".join(lines[:_MAX_DIFF_LINES] + omission)
