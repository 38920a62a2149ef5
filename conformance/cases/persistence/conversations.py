"""Conversations in which the plugin was used can be resumed, forked and compacted."""

from dsh_conformance.cases.turns.conversation import QUESTIONS, usage_case
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.fixtures.restart import Killed, Removed, Restarted
from dsh_conformance.fixtures.startup import UsageSession
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.hosts.turn_errors import find_turn_errors, run_follow_up_turn
from dsh_conformance.system.errors import Skip
from dsh_fakes.agent import ECHO_TOOL
from dsh_fakes.wire import call


@case(
    "persistence/resume",
    "A conversation must open again after a restart.",
    why="The host accepts an unknown event type, or a message without an id, and refuses the log at the next start.",
    fix="Keep this state out of the log, or derive it from events that the host knows. Make messages with "
    "`createUserMessage`.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("lifecycle/restart",),
)
def check_resume(restarted: Restarted) -> Findings:
    yield from restarted.conversation_errors


@case(
    "persistence/kill",
    "A conversation must open again after the host was killed during a turn.",
    why="Crashes and power cuts run no clean-up, and leave lock files and half-written files.",
    fix="Write to a temporary file and rename it, and take over a lock whose process has ended.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("persistence/resume",),
)
def check_kill(killed: Killed) -> Findings:
    yield from killed.start_errors or killed.conversation_errors


@case(
    "persistence/removed",
    "A conversation must still open after the plugin is removed.",
    why="A log that only the plugin can read makes users choose between the plugin and their history.",
    fix="Do not add event types to the host's list of known ones. Keep the state in a file of your own.",
    control=Control.PLUGIN_FREE_HOST,
    depends_on=("persistence/resume", "lifecycle/uninstall"),
)
def check_removed(removed: Removed) -> Findings:
    yield from removed.conversation_errors


@usage_case(
    "persistence/fork",
    "A fork and its parent must both continue.",
    why="A fork begins with a history for which the plugin received no events.",
    fix="Derive state from the session's events, and handle a session id that is new to the plugin.",
)
def check_fork(session: UsageSession) -> Findings:
    agent = session.host.agent()
    for question in QUESTIONS[:2]:
        agent.say(question)
    yield from run_follow_up_turn(session.host, agent.fork()) or run_follow_up_turn(session.host, agent)


@usage_case(
    "persistence/compact",
    "A longer conversation with tool calls must compact and continue.",
    why="Compaction replaces messages that a plugin may depend on, and trimming can split a tool call from its result.",
    fix="Do not keep indexes into the history, and drop a call only together with its result.",
)
def check_compact(session: UsageSession) -> Findings:
    host = session.host
    agent = host.agent()
    agent.register_echo_tool()
    for question in QUESTIONS * 2:
        if errors := find_turn_errors(host, agent.say(question, call(ECHO_TOOL, text="A line of output.\n" * 40))):
            yield from errors
            return None
    turn = agent.command("/compact")
    if turn.result and turn.result.kind == "unknown":
        raise Skip("the plugin removes /compact")
    if turn.result and turn.result.kind == "error":
        yield host.create_finding(turn.result.text, level="fail" if is_runtime_error(turn.result.text) else "warn")
    yield from find_turn_errors(host, turn, ending=None) or run_follow_up_turn(host, agent)
