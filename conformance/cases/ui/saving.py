"""A value that was saved in a settings form must hold."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import shorten

from msgspec.structs import replace

from dsh_conformance.browser.controls import ControlKey
from dsh_conformance.browser.tab import PageError
from dsh_conformance.cases.ui.client import ui_case
from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action, Element, Step, Word
from dsh_conformance.engine.artifacts import attach_evidence
from dsh_conformance.engine.case import Control, Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.budget import Deadline
from dsh_conformance.explore.control_search import FormLocation
from dsh_conformance.explore.exclusions import block_excluded_routes
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.forms import FieldChange, FormEditor
from dsh_conformance.fixtures.ui import UiSession
from dsh_conformance.fixtures.ui_exploration import UiExploration
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_conformance.steps.executor import StepExecutor
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding

_SETUP = (Action(say=PROMPT),)
"""Not `demo`, because a save that is debounced by the clock would never happen while the clock stands still."""
_MAX_FORMS = 8
_MAX_SEPARATE_SAVES = 4
_MAX_CONFIRMATIONS = 2
_MAX_LABEL_LENGTH = 30
_SAVE_DELAY_SECONDS = 3
"""How long a plugin may defer a write."""
_EVENTS: dict[Word, tuple[str, str]] = {
    "refresh": ("a reload of the page", "Send this field with the save, and read it back when the form loads."),
    "restart": (
        "a restart of the host",
        "Save it through the host's settings service, or in a file under `ctx.get('dshHomePath')`. "
        "localStorage belongs to one port, and the host's port changes.",
    ),
    "update": ("an update of the plugin", "Store it under `ctx.get('dshHomePath')`. An update replaces the package."),
}


@ui_case(
    "ui/saving",
    "A setting that was saved in a form must hold after a reload, a restart and an update of the plugin.",
    why="The page says that it has saved the setting, and the user finds the default again the next day.",
    fix=_EVENTS["restart"][1],
    control=Control.NORMAL_USE,
)
def check_saving(context: JobContext, exploration: UiExploration, session: UiSession) -> Findings:
    locations = sorted(exploration.forms, key=lambda location: not location.surface.is_settings)[:_MAX_FORMS]
    if not locations:
        raise Skip("no surface has a settings form")
    with Explorer(context, session, session.spec, setup=_SETUP, is_logged=False) as explorer:
        try:
            changes = [*_save_forms(context, explorer, locations)]
            reverted, held = _read_after(explorer, "refresh", changes)
            losses: list[tuple[FieldChange, list[Word]]] = [(item, ["refresh"]) for item in reverted if item.must_hold]
            # An update includes a restart. The confirmation of a loss tells them apart.
            events: list[Word] = ["restart"] if context.package.target.kind == "link" else ["restart", "update"]
            lasting = [change for change in held if not change.is_transient]
            losses += [(change, events) for change in _read_after(explorer, events[-1], lasting)[0]]
        except PageError as error:
            raise Skip(f"the page failed, which ui/controls tests: {error}") from None
    if not (held or losses):
        raise Skip("no form was seen to save a field")
    for change, events in losses[:_MAX_CONFIRMATIONS]:
        session.reset()
        if finding := _confirm_loss(context, change, events, session):
            yield finding
            break
        context.record_not_exercised(f'saving "{change.before.label}": it was lost only together with other fields')
    return ", ".join(
        dict.fromkeys(shorten(change.before.label, _MAX_LABEL_LENGTH, placeholder="...") for change in held)
    )


def _save_forms(context: JobContext, explorer: Explorer, locations: Sequence[FormLocation]) -> Iterator[FieldChange]:
    """Change all fields of a form at once. If it rejects that, save its choices, and then single texts."""
    deadline = Deadline()
    tried_keys: set[tuple[str, ControlKey]] = set()
    for location in locations:
        if deadline.has_passed:
            context.record_not_exercised(f"saving {location.surface.name}: the time limit of exploration had passed")
            continue
        editor = FormEditor(explorer, location)
        controls = editor.open_form()
        keys = [key for key in editor.list_fields(controls) if (location.surface.name, key) not in tried_keys]
        tried_keys |= {(location.surface.name, key) for key in keys}
        changes = editor.change_fields(keys)
        yield from editor.save_changes(changes)
        if not editor.was_rejected:
            continue
        # Every choice is valid. The texts get their old values again, and are then changed one at a time.
        text_changes = [change for change in changes if change.before.kind == "text"]
        editor.restore_texts(text_changes)
        yield from editor.save_changes([change for change in changes if change not in text_changes])
        for change in text_changes[:_MAX_SEPARATE_SAVES]:
            yield from editor.save_changes(editor.change_fields([change.key]))
            editor.restore_texts([change] * editor.was_rejected)


def _read_after(
    explorer: Explorer, event: Word, changes: Sequence[FieldChange]
) -> tuple[list[FieldChange], list[FieldChange]]:
    """Return the changes whose field has its old value again after `event`, and those that still have the new one."""
    reverted, held = [], []
    if changes and explorer.run([event], level=lambda _: None).is_complete:
        for location, form_changes in groupby(changes, lambda change: change.location):
            controls = FormEditor(explorer, location).open_form()
            states = [(change, controls[change.key].state) for change in form_changes if change.key in controls]
            reverted += [change for change, state in states if state == change.before.state]
            held += [change for change, state in states if state == change.new_state]
    return reverted, held


def _confirm_loss(context: JobContext, change: FieldChange, events: Sequence[Word], session: Session) -> Finding | None:
    """Save only this field in a new home, and find the first of `events` that loses it."""
    opening, field = change.location.steps, "value" if isinstance(change.new_state, str) else "checked"
    with session.guard_exploration(), StepExecutor(session, records_trace=True) as executor:
        state, steps = executor.state, [*opening, *change.steps]
        block_excluded_routes(context, state)

        def name_field() -> Element | None:
            control = state.page.list_controls(change.location.surface).get(change.key)
            return state.page.name_control(control) if control else None

        if executor.run([*_SETUP, *steps]).failure or not (element := name_field()):
            return None
        expectation = Action(expect="control", of=element, field=field, equals=change.new_state)
        if executor.run([replace(expectation, throughout=_SAVE_DELAY_SECONDS)]).failure:
            return None
        for event in dict.fromkeys(["refresh", *events]):
            if executor.run([event, *opening]).failure or not (element := name_field()):
                return None
            expectation = replace(expectation, of=element, within=_SAVE_DELAY_SECONDS)
            if executor.run([expectation]).failure:
                if event in events and state.page.read_control(element).state == change.before.state:
                    finding = _describe_loss(change, event, [*steps, event, *opening, expectation])
                    return attach_evidence(context, finding, state.web_ui)
                break
    return None


def _describe_loss(change: FieldChange, event: Word, steps: Sequence[Step]) -> Finding:
    description, fix = _EVENTS[event]
    old_value, new_value = (json.dumps(value, ensure_ascii=False) for value in (change.before.state, change.new_state))
    message = (
        f'{change.location.surface.name}: "{change.before.label}" was saved as {new_value}. '
        f"After {description}, it is {old_value} again"
    )
    return Finding(message, render_steps([*_SETUP, *steps]), fix=fix)
