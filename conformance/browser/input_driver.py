"""Find the element that a step names, and send mouse and keyboard input to it."""

from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any, cast

import msgspec
from msgspec.structs import replace
lazy from playwright.sync_api import Error, Locator

from dsh_conformance.browser.controls import MARKED_CONTROL, PageControl
from dsh_conformance.browser.tab import PageError, Tab
from dsh_conformance.contract.serialization import format_flow_yaml, render_step
from dsh_conformance.contract.steps import Action, Element
from dsh_conformance.system.waiting import wait_until

_TIMEOUT_MS = 8000
_MAX_NAME_LENGTH = 60
_MAX_SUGGESTIONS = 5
_IS_MARKED_SCRIPT = f"(elements) => elements.map((element) => Boolean(element.closest('{MARKED_CONTROL}')))"
_CONTROL_ROLES = ("button", "tab", "link", "menuitem", "option", "checkbox", "switch", "radio", "textbox", "combobox")
_GET_PATH_SCRIPT = """(element) => {
  const path = []
  for (let node = element; node.parentElement; node = node.parentElement) {
    const siblings = [...node.parentElement.children]
    // Popups are added and removed at the end of the body, so count from there.
    path.unshift(`:nth-last-child(${siblings.length - siblings.indexOf(node)})`)
  }
  return ['html', ...path].join(' > ')
}"""


