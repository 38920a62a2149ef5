"""Operate each control of a surface, and then the controls that it brings onto the page."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from dsh_conformance.browser.controls import MARKED_CONTROL, ControlKey, PageControl
from dsh_conformance.browser.observations import Surface
from dsh_conformance.contract.steps import Action, Element, Step
from dsh_conformance.explore.budget import Deadline
from dsh_conformance.explore.field_values import suggest_field_value
from dsh_conformance.explore.names import (
    get_effect_rank,
    is_destructive_name,
    is_dismissing_name,
    may_end_host_name,
    normalize_name,
)
from dsh_conformance.explore.page_explorer import PageExplorer
from dsh_conformance.explore.values import WORDS

ESCAPE = Action(press="Escape")
MAX_DEPTH = 4
_MAX_SIMILAR_CONTROLS = 10
"""Of the controls in one state that have the same tag, class and parent, such as the days of a calendar."""
_MAX_OPTIONS = 3
_MAX_RELOADS = 2
_MAX_RETRIES = 3
_MIN_CHILD_OPERATIONS = 6
_MIN_OPERATIONS_AFTER_DEADLINE = 3
_SAVE_NAME = re.compile(r"^(save|apply)\b(?! as\b)|^(保存|应用)")
_WARNED_ROLES = ("button", "link", "tab", "menuitem")
_IDEMPOTENT_NAME = re.compile(
    r"(?i)\b(reset|clear|stop|discard|undo|defaults?|top|today)\b|重置|清空|清除|停止|撤销|默认"
)
"""Such a control may have nothing to do."""
_NO_EFFECT_FIX = "Check that the handler is attached, and that each element that it looks up exists on this host."


@dataclass(frozen=True)
class Operation:
    key: ControlKey
    step: Action


Path = tuple[Operation, ...]


@dataclass(frozen=True)
class FormLocation:
    """A state that has fields."""

    surface: Surface
    steps: tuple[Step, ...]


@dataclass
class SearchRecord:
    operated: list[Path] = field(default_factory=list)
    """Each ends with the operation itself."""
    forms: list[FormLocation] = field(default_factory=list)
    deferred: list[Path] = field(default_factory=list)
    """Those that may end the host. They have not run."""
    untried_labels: list[str] = field(default_factory=list)


def is_save_button(control: PageControl) -> bool:
    return control.kind == "action" and bool(_SAVE_NAME.search(normalize_name(control.name)))


class ControlSearch:
    def __init__(
        self,
        page: PageExplorer,
        surface: Surface,
        deadline: Deadline,
        claimed_keys: set[ControlKey],
        setup: Sequence[Step],
    ) -> None:
        """`claimed_keys` has the controls outside any slot that the search of another surface has found.

        `setup` has produced the situation that `surface` needs.
        """
        self.record = SearchRecord()
        self.before_reload: Callable[[], object] = lambda: None
        """Called while the page still has the state in which a control cannot be reached."""
        self._page, self._surface, self._deadline = page, surface, deadline
        self._claimed_keys = set(claimed_keys)
        self._setup, self._open_step = setup, Action(open=surface.name)
        self._seen_lines: set[str] = set()
        self._reload_count = 0
        self._lost_state: tuple[Path, int] | None = None
        """A path that could not be restored, and the number of operations at that time."""
        self._excluded_names = page.explorer.context.contract.explore.exclude.controls

    def explore_surface(self, max_operations: int) -> None:
        if self._page.run_steps([self._open_step]):
            self._explore_state((), max_operations)

    def repeat_operation(self, path: Path) -> bool:
        """Operate the last control of `path`, wherever the page is. Return False if it cannot be reached."""
        # A reload would undo what the caller wants to observe.
        target = self._reach_control(path[:-1], path[-1].key, may_reload=False)
        return bool(target and self._run_operation(path[:-1], path[-1].key, _retarget_step(path[-1].step, target[1])))

    def list_steps(self, path: Path) -> list[Step]:
        return [*self._setup, self._open_step, *(operation.step for operation in path)]

    def _list_controls(self) -> dict[ControlKey, PageControl]:
        return self._page.ui.list_controls(self._surface)

    def _explore_state(self, path: Path, max_operations: int) -> None:
        controls = {key: item for key, item in self._list_controls().items() if key not in self._claimed_keys}
        self._claimed_keys |= controls.keys()
        lines = self._page.ui.read_lines(self._surface)
        if controls or not lines <= self._seen_lines:
            self._seen_lines |= lines
            self._page.check_readability(self.list_steps(path))
        if len(path) > MAX_DEPTH:
            return
        is_plain_path = all(item.step.click and not is_destructive_name(item.key[1]) for item in path)
        if (
            is_plain_path
            and not self._setup
            and any(control.is_field or control.kind == "menu" for control in controls.values())
        ):
            self.record.forms.append(FormLocation(self._surface, tuple(self.list_steps(path))))
        keys = [key for key in _order_controls(controls) if controls[key].label not in self._excluded_names]
        limit, ineffective_keys = len(self.record.operated) + max_operations, []
        for index, key in enumerate(keys):
            remaining_count = limit - len(self.record.operated)
            is_timed_out = self._deadline.has_passed and len(self.record.operated) >= _MIN_OPERATIONS_AFTER_DEADLINE
            if (
                (remaining_count <= 0 or is_timed_out) and not is_save_button(controls[key])
            ) or self._page.is_exhausted:
                self.record.untried_labels.append(controls[key].label)
                continue
            # What one control opens may not use up the operations of the controls after it.
            child_operations = max(_MIN_CHILD_OPERATIONS, (remaining_count - (len(keys) - index)) // 2)
            if not self._operate_control(path, key, child_operations):
                ineffective_keys.append(key)
        for key in (key for key in dict.fromkeys(ineffective_keys) if ineffective_keys.count(key) == keys.count(key)):
            self._retry_control(path, key, [other for other in controls if other not in ineffective_keys])

    def _operate_control(self, path: Path, key: ControlKey, child_operations: int) -> bool:
        """Return False if a control that should have an effect had none."""
        if not (target := self._reach_control(path, key)):
            return True
        control, element = target
        if control.disabled:
            self._claimed_keys.discard(key)  # A later state may enable it.
            return True
        if control.kind == "action" and may_end_host_name(control.label):
            self.record.deferred.append((*path, Operation(key, Action(click=element))))
            return True
        has_effect, text_count = False, sum(item.kind == "text" for item in self._list_controls().values())
        for index, step in enumerate(_list_steps(control, element)):
            if index and not (target := self._reach_control(path, key)):
                break
            assert target
            if not (result := self._observe_operation(path, key, _retarget_step(step, target[1]))):
                return True
            has_effect, new_path = has_effect or result[1], (*path, Operation(key, result[0]))
            # Enter may press a button that the contract excludes.
            if control.kind == "text" and text_count == 1 and not self._excluded_names:
                self._page.run_steps([Action(press="Enter")], self.list_steps(new_path))
            self._explore_state(new_path, child_operations)
        may_do_nothing = control.is_selected or control.checked is not None or _IDEMPOTENT_NAME.search(control.label)
        return has_effect or bool(may_do_nothing) or control.role not in _WARNED_ROLES

    def _observe_operation(self, path: Path, key: ControlKey, step: Action) -> tuple[Action, bool] | None:
        """Return the step that ran last and whether it had an effect, or None if it failed."""
        ui = self._page.ui
        if key[0] in _WARNED_ROLES:
            ui.input.hover(MARKED_CONTROL)  # What the host does on hovering is no effect of the click.
        event_count, dialog_count = ui.tab.browser_event_count, ui.tab.dialog_count
        if not self._run_operation(path, key, step):
            return None
        # The user has cancelled a native dialog, and now accepts it.
        if step.click and ui.tab.dialog_count > dialog_count and self._find_control(key):
            step = replace(step, approve=True, answers=[WORDS[0]])
            return (step, True) if self._run_operation(path, key, step) else None
        return step, ui.tab.browser_event_count > event_count or ui.tab.call("hadEffect", bool)

    def _retry_control(self, path: Path, key: ControlKey, other_keys: list[ControlKey]) -> None:
        """A control may have an effect only after another one, as the tab that is already shown does."""
        controls = self._list_controls()
        if key not in controls or (identity := _identify_control(controls[key], controls)) in self._page.warnings:
            return
        others = [other for other in other_keys if other in controls and not is_dismissing_name(other[1])]
        others.sort(key=lambda other: abs(controls[other].index - controls[key].index))
        for other_key in [other for other in others if not may_end_host_name(other[1])][:_MAX_RETRIES]:
            if (other := self._reach_control(path, other_key)) and other[0].label not in self._excluded_names:
                for step in _list_steps(*other)[:1] if not other[0].disabled else ():
                    self._run_operation(path, other_key, step)
                if self._operate_control(path, key, _MIN_CHILD_OPERATIONS):
                    return
        operation = next(item for item in reversed(self.record.operated) if item[-1].key == key)
        message = f'{self._surface.name}: a click on the {key[0]} "{controls[key].label}" has no effect'
        self._page.warnings[identity] = self._page.create_warning(message, self.list_steps(operation), _NO_EFFECT_FIX)

    def _run_operation(self, path: Path, key: ControlKey, step: Action) -> bool:
        self.record.operated.append((*path, Operation(key, step)))
        is_success = self._page.run_steps([step], self.list_steps(path))
        if self._page.explorer.state.web_ui and self._page.ui.page_state == "foreign":
            self._page.run_steps(["refresh"])
            return False
        return is_success

    def _find_control(self, key: ControlKey) -> tuple[PageControl, Element] | None:
        control = self._list_controls().get(key)
        if control and control.disabled:
            return control, Element(css=control.selector)
        element = control and self._page.ui.name_control(control)
        return (control, element) if control and element else None

    def _reach_control(
        self, path: Path, key: ControlKey, *, may_reload: bool = True
    ) -> tuple[PageControl, Element] | None:
        """An earlier operation may have closed, covered or replaced the control."""
        if target := self._find_control(key):
            return target
        if self._lost_state == (path, len(self.record.operated)):
            return None
        for steps in self._list_recoveries(key, may_reload=may_reload):
            if steps:
                self._page.run_steps(steps)
            # Continue from the last operation of `path` that is still on the page.
            starts = (index for index in reversed(range(len(path))) if self._find_control(path[index].key))
            if not (target := self._find_control(key)):
                for index in range(next(starts, len(path)), len(path)):
                    if (parent := self._find_control(path[index].key)) and not parent[0].disabled:
                        self._page.run_steps(
                            [_retarget_step(path[index].step, parent[1])], self.list_steps(path[:index])
                        )
            if target := target or self._find_control(key):
                return target
        self._lost_state = path, len(self.record.operated)
        return None

    def _list_recoveries(self, key: ControlKey, *, may_reload: bool) -> Iterator[Sequence[Step]]:
        """Yield the steps that may bring the page back to the surface, the cheapest first."""
        yield ()
        yield [ESCAPE, self._open_step]
        # A control that is gone was probably deleted. One that is covered, or whose surface crashed, needs a new page.
        needs_reload = key in self._list_controls() or not self._page.ui.locate_surface(self._surface)
        if needs_reload and may_reload and self._reload_count < _MAX_RELOADS:
            self._reload_count += 1
            self.before_reload()
            yield ["refresh", self._open_step]


def _identify_control(control: PageControl, controls: dict[ControlKey, PageControl]) -> str:
    """A class that no other control has identifies it in every surface and language, whatever its text is."""
    is_unique = "." in control.selector and sum(other.selector == control.selector for other in controls.values()) == 1
    return f"{control.parent_selector} > {control.selector}" if is_unique else control.label


def _order_controls(controls: dict[ControlKey, PageControl]) -> list[ControlKey]:
    """Fields come before the buttons that use them, and what deletes or closes comes last."""
    counts: Counter[tuple[str, str, str]] = Counter()
    keys = []
    for key, control in controls.items():
        counts[group := (control.role, control.selector, control.parent_selector)] += 1
        is_repeated_row = key[3] > 1 and not control.is_field
        max_count = _MAX_OPTIONS if control.role in ("option", "menuitemradio") else _MAX_SIMILAR_CONTROLS
        if control.role == "tab" or (counts[group] <= max_count and not is_repeated_row):
            keys.append(key)

    def get_rank(key: ControlKey) -> int:
        control = controls[key]
        if control.kind != "action":
            return 0
        if is_dismissing_name(control.label):
            return 4
        if control.role == "tab":
            return 3
        return 2 if is_destructive_name(control.label) else 1

    keys.sort(key=get_rank)
    # A form is also submitted while it is empty.
    has_empty_field = any(control.kind == "text" and not control.value for control in controls.values())
    submit_keys = [key for key in keys if controls[key].kind == "action" and not get_effect_rank(controls[key].label)]
    return [*submit_keys[:has_empty_field], *keys]


def _list_steps(control: PageControl, element: Element) -> list[Action]:
    """A choice is changed and then restored, so that it hides no other feature."""
    match control.kind:
        case "text":
            return [Action(fill=element, value=suggest_field_value(control))]
        case "select":
            others = [option for option in control.options if option != control.value][:_MAX_OPTIONS]
            original = [control.value] * bool(others and control.value in control.options)
            return [Action(select=element, value=option) for option in (*others, *original)]
        case "switch":
            return [Action(click=element)] * (2 if control.checked else 1)
    return [Action(click=element)]


def _retarget_step(step: Action, element: Element) -> Action:
    return replace(step, **{step.verb: element})
