"""The controls on a page, and keys that identify them after the page has rendered again."""

import re
from collections import Counter
from typing import Literal

from msgspec import Struct

ControlKey = tuple[str, str, str, int]
MARKED_CONTROL = "[data-conformance-control]"
"""A selector for the control that was named last."""
_DIGITS = re.compile(r"\d+")


class PageControl(Struct, rename="camel"):
    """See `describeControl` in page/controls.js."""

    role: str
    name: str
    tag: str
    input_type: str = ""
    selector: str = ""
    parent_selector: str = ""
    row_text: str = ""
    hints: str = ""
    """Its placeholder and its `name` attribute."""
    dialog_text: str = ""
    nearest_buttons: list[str] = []
    value: str = ""
    options: list[str] = []
    attributes: dict[str, str] = {}
    checked: bool | None = None
    disabled: bool = False
    is_editable: bool = False
    is_selected: bool = False
    is_invalid: bool = False
    has_popup: bool = False
    index: int = 0
    """In the list that the page returned last."""

    @property
    def kind(self) -> Literal["text", "select", "switch", "radio", "menu", "action"]:
        if self.is_editable:
            return "text"
        if self.tag == "select":
            return "select"
        if self.role in ("checkbox", "switch"):
            return "switch"
        if self.role == "radio":
            return "radio"
        return "menu" if self.has_popup else "action"

    @property
    def is_field(self) -> bool:
        return self.kind not in ("menu", "action")

    @property
    def label(self) -> str:
        """The button of a menu shows its value as its name."""
        is_value = self.kind == "menu" and self.value in self.name
        return (self.row_text if is_value else self.name) or self.row_text or self.name or f"<{self.selector}>"

    @property
    def state(self) -> str | bool:
        """What a change of the control alters."""
        return bool(self.checked) if self.kind in ("switch", "radio") else self.value


def index_controls(controls: list[PageControl]) -> dict[ControlKey, PageControl]:
    """Equal buttons in different forms and dialogs get different keys. A count in a name is ignored."""
    controls_by_key: dict[ControlKey, PageControl] = {}
    counts: Counter[tuple[str, str, str]] = Counter()
    last_field_label = ""
    for control in controls:
        label = _DIGITS.sub("#", control.label)
        context = "" if control.kind != "action" else _DIGITS.sub("#", control.dialog_text) + last_field_label
        last_field_label = label if control.is_field else last_field_label
        counts[prefix := (control.role, label, context)] += 1
        controls_by_key[*prefix, counts[prefix]] = control
    return controls_by_key
