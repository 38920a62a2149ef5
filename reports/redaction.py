"""Mask secrets and truncate text. This is applied to the result model, so it covers every format."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from dsh_reports.credentials import CREDENTIAL_PATTERNS, SECRET_WORD_PATTERN, is_secret_name

MASK = "[redacted]"
MAX_TEXT_LENGTH = 8000
MAX_FINDINGS = 500

_MIN_SECRET_LENGTH = 8
# Group 1 of each is kept.
_SECRET_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(://)(?:[^\s/@]{1,300}:[^\s/]{1,300}|[\w-]{20,300})(?=@)",
        r"(?i)(\bbearer |\bauthorization\W{1,4}basic )[\w.~+/=-]{12,}",
        rf"(?i)({SECRET_WORD_PATTERN}=)[\w.~%+/=-]{{6,}}",
        # Prose and code say `token: undefined`, so after a colon only what has a digit counts as a value.
        rf"(?i)({SECRET_WORD_PATTERN}[\\\"']{{0,2}} ?[:=] ?[\\\"']{{0,2}})(?=[a-z_.~%+/=-]{{0,80}}\d)[\w.~%+/=-]{{8,}}",
    )
]
_UNREDACTED_FIELDS = frozenset({"case", "outcome", "verdict", "level", "host", "sha256", "tarball", "path", "details"})


def find_secrets(settings: Mapping[str, Any] | msgspec.Struct) -> set[str]:
    """The values, at any depth, that have a secret name or are in a list or mapping that has one."""
    return {secret for secret in _iter_secrets(settings, "") if len(secret) >= _MIN_SECRET_LENGTH}


def _iter_secrets(value: Any, secret_name: str) -> Iterator[str]:
    """`secret_name` is the nearest enclosing secret name, or empty."""
    if isinstance(value, msgspec.Struct):
        # A struct is not user data: the steps of a scenario called "missing-token" are not secrets.
        value, secret_name = msgspec.structs.asdict(value), ""
    if isinstance(value, Mapping):
        for key, item in value.items():
            name = str(value.get("name", value.get("key")) if key == "value" else key)
            yield from _iter_secrets(item, name if is_secret_name(name) else secret_name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_secrets(item, secret_name)
    elif secret_name and isinstance(value, str):
        for line in value.splitlines():
            yield line
            if secret_name.lower().endswith("authorization"):
                yield line.partition(" ")[2].strip()
            elif "cookie" in secret_name.lower():
                yield from (pair.partition("=")[2].strip(' "') for pair in line.split(";"))
    elif isinstance(value, int) and secret_name and not secret_name.lower().endswith("s"):
        yield str(value)


@lru_cache(maxsize=1024)
def _compile_secret(secret: str) -> re.Pattern[str]:
    """Match `secret` with any of its characters JSON-escaped or percent-encoded, once or twice."""
    return re.compile("".join(map(_build_character_pattern, secret)))


def _build_character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    percent_encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode("utf-8", "surrogatepass"))
    code_units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    unicode_escaped = "".join(rf"\\{{1,2}}u{code_unit}" for code_unit in code_units)
    short_escaped = rf"\\{{1,3}}{re.escape(json.dumps(character, ensure_ascii=False)[-2])}"
    form_encoded = r"|\+" if character == " " else ""
    return f"(?:(?i:{percent_encoded}|{unicode_escaped})|{short_escaped}|{re.escape(character)}{form_encoded})"


def mask_secrets(text: str, secrets: Iterable[str]) -> str:
    """Mask `secrets`, the secrets in this process's environment, and text that matches a credential pattern."""
    return _mask_text(text, {*secrets, *find_secrets(os.environ)})


def mask_values(text: str, secrets: Iterable[str]) -> str:
    """Mask only `secrets`."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = _compile_secret(secret).sub(MASK, text)
    return text


def _mask_text(text: str, secrets: set[str]) -> str:
    text = mask_values(text, secrets)
    for pattern in CREDENTIAL_PATTERNS:
        text = pattern.sub(MASK, text)
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def redact_value[T](value: T, secrets: Iterable[str] = ()) -> T:
    """A copy of a text or of part of the model: without secrets, valid as UTF-8, and of bounded size."""
    all_secrets = {*secrets, *find_secrets(os.environ)}

    def redact_part(part: Any) -> Any:
        if isinstance(part, str):
            # Truncation comes last, so that it cannot leave half of a secret unrecognised.
            text = _mask_text(part, all_secrets).encode("utf-8", "backslashreplace").decode("utf-8")
            return text if len(text) <= MAX_TEXT_LENGTH else f"{text[: MAX_TEXT_LENGTH - 6]} [cut]"
        if isinstance(part, msgspec.Struct):
            fields = msgspec.structs.asdict(part)
            for name in fields.keys() - _UNREDACTED_FIELDS:
                fields[name] = redact_part(fields[name][:MAX_FINDINGS] if name == "findings" else fields[name])
            return type(part)(**fields)
        if isinstance(part, dict):
            return {redact_part(key): redact_part(item) for key, item in part.items()}
        return type(part)(map(redact_part, part)) if isinstance(part, list | tuple) else part

    copy: T = redact_part(value)
    return copy
