"""Ordinary conversations, on the state that the tools and commands have left."""

from msgspec.structs import replace

from dsh_conformance.cases.turns import prompt
from dsh_conformance.cases.turns.conversation import QUESTIONS
from dsh_conformance.contract.steps import Action
from dsh_conformance.engine.attempt import get_first_attempt
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.basic_uses import list_basic_uses
from dsh_conformance.explore.budget import STOP_AFTER_SECONDS
from dsh_conformance.explore.command_exploration import FOLLOW_UP
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.exploration import continue_exploration
from dsh_conformance.fixtures.startup import Mounted, UsageSession
from dsh_conformance.hosts.spec import Isolation


def _get_skip_reason(context: JobContext, mounted: Mounted) -> str | None:
    has_input = mounted.added.tools or mounted.added.commands
    return get_exploration_skip_reason(context) if has_input else "the plugin adds no tool or command"


@case(
    "explore/later-turns",
    "After its tools and commands were used, old and new conversations must continue, with a stable prompt.",
    why="Code that puts stored data into the prompt runs only once there is such data.",
    fix="Correct the listener or the prompt section that reads what these steps stored.",
    control=Control.NORMAL_USE,
    isolation=Isolation.CONVERSATION,
    skip_if=_get_skip_reason,
    depends_on=("turns/text",),
    explained_by=("explore/tools", "explore/commands"),
)
def check_later_turns(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    with continue_exploration(context, mounted, session) as explorer:
        if not explorer.earlier_steps:
            for steps in list_basic_uses(mounted.added, context.contract).values():
                explorer.run(steps)
        explorer.run([FOLLOW_UP])
        explorer.run([Action(switch="later")])
        turns = [explorer.run([Action(say=text, stop_after=STOP_AFTER_SECONDS)]).turn for text in QUESTIONS]
    yield from explorer.report_failures()
    requests = [turn.requests[0] for turn in turns if turn and turn.requests]
    is_complete = len(requests) == len(QUESTIONS) and len({request.conversation for request in requests}) == 1
    if is_complete and (change := prompt.find_request_change(context.contract, session.host, requests)):
        earlier_attempt = get_first_attempt(prompt.check_prompt_growth, context)
        if not (earlier_attempt and earlier_attempt.findings):
            action = f"use the tools and commands, start a conversation, {change.action}"
            yield replace(change, action=action, fix=prompt.check_prompt_growth.fix)
    return None
