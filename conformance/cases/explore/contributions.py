"""Each tool, command and model provider, used with generated input."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from dsh_conformance.contract.steps import Action
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.budget import Deadline
from dsh_conformance.explore.command_exploration import CommandExploration
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.host_tools import list_reaching_host_tools
from dsh_conformance.explore.tool_exploration import ToolExploration, call_host_tools
from dsh_conformance.explore.values import WORDS
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.exploration import assign_command_sessions, continue_exploration, validate_exclusions
from dsh_conformance.fixtures.startup import Mounted, PluginSession, StartupRecord, UsageSession, WebSession, WebStartup
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.inventory import Command
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_conformance.system.errors import Skip
from dsh_fakes.wire import Tool

_MAX_MODELS = 2
_PROVIDER_STOP_SECONDS = 3
"""The host retries a failed connection, with growing pauses."""

explore_case = partial(case, control=Control.ATTRIBUTION, isolation=Isolation.CONVERSATION, depends_on=("turns/text",))


def _get_tools_skip_reason(context: JobContext, mounted: Mounted) -> str | None:
    validate_exclusions(context, mounted)
    has_tools = mounted.added.tools or list_reaching_host_tools(context.package, mounted.inventory, mounted.added)
    return get_exploration_skip_reason(context) if has_tools else "the plugin adds no tool, and listens to none"


@explore_case(
    "explore/tools",
    "No tool may crash, or break its output schema, for any arguments that its parameters allow.",
    why="A model sends whatever the schema allows. It omits optional arguments, and passes on ids and paths.",
    fix="Handle these arguments, or narrow `parameters`. To refuse a call, throw an Error that says why.",
    skip_if=_get_tools_skip_reason,
)
def check_tools(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    host_tools = list_reaching_host_tools(context.package, mounted.inventory, mounted.added)
    return (yield from _explore_tools(context, mounted, session, (), host_tools))


def _explore_tools(
    context: JobContext,
    startup: StartupRecord,
    session: Session,
    explored_names: Collection[str],
    host_tools: Sequence[Tool] = (),
) -> Findings:
    host_names = [tool.name for tool in startup.control.inventory.tools]
    with continue_exploration(context, startup, session) as explorer:
        exploration = ToolExploration(explorer, [*host_names, *explored_names], Deadline())
        exploration.explore_tools(startup.inventory.tools)
        host_call_count = call_host_tools(explorer, host_tools)
        exploration.store_template_text()
    exploration.record_gaps()
    yield from explorer.report_failures()
    if not (exploration.call_count or host_call_count):
        raise Skip("every tool is excluded, or has no arguments that can be generated")
    return (
        f"{exploration.call_count + host_call_count} calls of {len(exploration.called_names) + host_call_count} tools"
    )


def _get_commands_skip_reason(context: JobContext, mounted: Mounted) -> str | None:
    return get_exploration_skip_reason(context) if mounted.added.commands else "the plugin adds no command"


@explore_case(
    "explore/commands",
    "No subcommand may crash, with or without its operands.",
    why="Users type what the hint and the usage text name, and leave out operands.",
    fix='Check the operands, and return {kind: "error", text} for those that you do not accept.',
    skip_if=_get_commands_skip_reason,
    explained_by=("turns/commands",),
)
def check_commands(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    return (yield from _explore_commands(context, mounted, session, mounted.added.commands))


def _explore_commands(
    context: JobContext, startup: StartupRecord, session: Session, commands: list[Command]
) -> Findings:
    deadline, line_count = Deadline(), 0
    known_tool_names = {tool.name for tool in (*startup.control.inventory.tools, *startup.added.tools)}
    for command, command_session in assign_command_sessions(context, startup, session, commands):
        with continue_exploration(context, startup, command_session) as explorer:
            exploration = CommandExploration(explorer, command, deadline)
            tools = ToolExploration(explorer, known_tool_names, deadline)
            exploration.explore_command(tools.explore_tools)
        tools.record_gaps()
        known_tool_names |= tools.called_names
        line_count += len(exploration.lines)
        yield from explorer.report_failures()
    if not line_count:
        raise Skip("every command is excluded")
    return f"{line_count} command lines"


def _get_web_skip_reason(context: JobContext, mounted: Mounted, startup: WebStartup) -> str | None:
    added = startup.added.subtract(mounted.added)
    if startup.errors or not (added.tools or added.commands):
        return "the plugin adds no tool or command only in the web profile"
    return get_exploration_skip_reason(context)


@explore_case(
    "explore/web",
    "The tools and commands that only the web profile has must not crash either.",
    why="Most users run the web UI or the desktop app.",
    fix="Handle this input, or refuse it with an error that says why.",
    skip_if=_get_web_skip_reason,
    depends_on=("turns/web",),
)
def check_web(context: JobContext, mounted: Mounted, startup: WebStartup, session: WebSession) -> Findings:
    added, details = startup.added.subtract(mounted.added), []
    with suppress(Skip):
        details += [(yield from _explore_tools(context, startup, session, [tool.name for tool in mounted.added.tools]))]
    with suppress(Skip):
        details += [(yield from _explore_commands(context, startup, session, added.commands))]
    if not details:
        raise Skip("every such tool and command is excluded")
    return ", ".join(map(str, details))


def _get_providers_skip_reason(context: JobContext, mounted: Mounted) -> str | None:
    return get_exploration_skip_reason(context) if mounted.added.providers else "the plugin adds no model provider"


@explore_case(
    "explore/providers",
    "Each model provider must take a request without crashing.",
    why="Listing models runs little of an adapter. Most of it converts the request.",
    fix="Handle this request in the adapter's `stream`. For a missing key or network, throw an LlmError.",
    skip_if=_get_providers_skip_reason,
    isolation=Isolation.PROCESS,
    explained_by=("turns/providers",),
)
def check_providers(context: JobContext, mounted: Mounted, session: PluginSession) -> Findings:
    routes = [f"{name}/{model}" for name in mounted.added.providers for model in _list_models(session, name)]
    with Explorer(context, session, mounted.spec) as explorer:
        for index, route in enumerate(routes, 1):
            turns = [Action(say=text, stop_after=_PROVIDER_STOP_SECONDS) for text in (PROMPT, "Carry on.")]
            observation = explorer.run([Action(use_model=route), Action(switch=f"model-{index}"), turns[0]])
            if observation.turn and observation.turn.endings[:1] == ["completed"]:
                explorer.run(turns[1:])
            elif not observation.failures:
                context.record_not_exercised(f"the replies of the model {route}: its request did not succeed here")
    yield from explorer.report_failures()
    return f"requests to {', '.join(routes)}"


def _list_models(session: Session, provider: str) -> list[str]:
    """A provider that lists no model, for lack of a key, may still take the name of one."""
    with suppress(HostFault):
        return session.host.bridge.list_models(provider)[:_MAX_MODELS] or [WORDS[0]]
    return [WORDS[0]]
