"""Each command, tool, skill and model provider that the plugin adds."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from dsh_conformance.cases.turns.conversation import QUESTIONS, usage_case
from dsh_conformance.engine.case import Control, Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.commands import (
    INVALID_ARGUMENTS,
    UNLOAD_TIMEOUT_SECONDS,
    list_allowed_commands,
    may_end_host,
)
from dsh_conformance.fixtures.exploration import assign_command_sessions
from dsh_conformance.fixtures.startup import Mounted, UsageSession
from dsh_conformance.hosts.bridge.records import Skill
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.inventory import Command
from dsh_conformance.hosts.runtime_errors import is_runtime_error
from dsh_conformance.hosts.turn_errors import find_tool_error, find_turn_errors, run_follow_up_turn
from dsh_conformance.packages.package import Package
from dsh_conformance.system.errors import Skip
from dsh_fakes.wire import call
from dsh_reports.model import Finding

_EXIT_DELAY_SECONDS = 0.3
_RESOURCE_PATH = re.compile(r"[`(\s]((?:\.\.?/)*[\w-][\w./-]*\.\w{1,5})(?=[`)\s,.#]|$)")


@usage_case(
    "turns/commands",
    "Each command must answer, bare and with nonsense, without throwing.",
    why="Users mistype. An error result tells them how; a throw shows them an internal message.",
    fix='Return {kind: "error", text} for input that you do not accept.',
    control=Control.ATTRIBUTION,
)
def check_commands(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    if not mounted.added.commands:
        raise Skip("the plugin adds no command")
    if not list_allowed_commands(mounted.added.commands, context.contract):
        raise Skip("every command is excluded")
    for command, command_session in assign_command_sessions(context, mounted, session, mounted.added.commands):
        yield from _run_command(command_session.host, command)


def _run_command(host: Host, command: Command) -> Iterator[Finding]:
    agent, is_exit_expected = host.agent(), may_end_host(command)
    agent.say(QUESTIONS[0])
    try:
        for argument in INVALID_ARGUMENTS:
            turn = agent.command(f"/{command.name}{argument}")
            if turn.result and turn.result.kind == "error" and is_runtime_error(turn.result.text):
                yield host.create_finding(turn.result.text, level="warn")
            if is_exit_expected:
                host.assert_alive(_EXIT_DELAY_SECONDS)
            # A command may suspend turns on purpose, so only an error counts.
            if errors := find_turn_errors(host, turn, ending=None) or run_follow_up_turn(host, agent, ending=None):
                yield from errors
                break
    except HostFault as fault:
        # A host that is unloading refuses calls before it exits.
        has_exited = host.process.wait(UNLOAD_TIMEOUT_SECONDS if is_exit_expected else 0)
        if not has_exited or host.has_crashed or (host.process.exit_code and not is_exit_expected):
            yield fault.finding
        elif not is_exit_expected:
            message = f"/{command.name} ends the host, which its description does not say"
            yield host.create_finding(message, level="warn", fix="Say so in the command's description.")


@usage_case(
    "turns/tools",
    "Each tool must accept the examples in the contract.",
    why="A tool that always returns an error shows only as a model that stops calling it.",
    fix="Return what `output.schema` describes, and accept the example or correct it. "
    "`output.render` may return only text and image blocks.",
    control=Control.ATTRIBUTION,
)
def check_tools(context: JobContext, mounted: Mounted, session: UsageSession) -> Findings:
    examples, offered_names = context.contract.tools, {tool.name for tool in mounted.inventory.tools}
    if not examples:
        raise Skip("the contract has no example of a tool call")
    host = session.host
    for name in examples:
        if name not in offered_names:
            message = f'the contract has examples for "{name}", but the model is offered no such tool'
            yield host.create_finding(message, fix="Register the tool, or correct its name under `tools`.")
            continue
        agent = host.agent()
        for arguments in examples[name]:
            turn = agent.say("Use the tool.", call(name, **arguments))
            turn.action = f"the model calls {name} with {json.dumps(arguments, ensure_ascii=False)}"
            errors = [find_tool_error(host, turn, result.text)[0] for result in turn.tool_results if result.is_error]
            yield from find_turn_errors(host, turn) or errors
    return f"{sum(map(len, examples.values()))} calls"


@usage_case(
    "turns/skills",
    "Each skill must load, with the files that it refers to.",
    why="A skill is read only when it is used, so a missing file does not show at start.",
    fix='Add the skill\'s directory to "files" in package.json, and find it with `fileURLToPath(import.meta.url)`.',
    control=Control.ATTRIBUTION,
)
def check_skills(package: Package, mounted: Mounted, session: UsageSession) -> Findings:
    if not mounted.added.skills:
        raise Skip("the plugin adds no skill")
    host = session.host
    agent = host.agent()
    for name in mounted.added.skills:
        host.transcript.append(f"load the skill {name}")
        if not (skill := host.bridge.load_skill(agent.id, name)):
            yield host.create_finding(f'the skill "{name}" is listed, but does not load')
        elif skill.directory and not Path(skill.directory).is_dir():
            yield host.create_finding(f'the resource directory of the skill "{name}" does not exist: {skill.directory}')
        elif skill.directory:
            for path in _list_unpacked_resources(package, host, skill):
                yield host.create_finding(f'the skill "{name}" refers to {path}, which is not in the tarball')


def _list_unpacked_resources(package: Package, host: Host, skill: Skill) -> list[str]:
    """Return the files that `skill` names, and that only the author's checkout has."""
    checkout, plugin_directory, directory = package.target.directory, host.home.plugin_directory, Path(skill.directory)
    if not checkout or not plugin_directory or not directory.is_relative_to(plugin_directory):
        return []
    source_directory = checkout / directory.relative_to(plugin_directory)
    paths = dict.fromkeys(_RESOURCE_PATH.findall(skill.content))
    return [path for path in paths if (source_directory / path).is_file() and not (directory / path).exists()]


@usage_case(
    "turns/providers",
    "Each model provider must let the host list its models and prepare a call.",
    why="The host calls methods of an adapter that older hosts did not have.",
    fix="Extend the host's `LlmAdapter`, which supplies them.",
    control=Control.ATTRIBUTION,
)
def check_providers(mounted: Mounted, session: UsageSession) -> Findings:
    if not mounted.added.providers:
        raise Skip("the plugin adds no model provider")
    for name in mounted.added.providers:
        session.host.transcript.append(f"choose a model of the provider {name}")
        try:
            session.host.bridge.prepare_provider(name)
        except HostFault as fault:
            # The provider has neither a key nor a network here, and may say so.
            is_defect = is_runtime_error(fault.finding.message, fault.stack) or fault.code.startswith("INVALID_MODEL")
            if isinstance(fault, HostExitedError) or is_defect:
                yield fault.finding
