"""The new release works in the homes in which an old release (--from) was used."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.fixtures.upgrade_usage import Upgraded, UpgradeRecord, restart_without_upgrade
from dsh_reports.model import Finding, has_failure

upgrade_case = partial(case, control=Control.BEFORE_UPGRADE, depends_on=("upgrade/install",))


@upgrade_case(
    "upgrade/install",
    "Installed over a used old release, or in place of another package, every row must become active.",
    why="Users bring the files and config of the old release with them. A fresh install has neither.",
    fix="Read what earlier releases wrote, or migrate it while the plugin loads.",
    depends_on=("tarball/mount",),
)
def check_install(record: Upgraded) -> Findings:
    yield from find_start_errors(record)
    return f"{'in place of' if record.upgrade.is_replacement else 'over'} {record.upgrade.origin}"


@upgrade_case(
    "upgrade/conversations",
    "Conversations held with the old release must open and go on.",
    why="The log keeps the old release's events and messages for ever, and projections replay all of them.",
    fix="Keep accepting every shape of event that you have ever logged.",
)
def check_conversations(record: Upgraded) -> Findings:
    yield from find_conversation_errors(record)
    return f"{len(record.errors_by_conversation)} conversations"


@upgrade_case(
    "upgrade/use",
    "Commands and tools that work in a fresh install must work on what the old release left.",
    why="Stored data is often read only when it is first needed.",
    fix="Put a version into what you store, and read the older ones.",
    depends_on=("upgrade/conversations",),
)
def check_use(record: Upgraded) -> Findings:
    yield from record.usage_errors


def find_start_errors(record: UpgradeRecord) -> Iterator[Finding]:
    """They only warn if the host does not start again without the upgrade either."""
    is_preexisting = has_failure(record.start_errors) and restart_without_upgrade(record.upgrade.old).start_errors
    return (_downgrade(error, record) if is_preexisting else error for error in record.start_errors)


def find_conversation_errors(record: UpgradeRecord) -> Iterator[Finding]:
    """They only warn if the conversation does not resume without the upgrade either."""
    for index, errors in enumerate(record.errors_by_conversation):
        control = restart_without_upgrade(record.upgrade.old).errors_by_conversation if has_failure(errors) else []
        is_preexisting = index < len(control) and control[index]
        yield from (_downgrade(error, record) if is_preexisting else error for error in errors)


def _downgrade(error: Finding, record: UpgradeRecord) -> Finding:
    message = f"{error.message}\nA restart of {record.upgrade.origin} without the upgrade fails too."
    return replace(error, message=message, level="warn")
