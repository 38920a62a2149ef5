"""What the plugin costs in a long conversation. Stalls are in CPU time, which a busy machine does not lengthen."""

from dataclasses import dataclass, replace

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.engine.case import Control, Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import fixture
from dsh_conformance.fixtures.install import create_spec
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.hosts.bridge.records import StallSample
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.turn_errors import require_turn
from dsh_conformance.system.errors import InfrastructureError, Skip
from dsh_fakes.agent import FakeAgent

_TURN_COUNT = 300
_WARN_STALL_MS = 300
_FAIL_STALL_MS = 1000
_WARN_RETAINED_MB = 150
_MESSAGE_TEXT = "Rename the option, then run the tests and tell me what changed. " * 6
_ACTION = f"two turns in a conversation of {_TURN_COUNT} turns"
_WAIT_FIX = "Use the asynchronous form of this call, such as `execFile` in place of `execFileSync`."
_MEMORY_FIX = "Keep only what you derive from the events, and release it when the conversation closes."


@dataclass(frozen=True)
class HistoryMetrics:
    turn_stall_ms: float
    """Of the faster of two turns."""
    max_stall_ms: float
    """Of the turns and of opening the conversation."""
    wait: StallSample
    """The turn with the shorter synchronous wait."""
    retained_mb: float


@instrumented_case(
    "lifecycle/stalls",
    "In a long conversation, the plugin must not block the event loop for a second in each turn.",
    why="All conversations and the web UI share one thread. Work that grows with the history freezes them.",
    fix="Fold each event into a projection as it arrives, instead of reading the whole log again.",
    control=Control.PLUGIN_FREE_RECORD,
)
def check_stalls(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    if session.isolation is Isolation.PROCESS:
        session.spec = replace(session.spec, measures_coverage=False)
    host, added, profile = session.host, mounted.added, session.spec.profile
    if not (added.listeners or added.sections or added.projections or host.bridge.list_listeners() or profile == "web"):
        raise Skip("none of the plugin's code runs in a turn")
    try:
        metrics = _measure_history(session)
        if metrics.max_stall_ms > _WARN_STALL_MS and host.coverage_probe:
            # Block counters slow the plugin's code, so a stall counts only in a host that has none.
            with context.acquire_session(replace(session.spec, measures_coverage=False)) as unmeasured_session:
                metrics, host = _measure_history(unmeasured_session), unmeasured_session.host
    except HostFault:
        _measure_control(context.get_control(profile))
        raise
    if metrics.max_stall_ms > _WARN_STALL_MS:
        control = _measure_control(context.get_control(profile))
        if (extra_ms := metrics.turn_stall_ms - control.turn_stall_ms) > _WARN_STALL_MS:
            message = f"each turn blocks the event loop for {extra_ms:.0f} ms of CPU time more than without the plugin"
            yield host.create_finding(message, action=_ACTION, level="fail" if extra_ms > _FAIL_STALL_MS else "warn")
        elif (extra_ms := metrics.max_stall_ms - control.max_stall_ms) > _FAIL_STALL_MS:
            message = f"opening the conversation blocks the event loop for {extra_ms:.0f} ms of CPU time more"
            yield host.create_finding(f"{message} than without the plugin", action=_ACTION, level="warn")
    if (sample := metrics.wait).wait_ms > _FAIL_STALL_MS:
        message = f"each turn blocks the event loop for {sample.wait_ms:.0f} ms in a synchronous wait"
        yield host.create_finding(message, action=_ACTION, stack=sample.wait_stack, level="warn", fix=_WAIT_FIX)
    if metrics.retained_mb > _WARN_RETAINED_MB:
        message = f"the host keeps {metrics.retained_mb:.0f} MB more memory after the conversation"
        yield host.create_finding(message, action=_ACTION, level="warn", fix=_MEMORY_FIX)
    return f"the longest stall in a turn was {metrics.turn_stall_ms:.0f} ms of CPU time"


def _measure_history(session: Session) -> HistoryMetrics:
    host, bridge = session.host, session.host.bridge
    template = session.toggle.first_agent if session.toggle else require_turn(host)
    initial_bytes = bridge.get_memory_bytes()
    host.transcript.append(f"open a conversation of {_TURN_COUNT} turns")
    bridge.start_stall_meter()
    agent = FakeAgent(host, bridge.create_long_conversation(template.id, _TURN_COUNT, _MESSAGE_TEXT))
    opening, turns = bridge.read_stall_meter(), []
    for _ in range(2):
        bridge.start_stall_meter()
        require_turn(host, agent)
        turns.append(bridge.read_stall_meter())
    if (retained_bytes := bridge.get_memory_bytes() - initial_bytes) > _WARN_RETAINED_MB << 20:
        retained_bytes = bridge.get_memory_bytes(collect_garbage=True) - initial_bytes
    stalls_ms, wait = [sample.stall_ms for sample in turns], min(turns, key=lambda sample: sample.wait_ms)
    return HistoryMetrics(min(stalls_ms), max(opening.stall_ms, *stalls_ms), wait, retained_bytes / (1 << 20))


@fixture()
def _measure_control(control: JobContext) -> HistoryMetrics:
    assert control.control_profile
    spec = replace(create_spec(control, control.control_profile), instrumentation="handles")
    try:
        with control.acquire_session(spec) as session:
            return _measure_history(session)
    except HostFault as fault:
        raise InfrastructureError(f"the host fails in a long conversation without the plugin too: {fault}") from None
