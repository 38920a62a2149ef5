"""Change the fields of a form, save it, and read the fields again."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

lazy from playwright.sync_api import Error, Response

from dsh_conformance.browser.controls import ControlKey, PageControl
from dsh_conformance.browser.web_ui import WebUi
from dsh_conformance.contract.steps import Action, Element, Step
from dsh_conformance.explore.config_fields import may_have_external_effect
from dsh_conformance.explore.control_search import ESCAPE, FormLocation, is_save_button
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.field_values import is_secret_field, suggest_field_value
from dsh_conformance.explore.names import is_destructive_name, normalize_name

_MAX_FIELDS = 40
_VIEW_NAME = re.compile(
    r"\b(search\w*|filter\w*|sort\w*|find|query|preview|advanced|test|try)\b|搜索|筛选|过滤|排序|查找|预览|高级|测试"
)
_TRANSIENT_NAME = re.compile(
    r"\b(session|conversation|chat|temporar\w+|restart|pause\w*|once|now)\b|会话|对话|临时|本次|暂停"
)
_REJECTION_TEXT = re.compile(
    r"(?i)invalid|error|fail|must|required|cannot|can't|could not|not saved|unsaved|错误|失败|无效|必须|不能|未保存"
)
_SUCCESS_TEXT = re.compile(r"(?i)\b(saved|applied|updated)\b|已保存|保存成功|已应用")
_REJECTION_BODY = re.compile(r'"(ok|success)"\s*:\s*false|"errors?"\s*:\s*("[^"]|\{\s*"|\[\s*[^\]\s])')
_OPTION_ROLES = ("menuitem", "menuitemradio", "option")
_LEAVE_FIELD = Action(press="Tab")
"""Some forms save a field when it loses the focus."""


@dataclass(frozen=True)
class FieldChange:
    location: FormLocation
    key: ControlKey
    before: PageControl
    steps: tuple[Step, ...]
    """They change the field, and then save the form."""
    new_state: str | bool
    hides_text: bool
    """Whether the change alone removed lines from the surface, as a filter does."""
    must_hold: bool = False
    """Whether the form showed that it had saved this field, so that a reload must not lose it."""

    @property
    def is_transient(self) -> bool:
        """Whether its label says that it lasts only for a time, or acts on the machine."""
        label = self.before.label
        return bool(_TRANSIENT_NAME.search(normalize_name(label))) or may_have_external_effect(label)


class FormEditor:
    """It reports no crash, because ui/controls does."""

    def __init__(self, explorer: Explorer, location: FormLocation) -> None:
        self._explorer, self._location = explorer, location
        self._excluded_names = explorer.context.contract.explore.exclude.controls
        self._notice_index, self._storage = 0, ""
        self.was_rejected = False
        """Whether the last `save_changes` ended in a validation error."""

    def open_form(self) -> dict[ControlKey, PageControl]:
        """Return the form's controls, or none if it cannot be opened."""
        return self._list_controls() if self._run_steps(self._location.steps) else {}

    def list_fields(self, controls: Mapping[ControlKey, PageControl]) -> list[ControlKey]:
        """Return the fields among `controls` that may be settings."""
        if not (self._location.surface.is_settings or any(map(is_save_button, controls.values()))):
            return []
        keys, radio_groups = [], set()
        for key, control in controls.items():
            is_search = control.role == "searchbox" or _VIEW_NAME.match(normalize_name(control.hints))
            is_view = is_search or (control.kind != "switch" and _is_view_name(control.label))
            is_unusable = (
                control.disabled or is_view or control.label in self._excluded_names or control.kind == "action"
            )
            is_secret = control.kind == "text" and is_secret_field(control)
            if (
                is_unusable
                or is_secret
                or (control.kind == "radio" and (control.checked or control.hints in radio_groups))
            ):
                continue
            radio_groups |= {control.hints} if control.kind == "radio" else set()
            keys.append(key)
        # A switch that is turned off may hide the fields after it.
        return sorted(keys[:_MAX_FIELDS], key=lambda key: controls[key].checked is True)

    def change_fields(self, keys: Sequence[ControlKey]) -> list[FieldChange]:
        """Change `keys` in the open form, and return the changes that it took."""
        self._start_observing()
        return [change for key in keys if (change := self._change_field(key))]

    def restore_texts(self, changes: Sequence[FieldChange]) -> None:
        for change in changes:
            if (control := self._list_controls().get(change.key)) and (element := self._ui.name_control(control)):
                self._run_steps([Action(fill=element, value=change.before.value), _LEAVE_FIELD])
        self._start_observing()

    def save_changes(self, changes: Sequence[FieldChange]) -> list[FieldChange]:
        """Press the form's Save buttons. Return `changes` with those steps, or none if the form did not take them."""
        self.was_rejected = False
        if not changes:
            return []
        ui, host = self._ui, self._explorer.state.host
        lines, response_index = self._ui.read_lines(None), len(ui.tab.responses)  # A toast is outside the surface.
        steps, button_names = self._press_save_buttons()
        controls, new_text = self._list_controls(), "\n".join(self._ui.read_lines(None) - lines)
        writes = [response for response in ui.tab.responses if response.request.method != "GET"]
        bodies = [_read_body(response) for response in writes]
        self.was_rejected = bool(
            any(not response.ok for response in writes)
            or ui.tab.aborted_request_count
            or any(map(_REJECTION_BODY.search, bodies))
            or any(change.key in controls and controls[change.key].is_invalid for change in changes)
            or _REJECTION_TEXT.search(new_text)
        )
        # The plugin may keep its settings where it could not write.
        has_child = any(notice.kind == "child" for notice in host.notices[self._notice_index :])
        if self.was_rejected or has_child or host.was_action_refused(self._notice_index):
            return []
        has_request = any(response in writes for response in ui.tab.responses[response_index:])
        has_saved = has_request or self._storage != ui.tab.call("readStorage", str) or _SUCCESS_TEXT.search(new_text)
        requests = list(map(_read_request, writes))

        def must_hold(change: FieldChange) -> bool:
            before, shown = change.before, controls.get(change.key)
            if not (steps and has_saved and shown and shown.state == change.new_state):
                return False
            answers = [body for request, body in zip(requests, bodies, strict=True) if str(change.new_state) in request]
            if before.kind == "text" and answers:
                # The server may normalize a text, or never show one again.
                return bool(before.value) and not any(_has_only_old_value(body, change) for body in answers)
            is_view = change.hides_text or _VIEW_NAME.search(normalize_name(before.label))
            is_beside_button = not set(button_names).isdisjoint(before.nearest_buttons)
            return is_beside_button and not is_view and bool(before.value or before.kind != "text")

        return [replace(change, steps=(*change.steps, *steps), must_hold=must_hold(change)) for change in changes]

    @property
    def _ui(self) -> WebUi:
        return self._explorer.state.page

    def _start_observing(self) -> None:
        self._notice_index, self._ui.tab.responses = len(self._explorer.state.host.notices), []
        self._storage = self._ui.tab.call("readStorage", str)

    def _change_field(self, key: ControlKey) -> FieldChange | None:
        ui = self._ui
        control = self._list_controls().get(key)
        if not (control and not control.disabled and (element := ui.name_control(control))):
            return None
        lines, steps = self._ui.read_lines(self._location.surface), _list_change_steps(control, element)
        if not (steps and self._run_steps(steps)):
            return None
        if control.kind == "menu":
            steps += self._choose_option(control)
        after = self._list_controls().get(key)
        if not after or after.state == control.state:
            return None
        hides_text = len(self._ui.read_lines(self._location.surface)) < len(lines)
        return FieldChange(self._location, key, control, tuple(steps), after.state, hides_text)

    def _choose_option(self, menu: PageControl) -> list[Step]:
        """A menu is a field if one of its items is its current value."""
        options = [item for item in self._list_controls().values() if item.role in _OPTION_ROLES and not item.disabled]
        is_field = any(item.checked or item.is_selected or item.name == menu.value for item in options)
        others = (item for item in options if not (item.checked or item.is_selected or item.name == menu.value))
        option = next((item for item in others if is_field and not is_destructive_name(item.name)), None)
        element = option and self._ui.name_control(option)
        self._run_steps(steps := [Action(click=element) if element else ESCAPE])
        return [*steps]

    def _press_save_buttons(self) -> tuple[list[Step], list[str]]:
        """Return the steps, and the names of the buttons. A form may have one for each section."""
        steps: list[Step] = []
        names = []
        for key in [key for key, control in self._list_controls().items() if is_save_button(control)]:
            button = self._list_controls().get(key)
            is_usable = button and not button.disabled and button.label not in self._excluded_names
            if button and is_usable and (element := self._ui.name_control(button)):
                dialog_count = self._ui.tab.dialog_count
                self._run_steps([Action(click=element, approve=True)])
                steps.append(Action(click=element, approve=self._ui.tab.dialog_count > dialog_count))
                names.append(button.name)
        return steps, names

    def _list_controls(self) -> dict[ControlKey, PageControl]:
        return self._ui.list_controls(self._location.surface)

    def _run_steps(self, steps: Sequence[Step]) -> bool:
        observation = self._explorer.run(steps, level=lambda _: None)
        return observation.is_complete and not observation.failures


def _is_view_name(label: str) -> bool:
    """ "Search engine" is a setting, and "Search", "Filter by tag" and "Search notes..." are not."""
    name = normalize_name(label)
    return bool(_VIEW_NAME.fullmatch(name) or re.match(r"(filter|sort|find)\b|筛选|过滤|排序", name))


def _list_change_steps(control: PageControl, element: Element) -> list[Step]:
    match control.kind:
        case "text":
            return [Action(fill=element, value=suggest_field_value(control)), _LEAVE_FIELD]
        case "select":
            options = [option for option in control.options if option and option != control.value]
            return [Action(select=element, value=option) for option in options[:1]]
    return [Action(click=element)]


def _read_request(response: Response) -> str:
    return (response.request.post_data_buffer or b"").decode("utf-8", "replace")


def _read_body(response: Response) -> str:
    """Reading an event stream would never end."""
    with suppress(Error):
        if "json" in response.headers.get("content-type", ""):
            return response.body().decode("utf-8", "replace")
    return ""


def _has_only_old_value(body: str, change: FieldChange) -> bool:
    return change.before.value in body and str(change.new_state) not in body
