"""The plugin's own data survives what users do to a host. The contract's `records` say how to store and find it."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from msgspec.structs import replace

from dsh_conformance.contract import Contract
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.records import RecordExecutor, select_records_spec
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.home_snapshot import list_plugin_storage
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec
from dsh_conformance.system.errors import Skip

_FIRST, _SECOND, _THIRD = "record-apricot", "record-bramble", "record-cypress"
_WRITE_TIMEOUT_SECONDS = 1


def _get_records_spec(contract: Contract, mounted: Mounted) -> HostSpec:
    if not contract.records:
        raise Skip("the contract declares no `records`")
    return select_records_spec(mounted.spec, [*contract.records.write, *contract.records.read])


RecordsSession = Annotated[Session, _get_records_spec]
_records_case = partial(case, control=Control.NORMAL_USE, depends_on=("persistence/records",))


@_records_case(
    "persistence/records",
    "What the plugin stores must be there after a restart.",
    why="Users restart the host for every upgrade, and expect their data back.",
    fix="Write it under $DSH_HOME, and finish pending writes in the plugin's dispose effect.",
    control=Control.CONTRACT,
    depends_on=("tarball/mount",),
)
def check_records(session: RecordsSession) -> Findings:
    with RecordExecutor(session) as executor:
        executor.write_record(_FIRST)
        executor.state.stop_host()
        yield from executor.read_record(_FIRST, "store a record, restart")


@_records_case(
    "persistence/records-crash",
    "A crash during a write must not lose what the plugin had stored before.",
    why="Writing a file in place first empties it. A host that dies at that moment leaves nothing.",
    fix="Write a temporary file and rename it over the old one (@deepseek-ai/dsh-atomic-write), or append.",
)
def check_records_crash(session: RecordsSession) -> Findings:
    with RecordExecutor(session) as executor:
        executor.write_record(_FIRST)
        executor.state.stop_host()
        host = executor.state.host
        host.bridge.intercept_truncation()
        session.reload_plugin()
        host.bridge.crash_on_truncation(_FIRST, path_file := host.temp_scope.root / "truncated-path")
        with suppress(HostFault):
            executor.write_record(_SECOND)
        # A plugin that defers its write performs it while the host quits.
        with suppress(HostExitedError):
            executor.state.stop_host()
        if path_file.exists():
            path = session.home.normalize_paths(path_file.read_text("utf-8"))
            yield from executor.read_record(_FIRST, f"store a record, kill the host as it rewrites {path}, restart")


@_records_case(
    "persistence/records-two-hosts",
    "Two hosts on one home must not overwrite each other's records.",
    why="The desktop app and a terminal often run side by side.",
    fix="Read the file again under a lock before each write, or append, or keep one file for each record.",
)
def check_records_two_hosts(context: JobContext, session: RecordsSession) -> Findings:
    with RecordExecutor(session) as first, RecordExecutor(session.create_sibling()) as second:
        first.state.start_host()
        second.state.start_host()
        for executor, record in ((first, _FIRST), (second, _SECOND), (first, _THIRD)):
            executor.write_record(record)
            executor.state.host.bridge.wait_for_io(_WRITE_TIMEOUT_SECONDS)
        second.state.stop_host()
        first.state.stop_host()
        action = "store records from two hosts that share one home, restart"
        failures = first.read_record(_FIRST, action) or first.read_record(_THIRD, action)
        # A record may belong to the conversation that stored it.
        session.conversation_ids = second.state.session.conversation_ids
        first.state.captured |= second.state.captured
        failures = failures or first.read_record(_SECOND, action)
    if failures and _keeps_only_last_record(context, session.spec):
        raise Skip("each write replaces the last, with one host too")
    # What the host's own storage service loses is not the plugin's defect.
    uses_host_storage = bool(list_plugin_storage(session.home))
    yield from (replace(failure, level="warn") if uses_host_storage else failure for failure in failures)


def _keeps_only_last_record(context: JobContext, spec: HostSpec) -> bool:
    with suppress(HostFault), context.acquire_session(spec) as session, RecordExecutor(session) as executor:
        executor.write_record(_FIRST)
        executor.write_record(_SECOND)
        return bool(executor.read_record(_FIRST, "store two records"))
    return False
