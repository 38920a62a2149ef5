"""Each kind of fault that shows when a conversation is resumed, forked or compacted."""

import pytest

from support.usage_plugins import APPEND_UNKNOWN_EVENT, CONVERSATION_CASE_IDS, SIDE_EFFECT_CASE_IDS, build_source

pytestmark = pytest.mark.host

FILES = {"more.js": "export function apply() {}"}
FAULTS = {
    "an unknown event type": (
        APPEND_UNKNOWN_EVENT,
        "persistence/resume",
    ),
    "a message with no id": (
        "command(({agent}) => (agent.inject({...notice(), id: ''}), ok))",
        "persistence/resume",
    ),
    "a log that only the plugin can read": (
        "sessions.KNOWN_SESSION_EVENT_TYPES.add('tiny/state')\n"
        "command(({agent}) => (agent.session.append('tiny/state', {}), ok))",
        "persistence/removed",
    ),
    "a lock that a crash leaves": (
        "ctx.effect(() => (fs.writeFileSync(file, '', {flag: 'wx'}), () => fs.rmSync(file)))",
        "persistence/kill",
    ),
    "a fork without state": (
        "step(({agent}) => agent.session.header.isSeeded && agent.state.mode)",
        "persistence/fork",
    ),
    "an index that compaction invalidates": (
        """const compacted = new Set()
        on('compaction/end', (_, session) => compacted.add(session.id))
        step(({agent}) => compacted.has(agent.id) && agent.session.deriveMessages()[20].content)""",
        "persistence/compact",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.exhaustive(but=FAULTS.keys() - {"a message with no id"})
def test_a_fault_fails_its_case(fault, plugin, gate):
    body, case_id = FAULTS[fault]
    assert gate(plugin(build_source(body), files=FILES), case_id).outcomes == {case_id: "fail"}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.exhaustive
def test_a_fault_fails_no_other_case(fault, plugin, gate):
    body, case_id = FAULTS[fault]
    result = gate(plugin(build_source(body), files=FILES), *CONVERSATION_CASE_IDS, *SIDE_EFFECT_CASE_IDS)
    assert result.findings == {case_id: "fail"}


@pytest.mark.exhaustive
def test_a_history_that_splits_a_call_from_its_result(plugin, gate):
    body = """ctx.on('llm/stream', (request, next) => {
          const late = request.messages.findLastIndex((message) => message.role === 'tool')
          if (request.messages.length < 24 || late < 0 || request.trimmed) return next()
          return ctx.llm.stream({...request, trimmed: true, messages: request.messages.toSpliced(late - 1, 1)})
        })"""
    result = gate(plugin(build_source(body)), "persistence/compact")
    assert result.outcomes == {"persistence/compact": "fail"}
    assert "tool result has no matching call" in result["persistence/compact"].message


def build_commands(*statements):
    """Return a plugin with one command for each of `statements`. The commands run in that order."""
    template = "ctx.commands.register({name: 'step%d', description: 'x', handler({agent}) { %s; return ok }})"
    return build_source(";".join(template % item for item in enumerate(statements)))


CORRUPT_LOG = "agent.session.append('tiny/state', {})"
THROW = "throw new Error('out of order')"
CRASH = "queueMicrotask(() => null.x)"
EXIT = "process.exit(0)"


@pytest.mark.parametrize(
    ("statements", "commands_outcome", "resume_outcome"),
    [
        pytest.param([CORRUPT_LOG, THROW], "fail", "fail", id="corrupts-then-throws"),
        pytest.param([THROW], "fail", "pass", id="throws"),
        pytest.param([CRASH], "fail", "pass", id="crashes"),
        pytest.param([CORRUPT_LOG, CRASH], "fail", "fail", id="corrupts-then-crashes"),
        pytest.param([EXIT], "warn", "pass", id="exits"),
    ],
)
@pytest.mark.exhaustive(but=["corrupts-then-throws"])
def test_the_conversations_of_a_failed_case_are_resumed(statements, commands_outcome, resume_outcome, plugin, gate):
    expected = {"turns/commands": commands_outcome, "persistence/resume": resume_outcome, "lifecycle/restart": "pass"}
    assert gate(plugin(build_commands(*statements)), *expected).outcomes == expected


@pytest.mark.exhaustive
def test_the_home_of_a_failed_case_is_checked_after_removal(plugin, gate):
    source = build_source(
        f"sessions.KNOWN_SESSION_EVENT_TYPES.add('tiny/state'); command(({{agent}}) => {{ {CORRUPT_LOG}; {THROW} }})"
    )
    expected = {"turns/commands": "fail", "persistence/resume": "pass", "persistence/removed": "fail"}
    assert gate(plugin(source), *expected).outcomes == expected
