"""Settings and records from before an upgrade are still there after it."""

from collections.abc import Iterator

from msgspec.structs import replace

from dsh_conformance.cases.upgrade.conversations import upgrade_case
from dsh_conformance.contract import Contract
from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.values import format_value
from dsh_conformance.engine.case import Findings
from dsh_conformance.fixtures.auxiliary import create_option_skip
from dsh_conformance.fixtures.records import RecordExecutor, select_records_spec
from dsh_conformance.fixtures.startup import require_mounted
from dsh_conformance.fixtures.upgrade import ReleaseUpgrade, Upgrade
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.action_factory import list_saves, list_setters
from dsh_conformance.settings.runner import find_value_mismatch, run_sequence
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding

_RECORD = "record-before-upgrade"
_SetAction = a.SetSource | a.SetOverride | a.Save


@upgrade_case(
    "upgrade/settings",
    "A setting that outlives a restart must outlive the upgrade.",
    why="A renamed field, variable or file puts every user back on the default.",
    fix="Fall back to the field, variable or file in which the old release kept the value.",
    explained_by=("upgrade/row", "upgrade/conversations"),
)
def check_settings(contract: Contract, upgrade: ReleaseUpgrade) -> Findings:
    if not contract.settings:
        raise Skip("the contract declares no setting")
    findings, source_count = find_lost_settings(upgrade)
    if not source_count:
        raise create_option_skip("the old release keeps no declared setting through a restart")
    yield from findings
    return f"from {source_count} sources" if source_count > 1 else None


@upgrade_case(
    "upgrade/records",
    "What the old release stored must still be found.",
    why="To the user, data in a file that is no longer read is lost.",
    fix="Read the old file or format, and migrate it.",
    explained_by=("upgrade/use",),
)
def check_records(contract: Contract, upgrade: ReleaseUpgrade) -> Findings:
    if not contract.records:
        raise Skip("the contract declares no `records`")
    if not upgrade.old.contract.records:
        raise create_option_skip("the old release's contract declares no `records`")
    yield from find_lost_record(upgrade)


def find_lost_settings(upgrade: Upgrade) -> tuple[list[Finding], int]:
    """Return the findings, and the number of sources whose value applied before the upgrade."""
    results = [
        _upgrade_setting(upgrade, name, action)
        for name, new in upgrade.new.contract.settings.items()
        if (old := upgrade.old.contract.settings.get(name))
        for action in _list_persistent_actions(old, new)
        if upgrade.changes_release or not old.sources[action.source].env
    ]
    return [*findings for findings in results if findings], sum(findings is not None for findings in results)


def _list_persistent_actions(old: Setting, new: Setting) -> Iterator[_SetAction]:
    """For each source that outlives a restart, yield one action that sets a non-default value of both releases."""
    defaults = {side.get_value_name(value) for side in (old, new) if (value := side.sources[-1].default) is not None}
    values = [value for value in old.samples if new.get_value_name(value) not in (None, *defaults)]
    survives_restart = all("restart" in (side.survives or ()) for side in (old, new))
    for index, source in enumerate(old.sources):
        save_actions = [save for save in list_saves(old) if save.source == index and save.value in values]
        actions = [*save_actions, *(action for value in values for action in list_setters(old, index, value))]
        if actions and (survives_restart or not source.override) and isinstance(actions[0], _SetAction):
            yield actions[0]


def _upgrade_setting(upgrade: Upgrade, name: str, action: _SetAction) -> list[Finding] | None:
    """Run `action`, upgrade, and expect its value. Return None if that value did not apply before the upgrade."""
    old, new = upgrade.old.contract.settings[name], upgrade.new.contract.settings[name]
    source, value = old.sources[action.source], action.value
    assert value is not None
    restart = () if source.override else (a.Restart(), a.Switch("new"))
    with upgrade.acquire_old_session() as session:
        if run_sequence(session, name, old, (action, *restart, a.AssertValue())):
            reason = f"{upgrade.origin} ignores it"
            upgrade.new.record_not_exercised(f"the upgrade of {name} in the {source.label}: {reason}")
            return None
        errors = upgrade.apply_and_start(session)
        conversation_name = "main" if source.session else "after-upgrade"
        if not errors and (mismatch := find_value_mismatch(session, name, new, value, conversation_name)):
            errors = [mismatch]
    description = f"set {name} to {format_value(value)} in the {source.label} with {upgrade.origin}, {upgrade.action}"
    return [replace(error, action=description) for error in errors]


def find_lost_record(upgrade: Upgrade) -> list[Finding]:
    old, new = upgrade.old.contract.records, upgrade.new.contract.records
    if not (old and new):
        return []
    spec = select_records_spec(require_mounted(upgrade.old).spec, [*old.write, *new.read])
    with upgrade.old.acquire_session(spec) as session, RecordExecutor(session) as executor:
        try:
            executor.write_record(_RECORD)
        except HostFault as fault:
            upgrade.new.record_not_exercised(f"the upgrade of records: {upgrade.origin} cannot store one")
            if upgrade.changes_release:
                raise create_option_skip(f"{upgrade.origin} cannot store a record: {fault}") from None
            return []
        executor.state.close_page()
        upgrade.apply(session)
        return executor.read_record(_RECORD, f"store a record with {upgrade.origin}, {upgrade.action}")