class InputDriver:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._has_pointer_moved = False
        self.on_target: Callable[[Locator], object] = lambda _: None
        """Called with the element of each step, before the input is sent."""
        self.recorded_paths: list[str] = []
        """The DOM path of each element that a step named, and the index of each selected option."""
        self.replay_paths: list[str] = []
        """The `recorded_paths` of the same steps in English. They locate the elements in another language."""

    def perform(self, action: Action, scopes: list[str]) -> None:
        """Run a step. An element inside one of `scopes` is preferred to one elsewhere."""
        try:
            if action.press is not None:
                focused = self._tab.page.locator("*:focus").or_(self._tab.page.locator("body")).last
                return focused.press(action.press, timeout=_TIMEOUT_MS)
            target = getattr(action, action.verb)
            self._tab.dialog_answer = "".join(action.answers[:1]) if action.approve or action.answers else None
            element = self._find_element(target, [*scopes, "body"], controls_only=action.verb in ("fill", "select"))
            self._has_pointer_moved = True
            self.on_target(element)
            if action.verb == "fill":
                element.fill(action.value or "", timeout=_TIMEOUT_MS)
            elif action.verb == "hover":
                element.hover(timeout=_TIMEOUT_MS)
            elif action.verb == "select":
                self._select_option(element, action.value or "")
            else:
                element.click(timeout=_TIMEOUT_MS)
        except Error as error:
            self._tab.call("getRequestCount", int)  # A frozen page is the root cause.
            lines = [line.strip(" -") for line in error.message.splitlines()]
            reason = next((line for line in lines if "intercepts" in line or "element is not" in line), lines[0])
            raise PageError(f"`{render_step(action)}` failed: {reason}") from None
        return None

    def read_control(self, target: str | Element, scopes: list[str]) -> PageControl:
        element = self._find_element(target, [*scopes, "body"])
        with self._tab.translate_errors():
            return msgspec.convert(element.evaluate("e => window.__conformance.describeControl(e)"), PageControl)

    def name_control(self, control: PageControl, scopes: list[str]) -> Element | None:
        """Return how a step names `control`, which is in the page's last list. None if it cannot be reached."""
        if not self._tab.call("markControl", bool, control.index):
            return None
        has_name = 0 < len(control.name) <= _MAX_NAME_LENGTH
        named = [Element(role=control.role or None, name=control.name)] if has_name else []
        with self._tab.translate_errors():
            for element in (*named, Element(css=control.selector), Element(css="label")):
                # The elements of the first scope that has any are the only ones that a step can name.
                for locator in self._list_candidates(element, [*scopes, "body"]):
                    if matches := locator.evaluate_all(_IS_MARKED_SCRIPT):
                        if True in matches:
                            return replace(element, nth=matches.index(True) + 1)
                        break
        return None

    def hover(self, selector: str) -> bool:
        self._has_pointer_moved = True
        with suppress(Error):
            self._tab.page.locator(selector).first.hover(force=True, timeout=_TIMEOUT_MS)
            return True
        return False

    def reset_pointer(self) -> None:
        """Move the pointer to the origin, so that nothing is hovered."""
        if self._has_pointer_moved:
            self._has_pointer_moved = False
            with self._tab.translate_errors():
                self._tab.page.locator("html").hover(position={"x": 0, "y": 0}, force=True)

    def _select_option(self, control: Locator, choice: str) -> None:
        if control.evaluate("element => element.localName") != "select":
            control.click(timeout=_TIMEOUT_MS)  # the host's own menus
            self._find_element(choice, ["[role=menu]", "[role=listbox]"]).click(timeout=_TIMEOUT_MS)
        elif self.replay_paths:
            self.recorded_paths.append(self.replay_paths.pop(0))
            control.select_option(index=int(self.recorded_paths[-1]), timeout=_TIMEOUT_MS)
        else:
            control.select_option(choice, timeout=_TIMEOUT_MS)
            self.recorded_paths.append(str(control.evaluate("element => element.selectedIndex")))

    def _find_element(self, target: str | Element, scopes: list[str], *, controls_only: bool = False) -> Locator:
        visible = self._list_candidates(target, scopes, controls_only=controls_only)
        visible = [locator.nth(0 if isinstance(target, str) else target.nth - 1) for locator in visible]
        if self.replay_paths:
            visible.insert(0, self._tab.page.locator(self.replay_paths.pop(0)).filter(visible=True).first)
        matches: list[Locator] = []

        def find_match() -> bool:
            matches.extend(islice((locator for locator in visible if locator.count()), 1))
            return bool(matches)

        if wait_until(find_match, _TIMEOUT_MS / 1000, lambda _: self._tab.call("waitUntilIdle", object)):
            self.recorded_paths.append(matches[0].evaluate(_GET_PATH_SCRIPT))
            return matches[0]
        description = f'"{target}"' if isinstance(target, str) else render_step(Action(click=target)).partition(" ")[2]
        names = {control.name for control in self._tab.call("listPageControls", list[PageControl]) if control.name}
        text = target if isinstance(target, str) else target.name
        nearest = get_close_matches(text, names, _MAX_SUGGESTIONS, cutoff=0) if text else []
        hint = f". The nearest names are {', '.join(map(format_flow_yaml, nearest))}" if nearest else ""
        raise PageError(f"nothing visible on the page matches {description}{hint}")

    def _list_candidates(
        self, target: str | Element, scopes: list[str], *, controls_only: bool = False
    ) -> list[Locator]:
        """Prefer an exact name to a substring, then an earlier scope to a later one, then a control to text."""
        containers = [self._tab.page.locator(scope) for scope in scopes]
        locators = [*_build_locators(container, target, exact) for exact in (True, False) for container in containers]
        return [locator.filter(visible=True) for is_text, locator in locators if not (is_text and controls_only)]


def _build_locators(container: Locator, target: str | Element, exact: bool) -> list[tuple[bool, Locator]]:
    """Return (is_text, locator) for each way in which `target` can match in `container`."""
    if isinstance(target, str):
        labelled = container.get_by_label(target, exact=exact)
        fields = labelled.and_(container.locator("input, textarea, select"))
        controls = container.get_by_placeholder(target, exact=exact).or_(fields)
        for role in _CONTROL_ROLES:
            controls = controls.or_(container.get_by_role(cast(Any, role), name=target, exact=exact))
        return [(False, controls), (True, labelled.or_(container.get_by_text(target, exact=exact)))]
    if target.role:
        locators = [(False, container.get_by_role(cast(Any, target.role), name=target.name, exact=exact))]
    else:
        locators = _build_locators(container, target.name, exact) if target.name else [(False, container.locator("*"))]
    return [(is_text, locator.and_(container.page.locator(target.css or "*"))) for is_text, locator in locators]
