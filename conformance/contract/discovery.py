"""Find a plugin's contract among its files. A file that only resembles a contract is an error, never ignored."""

import re
from collections.abc import Iterable
from pathlib import Path
lazy from difflib import SequenceMatcher

from dsh_conformance.contract.root import FILE_NAME
from dsh_conformance.system.errors import UsageError

_STEM = "conformance"
_FILE_NAMES = (FILE_NAME, f"{_STEM}.yaml")
_DATA_FILE = re.compile(
    r"[._]?(?:dsh[-_.])?([a-z]+?)(?:rc|\.config| \(\d\))?(?:\s*\.(?:ya?ml|ylm|json[c5]?|toml|txt))+"
)
_MIN_SIMILARITY = 0.85


def find_contract_name(file_names: Iterable[str], origin: str) -> str | None:
    """Return the contract's name among `file_names`, in any letter case. `origin` prefixes error messages."""
    file_names = sorted(file_names)
    candidates = [name for name in file_names if name.casefold() in _FILE_NAMES]
    if len(candidates) > 1:
        raise UsageError(f"{origin} has two contracts: {' and '.join(candidates)}. Keep one, or pass --contract FILE.")
    if near_miss := next((name for name in file_names if name not in candidates and _is_near_miss(name)), None):
        remedy = f"Move its content into {candidates[0]}" if candidates else f"Rename it to {FILE_NAME}"
        raise UsageError(f'{origin}: "{near_miss}" is not read as a contract. {remedy}, or pass --contract FILE.')
    return next(iter(candidates), None)


def find_contract_file(directory: Path | None) -> Path | None:
    if directory is None:
        return None
    name = find_contract_name((path.name for path in directory.iterdir() if not path.is_dir()), str(directory))
    return directory / name if name else None


def _is_near_miss(file_name: str) -> bool:
    match = _DATA_FILE.fullmatch(file_name.strip().casefold())
    return bool(match and SequenceMatcher(None, match[1], _STEM).ratio() >= _MIN_SIMILARITY)
