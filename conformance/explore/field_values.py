"""A new value for a field of a form, which is valid as far as the field shows."""

import re
import zlib
from decimal import Decimal

from dsh_conformance.browser.controls import PageControl
from dsh_conformance.explore.placeholders import PLACEHOLDER_KEY
from dsh_conformance.explore.suggestions import suggest_values
from dsh_conformance.explore.values import DOMAIN, WORDS
from dsh_reports.credentials import is_secret_name

_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_SECRET_LABEL = re.compile(r"(?i)\b(api.?key|token|secret|password|pin)\b|密钥|密码|令牌")
_VALUES_BY_INPUT_TYPE = {
    "url": (f"https://{DOMAIN}/sample", f"https://{DOMAIN}/other"),
    "email": (f"sample@{DOMAIN}", f"other@{DOMAIN}"),
    "tel": ("5550100", "5550101"),
    "color": ("#3366cc", "#2e7d32"),
    "date": ("2026-03-12", "2026-03-11"),
    "datetime-local": ("2026-03-12T14:20", "2026-03-11T14:20"),
    "month": ("2026-03", "2026-02"),
    "week": ("2026-W11", "2026-W10"),
    "time": ("14:20", "14:21"),
}
_INPUT_TYPES_BY_PATTERN = {
    r"https?://": "url",
    r"[\w.-]+@\w": "email",
    r"#[0-9a-fA-F]{6}$": "color",
    r"\d\d:\d\d$": "time",
}


def is_secret_field(control: PageControl) -> bool:
    """A form may never show the saved value of such a field."""
    text = f"{control.label} {control.hints}"
    return control.input_type == "password" or bool(_SECRET_LABEL.search(text)) or is_secret_name(control.label)


def suggest_field_value(control: PageControl) -> str:
    """Return a text that differs from the field's own, unless its limits allow no other number."""
    example = control.value or control.hints
    if control.input_type in ("number", "range") or _NUMBER.fullmatch(example):
        return _step_number(control, example)
    inferred_types = (name for pattern, name in _INPUT_TYPES_BY_PATTERN.items() if re.match(pattern, example))
    if values := _VALUES_BY_INPUT_TYPE.get(control.input_type) or _VALUES_BY_INPUT_TYPE.get(next(inferred_types, "")):
        return next(value for value in values if value != control.value)
    if is_secret_field(control):
        return PLACEHOLDER_KEY + "-2" * (control.value == PLACEHOLDER_KEY)
    if control.value.lstrip().startswith(("{", "[")):
        return f"{control.value.rstrip()}{'' if control.value.endswith(' ') else ' '}"  # Still valid JSON.
    value = str(suggest_values(control.label, {"type": "string", "description": control.hints})[0])
    if value in (*WORDS, control.value):
        # Each field gets its own text, so that a request or a file shows which fields it has.
        value = f"{WORDS[0]}{zlib.crc32(f'{control.label}{control.value}'.encode()) % 900 + 100}"
    limit = control.attributes.get("maxlength", "")
    return value[: int(limit)] if limit.isdecimal() else value


def _step_number(control: PageControl, text: str) -> str:
    limits = {name: Decimal(value) for name, value in control.attributes.items() if _NUMBER.fullmatch(value)}
    if not _NUMBER.fullmatch(text):
        return str(limits.get("min") or suggest_values(control.label, {"type": "integer"})[0])
    number, is_range = Decimal(text), control.input_type == "range"
    step = limits.get("step") or Decimal("0.1" if "." in text else 1)
    candidates = (number + step, number - step)
    maximum, minimum = limits.get("max", 100 if is_range else candidates[0]), limits.get("min", candidates[1])
    return f"{next((value for value in candidates if minimum <= value <= maximum), number).normalize():f}"
