"""Find the parts of the host's page that a user cannot get back, by any of the usual means."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from dsh_conformance.browser.appearance import find_unusable_parts
from dsh_conformance.browser.observations import Surface
from dsh_conformance.browser.tab import WIDTH
from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.engine.case import SimulatedFailure
from dsh_conformance.explore.control_search import ESCAPE, ControlSearch
from dsh_conformance.explore.names import is_dismissing_name, may_end_host_name
from dsh_conformance.explore.page_explorer import PageExplorer

NO_UNUSABLE_PARTS = Action(expect="unusable-parts", absent=True)
_MAX_CLICKS = 6
_MAX_REPEATED_OPERATIONS = 10


def check_layout(page: PageExplorer, surfaces: Sequence[Surface], search: ControlSearch | None = None) -> None:
    """Record a failure for a part that stays unusable. `search` has just operated the controls of one of `surfaces`."""
    has_failed = any(isinstance(item, SimulatedFailure) for item in page.findings["layout"])
    if has_failed or not (parts := find_unusable_parts(page.ui)):
        return
    names, has_controls = set(parts), any(page.ui.list_controls(surface) for surface in surfaces)
    path = search.list_steps(search.record.operated[-1]) if search else []
    # It is recorded now, because the attempts below change the page.
    failures = page.check_expectation(NO_UNUSABLE_PARTS, path)
    findings = [item.finding if isinstance(item, SimulatedFailure) else item for item in failures]
    # A plugin may cover a part until the user closes its dialog, or have a button of its own that shows the part.
    for try_recovery in _list_recoveries(page, surfaces, search):
        if try_recovery() and not (names := names & find_unusable_parts(page.ui).keys()):
            for finding in findings:
                page.explorer.forget_cause(finding)
            return
    # A phone layout may replace the sidebar with navigation of its own, and a dialog may need other input to close.
    first_name, first_part = next(iter(parts.items()))
    is_replaced = first_name == "sidebar" and page.ui.display.width < WIDTH and has_controls
    is_certain = first_name in names and not (is_replaced or first_part.is_under_dialog)
    page.findings["layout"] += failures if is_certain else [replace(finding, level="warn") for finding in findings]
    page.run_steps(["refresh"])


def _list_recoveries(
    page: PageExplorer, surfaces: Sequence[Surface], search: ControlSearch | None
) -> Iterator[Callable[[], bool]]:
    yield partial(page.run_steps, [ESCAPE])
    excluded_names = page.explorer.context.contract.explore.exclude.controls
    clicked_names: set[str] = set()
    for _ in range(_MAX_CLICKS):
        if not (steps := _find_click(page, surfaces, clicked_names, excluded_names)):
            break
        yield partial(page.run_steps, steps)
    for path in search.record.operated[::-1][:_MAX_REPEATED_OPERATIONS] if search else ():
        assert search
        yield partial(search.repeat_operation, path)


def _find_click(
    page: PageExplorer, surfaces: Sequence[Surface], clicked_names: set[str], excluded_names: Sequence[str]
) -> list[Step]:
    """Return a click on one more control of the plugin that the pointer reaches, first on one that closes something."""
    for only_dismissing in (True, False):
        for surface in (None, *surfaces):
            for control in page.ui.list_controls(surface).values():
                label = control.label
                is_allowed = label not in (*clicked_names, *excluded_names) and not may_end_host_name(label)
                is_candidate = (
                    control.kind == "action" and not control.disabled and is_dismissing_name(label) >= only_dismissing
                )
                if is_allowed and is_candidate and (element := page.ui.name_control(control)):
                    clicked_names.add(label)
                    return [Action(click=element)]
    return []
