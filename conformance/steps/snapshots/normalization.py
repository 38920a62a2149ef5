"""Text that reads the same in every run, on every system and on every day."""

import re
from datetime import UTC, date, datetime

from dsh_conformance.hosts.home_directory import HomeDirectory

_NOW = "<now>"
_TIME = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NORMALIZED_DIRECTORY = r"""~(?:/\.dsh)?|\$DSH_HOME|<scratch>|(?:(?<![^\s"'`(])|(?<=\\n))\."""
# Inside JSON each separator is doubled, and a single backslash ends the path.
_WINDOWS_PATH = re.compile(rf"({_NORMALIZED_DIRECTORY})(\\\\?)[\w.@-]+(\2[\w.@-]+)*")


def normalize_text(text: str, home: HomeDirectory) -> str:
    """Return `text` without this run's directories, ports and ids, or this system's separators and line endings."""
    for name, service in home.services.items():
        text = text.replace(f"127.0.0.1:{service.port}", f"<{name}>")
    text = _WINDOWS_PATH.sub(lambda path: path[0].replace(path[2], "/"), home.normalize_paths(text))
    return _UUID.sub("<id>", text.replace(r"\r\n", r"\n"))


def mask_today(text: str) -> str:
    today = "|".join(day.isoformat() for day in (date.today(), datetime.now(UTC).date()))
    return re.sub(rf"(?:{today}){_TIME}", _NOW, text)


def matches_recorded(text: str, recorded: str) -> bool:
    """A date that was masked as today in `recorded` may have been a fixed date, so it matches any date."""
    any_date = rf"(?:{_NOW}|\d{{4}}-\d\d-\d\d{_TIME})"
    return bool(re.fullmatch(any_date.join(map(re.escape, recorded.split(_NOW))), text))
