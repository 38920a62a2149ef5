"""What the precedence, persistence and deactivation cases share.

Such a case is a function that yields sequences of actions. It fails if, in one of them, the plugin has a value
other than the one that the reference model derives from the contract.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from dsh_conformance.contract import Contract
from dsh_conformance.contract.setting import Setting
from dsh_conformance.engine.case import Case, Control, Findings, SimulatedFailure, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.settings.actions import ActionSequence, SaveOtherField
from dsh_conformance.settings.generation import SequenceGenerator
from dsh_conformance.settings.planner import Plan, Planner
from dsh_conformance.settings.runner import Mismatch, run_sequence
from dsh_conformance.settings.shrinking import MAX_REPLAYS, contains_cause, shrink
from dsh_conformance.system.errors import Blocked, Skip
from dsh_reports.model import Finding

_MAX_SLOW_REPLAYS = 12
"""The budget for shrinking if each replay starts a host, or the failure does not recur with simulated restarts."""


@dataclass(frozen=True)
class _Cause:
    """A shrunk sequence that failed in an earlier case of the job."""

    case_id: str
    sequence: ActionSequence
    is_simulated: bool


def get_setting_spec(mounted: Mounted) -> HostSpec:
    return replace(mounted.spec, label="settings", simulates_restarts=True)


@dataclass(frozen=True)
class SettingCheck:
    case_id: str
    plan: Plan | None
    """With None, the state machine generates the sequences."""
    requires: str
    """What the contract must declare for the case to apply."""
    real_restarts: bool = False
    real_saves: bool = False

    def __call__(self, context: JobContext, session: Annotated[Session, get_setting_spec]) -> Findings:
        action_count, has_findings, blocked = 0, False, None
        for name, setting in context.contract.settings.items():
            try:
                for sequence in self._list_sequences(context, session, name):
                    action_count += len(sequence)
                    if mismatch := self._run(session, name, setting, sequence, is_first_run=True):
                        yield self._shrink(context, session, name, mismatch)
                        has_findings = True
                        break
            except Blocked as error:
                blocked = error
        if blocked and not has_findings:
            raise blocked
        if not action_count:
            raise Skip(f"the contract does not declare {self.requires}")
        return f"{action_count} steps" if action_count > 1 else None

    def _list_sequences(self, context: JobContext, session: Session, name: str) -> list[ActionSequence]:
        setting = context.contract.settings[name]
        unrelated_save = context.memo.get((SaveOtherField, name), lambda: _find_unrelated_save(session, setting))

        def start_generator() -> SequenceGenerator:
            key = (SequenceGenerator, name)
            return context.memo.get(key, lambda: SequenceGenerator(setting, unrelated_save, context.temp_scope))

        if self.plan:
            if any(isinstance(node, Case) and node.name == "sequences" for node in context.planned):
                start_generator()
            return Planner(setting, unrelated_save).list_sequences(self.plan)
        sequences = start_generator().sequences_by_group[self.case_id.partition("/")[0]]
        if sequences:
            self._require_new_cause(context, session, name)  # A search would only find a known cause again.
        return sequences

    def _run(
        self, session: Session, name: str, setting: Setting, sequence: ActionSequence, *, is_first_run: bool = False
    ) -> Mismatch | None:
        session.reset()
        session.simulates_restarts &= not (self.real_restarts and is_first_run)
        session.simulates_saves &= not self.real_saves
        return run_sequence(session, name, setting, sequence, checks_every_action=is_first_run and not self.plan)

    def _shrink(self, context: JobContext, session: Session, name: str, first: Mismatch) -> Finding | SimulatedFailure:
        """Return the shortest form of the failure `first`. Raise Blocked if an earlier case has found its cause."""
        setting, is_simulated = context.contract.settings[name], session.isolation is not Isolation.PROCESS
        mismatches = {first.sequence: first}

        def replay(sequence: ActionSequence) -> ActionSequence | None:
            if mismatch := self._run(session, name, setting, sequence):
                mismatches[mismatch.sequence] = mismatch
            return mismatch.sequence if mismatch else None

        self._require_new_cause(context, session, name, first.sequence)
        max_replays = MAX_REPLAYS if is_simulated and replay(first.sequence) else _MAX_SLOW_REPLAYS
        shortest = mismatches[shrink(setting, first.sequence, replay, max_replays)]
        self._require_new_cause(context, session, name, shortest.sequence)

        def record_cause(mismatch: Mismatch, *, is_simulated: bool) -> Finding:
            if mismatch.finding.level == "fail":
                cause = _Cause(self.case_id, mismatch.sequence, is_simulated)
                context.memo.get((_Cause, name), list[_Cause]).append(cause)
            return mismatch.finding

        def confirm(new_session: Session) -> Iterator[Finding]:
            for sequence in dict.fromkeys([shortest.sequence, first.sequence]):
                if mismatch := self._run(new_session, name, setting, sequence):
                    yield record_cause(mismatch, is_simulated=False)
                    return

        finding = record_cause(shortest, is_simulated=is_simulated)
        return SimulatedFailure(finding, confirm) if is_simulated else finding

    def _require_new_cause(
        self, context: JobContext, session: Session, name: str, sequence: ActionSequence = ()
    ) -> None:
        """Raise Blocked if `sequence` contains a cause that an earlier case found. An empty one matches every cause."""
        causes = context.memo.get((_Cause, name), list[_Cause])
        for cause in causes:
            # A simulated failure explains none in a new process.
            applies = not (cause.is_simulated and session.isolation is Isolation.PROCESS)
            if applies and cause.case_id != self.case_id and (not sequence or contains_cause(sequence, cause.sequence)):
                is_confirmed = partial(causes.__contains__, replace(cause, is_simulated=False))
                raise Blocked(cause.case_id, is_confirmed=is_confirmed)


def setting_case(
    id: str, statement: str, *, why: str, fix: str, requires: str, real_restarts: bool = False, real_saves: bool = False
) -> Callable[[Plan | None], Case]:
    """Declare the decorated function as a case. The other parameters are those of Case and SettingCheck."""
    # The other groups restart the host or unload the plugin. Precedence runs first, and so owns a shared cause.
    options = {"isolation": Isolation.PLUGIN, "disturbs_host": not id.startswith("precedence/")}
    declare = case(id, statement, why=why, fix=fix, control=Control.CONTRACT, skip_if=_declares_no_setting, **options)
    return lambda plan: declare(SettingCheck(id, plan, requires, real_restarts, real_saves))


def create_sequences_case(id: str, statement: str, *, requires: str) -> Case:
    """Return a case whose sequences the state machine generates."""
    why = "Some faults need three or more steps. A seeded state machine looks for them and shrinks what it finds."
    fix = "Type the steps shown. To keep them as a regression test, paste them under `scenarios`."
    return setting_case(id, statement, why=why, fix=fix, requires=requires)(None)


def get_plan(declared: Case) -> Plan:
    """Return the function that `setting_case` decorated."""
    assert isinstance(declared.check, SettingCheck) and declared.check.plan
    return declared.check.plan


def _declares_no_setting(contract: Contract) -> str | None:
    return None if contract.settings else "no contract declares a setting"


def _find_unrelated_save(session: Session, setting: Setting) -> SaveOtherField | None:
    """Return another config field to save, for a setting that has none of its own."""
    if "settings-save" in (setting.survives or ()) and not any(source.config for source in setting.sources):
        fields = session.host.bridge.list_config_choices(session.plugin.main_row_id)
        for field in sorted(fields, key=lambda field: not field.volatile):
            return SaveOtherField(field.name, next(value for value in field.choices if value != field.default))
    return None
