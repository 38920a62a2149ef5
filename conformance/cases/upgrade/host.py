"""The plugin works in the homes in which it was used on an older host (several --host)."""

from msgspec.structs import replace

from dsh_conformance.cases.upgrade.conversations import find_conversation_errors, find_start_errors
from dsh_conformance.cases.upgrade.settings import find_lost_record, find_lost_settings
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.auxiliary import create_option_skip, get_startup_error
from dsh_conformance.fixtures.startup import require_mounted
from dsh_conformance.fixtures.upgrade import Upgrade
from dsh_conformance.fixtures.upgrade_usage import use_and_upgrade
from dsh_conformance.hosts.releases.versions import get_capabilities
from dsh_conformance.system.errors import InfrastructureError
from dsh_reports.model import has_failure


@case(
    "upgrade/host",
    "Conversations, settings and records written on an older host must open and hold on this one.",
    why="A newer host migrates the log as it opens it, and refuses shapes that the older one let through.",
    fix="Log only events and message sources that the newest host knows, on every host.",
    control=Control.BEFORE_UPGRADE,
    explained_by=("persistence/resume",),
)
def check_host(context: JobContext) -> Findings:
    if not context.job.older_hosts:
        raise create_option_skip("no older host is given with --host")
    jobs = [replace(context.job, version=version, location=location) for version, location in context.job.older_hosts]
    old_contexts = map(context.create_auxiliary_context, jobs)
    if not (upgrades := [Upgrade(old, context) for old in old_contexts if not get_startup_error(old)]):
        raise create_option_skip("the plugin works on none of the older hosts")
    if get_capabilities(context.job.version).rejects_worker_urls:
        context.add_note("This build cannot start its worker that migrates older conversations, which is repaired.")
    for upgrade in upgrades:
        record = use_and_upgrade(upgrade)
        errors = [*find_start_errors(record), *find_conversation_errors(record)]
        if has_failure(errors):
            _require_plugin_free_upgrade(upgrade)
        yield from errors + record.usage_errors
        if not has_failure(errors):
            yield from find_lost_settings(upgrade)[0] + find_lost_record(upgrade)
    return f"from {', '.join(upgrade.origin for upgrade in upgrades)}"


def _require_plugin_free_upgrade(upgrade: Upgrade) -> None:
    profile = require_mounted(upgrade.old).profile
    old, new = (upgrade.new.create_auxiliary_context(side.job, profile) for side in (upgrade.old, upgrade.new))
    control = use_and_upgrade(Upgrade(old, new))
    if errors := control.start_errors + [*errors for errors in control.errors_by_conversation]:
        raise InfrastructureError(f"the move from {upgrade.origin} fails even without the plugin: {errors[0].message}")
