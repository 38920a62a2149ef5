"""Run a sequence of setting actions in a session."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from dsh_conformance.contract.serialization import render_step, render_steps
from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.contract.values import Value
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.session import Session
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.action_factory import PROMPT
from dsh_conformance.settings.compiler import Compiler
from dsh_conformance.settings.reference import Reference
from dsh_conformance.steps.executor import StepExecutor
from dsh_conformance.steps.markers import find_markers, list_expected_markers
from dsh_conformance.system.errors import InfrastructureError
from dsh_reports.model import Finding


@dataclass(frozen=True)
class Mismatch:
    sequence: a.ActionSequence
    """Up to the action that failed."""
    finding: Finding
    """Its `action` is the steps that ran, as the YAML list of a scenario."""


def find_value_mismatch(
    session: Session, name: str, setting: Setting, value: Value, conversation_name: str = "main"
) -> Finding | None:
    """Take a turn in `conversation_name`. Return a finding unless the model receives `value`."""
    with _create_executor(session, name, setting, conversation_name) as executor:
        return executor.run([Action(say=PROMPT), Action(expect="setting", of=name, equals=value)]).failure


def run_sequence(
    session: Session, name: str, setting: Setting, sequence: a.ActionSequence, *, checks_every_action: bool = False
) -> Mismatch | None:
    """Run `sequence` in `session`, which must be new or reset.

    With `checks_every_action`, an assertion follows each action, in each open conversation that may have a wrong value.
    """
    compiler = Compiler(name, setting, session.plugin.initial_config)
    actions: list[a.Action] = []
    steps: list[Step] = []

    def list_actions() -> Iterator[a.Action]:
        for action in sequence:
            yield action
            if checks_every_action and not isinstance(action, a.AssertValue | a.AssertStatus | a.Switch):
                yield from _list_assertions(session, compiler.reference)

    with _create_executor(session, name, setting) as executor:
        for action in list_actions():
            new_steps = compiler.compile_action(action)
            result = executor.run(new_steps)
            cause = next((step for step in reversed(steps) if not _is_expectation(step)), None)
            actions.append(action)
            steps += new_steps[: result.step_count]
            if not (failure := result.failure):
                continue
            if result.is_host_limit:
                raise InfrastructureError(failure.message)
            if isinstance(action, a.AssertStatus) and result.step_count < len(new_steps):
                actions[-1] = replace(action, checks_request=False)
            failure = replace(failure, message=f"after `{render_step(cause)}`: {failure.message}") if cause else failure
            return Mismatch(tuple(actions), _describe_failure(failure, setting, actions, steps))
    return None


def _create_executor(session: Session, name: str, setting: Setting, conversation_name: str = "main") -> StepExecutor:
    return StepExecutor(session, conversation_name=conversation_name, settings={name: setting}, drives_terminal=False)


def _list_assertions(session: Session, reference: Reference) -> Iterator[a.Action]:
    """Assembling a prompt costs far less than a turn, so it selects the conversations in which to take one."""
    setting, current, names = reference.setting, reference.current, session.list_open_names()
    suspects = [current] if current in names else []
    if names and (markers := setting.observe.prompt) and len(setting.observe.markers_by_location) == 1:
        try:
            prompts = session.host.bridge.assemble_prompts([session.conversation_ids[name] for name in names])
        except HostFault:
            suspects = names  # A turn fails too, and is a step that can be printed.
        else:
            actual = {name: find_markers(setting, markers, text) for name, text in zip(names, prompts, strict=True)}
            expected = {name: list_expected_markers(setting, markers, reference.get_value(name)) for name in names}
            suspects = [name for name in names if actual[name] != expected[name]]
    for name in suspects:
        if reference.get_value(name) is not None:
            yield from (a.AssertValue(),) if name == current else (a.Switch(name), a.AssertValue(), a.Switch(current))


def _is_expectation(step: Step) -> bool:
    return isinstance(step, Action) and bool(step.expect)


def _describe_failure(failure: Finding, setting: Setting, actions: list[a.Action], steps: list[Step]) -> Finding:
    """Add the source of the expected value, and the steps that reproduce `failure`."""
    message, winner = failure.message, Reference(setting, actions[:-1]).get_winner()
    if winner and isinstance(actions[-1], a.AssertValue | a.AssertStatus):
        message += f"\nThe expected value comes from the {setting.sources[winner[0]].label}."
    if not any(map(_is_expectation, steps)):
        steps = [*steps, Action(expect="logs", absent=True, within=0)]  # A scenario needs an expectation.
    return replace(
        failure,
        message=message,
        action=render_steps(steps),
        location=failure.location or f"{Path(setting.location.file).name}:{setting.location.line}",
    )
