"""Whether a request, a title or a status shows a setting's value, by the contract's markers. Pure functions."""

import json

import msgspec

from dsh_conformance.contract.setting import Markers, Setting
from dsh_conformance.contract.values import Value, fill_template, find_marker
from dsh_fakes.wire import Request

_LABELS = {"prompt": "the prompt", "message": "the messages", "tools": "the tool list", "title": "the title"}


def list_expected_markers(setting: Setting, markers: Markers, value: Value | None) -> list[str]:
    """Return the marker of `value`, if it has one. A `value` of None has none."""
    marker = None if value is None else setting.get_marker(markers, value)
    return [] if marker is None or value is None else [fill_template(marker, value)]


def find_markers(setting: Setting, markers: Markers, text: str) -> list[str]:
    """Return the markers that `text` contains, earliest first."""
    indexes: dict[str, int] = {}
    for value in setting.known_values:
        marker = setting.get_marker(markers, value)
        if marker is not None and (index := find_marker(marker, value, text)) is not None:
            indexes[fill_template(marker, value)] = index
    return sorted(indexes, key=indexes.__getitem__)


def find_request_mismatch(
    setting: Setting, request: Request, title: str | None, value: Value | None, detail: str
) -> str | None:
    """Return how `request` or `title` fails to show `value`. `detail` follows the expected marker in the message."""
    texts = {"prompt": request.prompt, "title": title}
    for location, markers in setting.observe.markers_by_location.items():
        if location == "message":
            actual = _find_markers_in_messages(setting, markers, request)
        elif (text := msgspec.json.encode(request.tools).decode() if location == "tools" else texts[location]) is None:
            continue
        else:
            actual = find_markers(setting, markers, text)
        if actual != (expected := list_expected_markers(setting, markers, value)):
            verb = "show" if location == "message" else "shows"
            label = _LABELS[location]
            return f"{label} should show {quote_markers(expected)}{detail}, but {verb} {quote_markers(actual)}"
    return None


def _find_markers_in_messages(setting: Setting, markers: Markers, request: Request) -> list[str]:
    """The newest marker counts. If some value has none, older turns cannot count: they would hide that value."""
    messages = [message for message in request.messages if message.role != "system"]
    if any(setting.get_marker(markers, value) is None for value in setting.samples):
        reply_indexes = [index for index, message in enumerate(messages) if message.role == "assistant"]
        messages = messages[reply_indexes[-1] + 1 :] if reply_indexes else messages
    return find_markers(setting, markers, "\n".join(message.text for message in messages))[-1:]


def quote_markers(markers: list[str]) -> str:
    return " and ".join(json.dumps(marker, ensure_ascii=False) for marker in markers) or "none of the markers"
