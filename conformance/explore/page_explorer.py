"""Run generated steps in the web UI, and sort their failures by what they are about."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import Literal

import msgspec

from dsh_conformance.browser.appearance import list_unreadable_text
from dsh_conformance.browser.tab import DisplayOptions, PageError
from dsh_conformance.browser.web_ui import PAGE_ERROR, WebUi
from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action, Display, Step
from dsh_conformance.engine.case import SimulatedFailure
from dsh_conformance.explore.explorer import MAX_FAILURE_COUNT, Explorer
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_reports.model import Finding, Level

Topic = Literal["controls", "situations", "readability", "layout"]
NO_UNREADABLE_TEXT = Action(expect="unreadable-text", absent=True)
_MAX_UNREADABLE_TEXTS = 3


class PageExplorer:
    def __init__(self, explorer: Explorer, known_errors: Collection[str]) -> None:
        """Another case reports the messages `known_errors`."""
        self.explorer = explorer
        self.findings: defaultdict[Topic, list[Finding | SimulatedFailure]] = defaultdict(list)
        self.warnings: dict[str, Finding] = {}
        """By their cause."""
        self.last_path: Sequence[Step] = ()
        """From a new page to the end of the last steps."""
        self._known_errors = known_errors
        self._unreadable_colors: set[str] = set()

    @property
    def ui(self) -> WebUi:
        return self.explorer.state.page

    @property
    def is_exhausted(self) -> bool:
        return self.explorer.is_exhausted or len(self.findings["controls"]) >= MAX_FAILURE_COUNT

    def run_steps(self, steps: Sequence[Step], path: Sequence[Step] = (), topic: Topic = "controls") -> bool:
        """Return whether `steps` ran without a failure. `path` leads from a new page to where they start."""
        self.last_path, aborted_count = [*path, *steps], self._count_aborted_requests()
        prerequisites = [*self.list_display_steps(), *path]
        observation = self.explorer.run(
            steps, level=partial(self._get_level, topic, aborted_count), prerequisites=prerequisites
        )
        self.findings[topic] += self.explorer.report_failures()
        return observation.is_complete and not observation.failures

    def check_expectation(self, step: Action, path: Sequence[Step]) -> list[Finding | SimulatedFailure]:
        """Return a failure if `step` does not hold."""
        self.explorer.run([step], is_expectation_defect=True, prerequisites=[*self.list_display_steps(), *path])
        return list(self.explorer.report_failures())

    def set_display(self, display: Display) -> None:
        self.run_steps([Action(display=display)])

    def check_readability(self, path: Sequence[Step]) -> None:
        """Check the current surface in both themes. The theme is switched once, and stays so."""
        for is_first_theme in (True, False):
            if len(self._unreadable_colors) >= _MAX_UNREADABLE_TEXTS or not self.explorer.state.web_ui:
                return
            if not is_first_theme:
                other_theme = Display(theme="dark" if self.ui.display.theme == "light" else "light")
                self.run_steps([Action(display=other_theme)], path)
            try:
                texts = list_unreadable_text(self.ui)
            except PageError:
                return  # The next step reports a page that has frozen.
            if texts and (colors := texts[0].rpartition('" is ')[2]) not in self._unreadable_colors:
                self._unreadable_colors.add(colors)
                self.findings["readability"] += self.check_expectation(NO_UNREADABLE_TEXT, path)

    def create_warning(self, message: str, steps: Sequence[Step], fix: str) -> Finding:
        action = render_steps([*self.explorer.setup, *steps])
        return Finding(self.ui.normalize_paths(message), action, "", "warn", fix)

    def list_display_steps(self) -> list[Step]:
        current, default = map(msgspec.structs.asdict, (self.explorer.state.display, DisplayOptions()))
        changes = {name: value for name, value in current.items() if value != default[name]}
        return [Action(display=Display(**changes))] if changes else []

    def _count_aborted_requests(self) -> int:
        return ui.tab.aborted_request_count if (ui := self.explorer.state.web_ui) else 0

    def _get_level(self, topic: Topic, aborted_count: int, finding: Finding) -> Level | None:
        # Other cases report what a tool or a command itself does wrong.
        if topic == "situations" and finding.code != PAGE_ERROR:
            return None
        has_excluded_request = self._count_aborted_requests() > aborted_count
        if has_excluded_request or any(error in finding.message for error in self._known_errors):
            return None
        is_offline = any(notice.kind == "connection" for notice in self.explorer.list_notices())
        return "warn" if is_offline and not is_runtime_error(finding.message) else "fail"
