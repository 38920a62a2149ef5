"""The client half while it is used: its controls, its special views, and how the page looks."""

from dsh_conformance.cases.ui.client import ui_case
from dsh_conformance.engine.case import Control, Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.ui import Ui, UiSession, require_control_ui
from dsh_conformance.fixtures.ui_exploration import UiExploration
from dsh_conformance.system.errors import InfrastructureError, Skip

# Each case declares the kind of session in which the evaluator confirms its failures. None of them starts its host.


@ui_case(
    "ui/controls",
    "No button, link, field, menu, switch or tab may crash, freeze the page, or make a route handler throw.",
    why="Most of a client's code runs only after a click.",
    fix="Handle this input, and catch the errors of each request that it sends.",
)
def check_controls(exploration: UiExploration, _session: UiSession) -> Findings:
    findings = [*exploration.take_findings("controls"), *exploration.warnings]
    if not (findings or exploration.operation_count):
        raise Skip("no surface has a control")
    yield from findings
    return f"{exploration.operation_count} operations"


def _skip_without_situations(record: Ui) -> str | None:
    needs_situation = any(item.surface.needs_situation for item in record.surfaces)
    return None if needs_situation else "the client has no view of a tool call, a command, an approval or an image"


@ui_case(
    "ui/situations",
    "The view of a tool call, a command, an approval or an image must render.",
    why="It is rendered only when that happens, and a view that throws hides it from the user.",
    fix="Handle every state: a call may still be running, have no arguments, or end in an error.",
    skip_if=_skip_without_situations,
)
def check_situations(exploration: UiExploration, _session: UiSession) -> Findings:
    if not exploration.situation_names:
        raise Skip("none of these situations could be produced")
    yield from exploration.take_findings("situations")
    return ", ".join(exploration.situation_names)


@ui_case(
    "ui/readability",
    "Text must be readable in the light theme and in the dark one.",
    why="The host's colors swap with the theme, so a fixed color beside one of them disappears in the other theme.",
    fix="Take both the text color and the background from the host's `--dsw-alias-*` variables, or fix both.",
)
def check_readability(exploration: UiExploration, _session: UiSession) -> Findings:
    yield from exploration.take_findings("readability")


@ui_case(
    "ui/layout",
    "The host's conversation, composer, sidebar and settings must stay usable, on a desktop and on a phone.",
    why="A style or an overlay of one plugin can lock the user out of the whole app.",
    fix="Limit your styles to your own elements, and remove each overlay when its dialog closes.",
    control=Control.PLUGIN_FREE_RECORD,
)
def check_layout(context: JobContext, exploration: UiExploration, _session: UiSession) -> Findings:
    findings = exploration.take_findings("layout")
    if findings and (parts := require_control_ui(context).unusable_parts):
        raise InfrastructureError(f"even without the plugin, {parts[0]}")
    yield from findings
