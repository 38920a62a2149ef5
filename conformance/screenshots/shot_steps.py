"""Run the steps of a shot. They name elements and text in English, whatever the language of the page."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from dsh_conformance.browser.web_ui import WebUi
from dsh_conformance.contract.node import YamlLocation
from dsh_conformance.contract.serialization import render_step
from dsh_conformance.contract.steps import PAGE_VERBS, Action
from dsh_conformance.contract.ui import Shot
from dsh_conformance.fixtures.browser import DemoSession
from dsh_conformance.steps.errors import ExpectationError
from dsh_conformance.steps.executor import StepExecutor


@dataclass
class EnglishRun:
    """What the steps produced in English, which replaces their English text in other languages."""

    element_paths: list[str] = field(default_factory=list)
    wait_seconds_by_index: dict[int, float] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)


def needs_english_run(shot: Shot) -> bool:
    return any(
        step.verb in ("click", "hover", "fill", "select") or step.expect in ("page", "control") for step in shot.steps
    )


def run_shot_steps(
    demo: DemoSession, ui: WebUi, shot: Shot, english_run: EnglishRun, on_state: Callable[[], object]
) -> None:
    """Raise ExpectationError if a step fails. An English page fills `english_run`, and any other reads it.

    `on_state` is called before each step, and after the last.
    """
    executor = StepExecutor(demo.session, web_ui=ui)
    state = executor.state
    state.default_usage, ui.input.replay_paths = None, english_run.element_paths
    for indexes in _group_steps(shot.steps):
        on_state()
        step, start_time = shot.steps[indexes[0]], time.monotonic()
        if step.expect == "page" and ui.display.language != "en":
            time.sleep(english_run.wait_seconds_by_index[indexes[0]])
            state.captured = english_run.variables | state.captured
            ui.wait_until_idle()
        elif step.verb in ("expect", "open", "hover", "switch"):
            _run_step_group(executor, shot, indexes)
            english_run.wait_seconds_by_index[indexes[0]] = time.monotonic() - start_time
            ui.wait_until_idle()
        else:
            with ui.refresh_after_action(changes_host=step.verb not in PAGE_VERBS):
                _run_step_group(executor, shot, indexes)
    english_run.variables, english_run.element_paths = state.captured, ui.input.recorded_paths
    if next((step.verb for step in reversed(shot.steps) if not step.expect), None) != "hover":
        ui.input.reset_pointer()
        ui.wait_until_idle()
    on_state()


def _group_steps(steps: list[Action]) -> list[list[int]]:
    """Return the indexes of `steps`, with each `expect: error` joined to the step whose failure it expects."""
    groups: list[list[int]] = []
    for index, step in enumerate(steps):
        if step.expect == "error" and groups and steps[groups[-1][0]].expect != "page":
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


def _run_step_group(executor: StepExecutor, shot: Shot, indexes: list[int]) -> None:
    """Run the steps of `shot` at `indexes`. A command that returns an unexpected error fails too."""
    steps = [shot.steps[index] for index in indexes]
    location = YamlLocation(children=dict(enumerate(shot.location.get_child("steps", index) for index in indexes)))
    result = executor.run(steps, location)
    if result.failure:
        raise ExpectationError(f"{result.failure.message} ({result.failure.location})")
    if steps[-1].command and result.response and result.response.is_error:
        raise ExpectationError(f"`{render_step(steps[-1])}` failed: {result.response.text}")
