"""Removing the plugin after one start and one turn."""

from contextlib import suppress

from dsh_conformance.engine.case import Case, Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import get_spec_function
from dsh_conformance.fixtures.install import create_spec
from dsh_conformance.fixtures.removal import list_differences, remove_and_start
from dsh_conformance.fixtures.restart import remove_and_resume
from dsh_conformance.fixtures.startup import get_usage_spec, mount_plugin
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_conformance.system.errors import Blocked


@case(
    "tarball/remove",
    "After `dsh plugin remove`, the host must start as if the plugin had never been there.",
    why="Removing a plugin is how users recover from it.",
    fix="Keep every change to the host inside your own patch file.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("tarball/install",),
    explained_by=("tarball/files",),
    after=(remove_and_resume,),
    is_reported_last=True,
)
def check_remove(context: JobContext) -> Findings:
    if remove_and_resume in context.planned and not context.options.cold:
        # A removal that is clean after every kind of use is clean after less.
        with suppress(Blocked, HostFault):
            if not remove_and_resume(context).start_errors:
                return None
    elif not _is_first_home_used(context) and not context.is_control:
        # This runs beside the first start. It is valid if that start turns out to have written nothing.
        with context.acquire_session(create_spec(context, "base")) as session:
            differences = list_differences(context, remove_and_start(context, session))
            startup = mount_plugin(context)
            if startup.profile == "base" and not startup.host.home.has_extra_data(session.home):
                yield from differences
                return None
    with context.acquire_session(mount_plugin(context).spec) as session:
        with suppress(HostFault):  # tarball/mount reports it.
            session.get_agent().say(PROMPT)
        yield from list_differences(context, remove_and_start(context, session))


def _is_first_home_used(context: JobContext) -> bool:
    return any(isinstance(node, Case) and get_spec_function(node.check) is get_usage_spec for node in context.planned)
