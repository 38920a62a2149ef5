"""Each config switch, followed by use of the tools and commands."""

from contextlib import suppress
from typing import Annotated, Any

from dsh_conformance.cases.explore import contributions
from dsh_conformance.contract.steps import Action
from dsh_conformance.contract.variables import expand_variables
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import fixture
from dsh_conformance.explore.budget import Deadline
from dsh_conformance.explore.command_exploration import FOLLOW_UP, CommandExploration
from dsh_conformance.explore.commands import list_allowed_commands, may_end_host
from dsh_conformance.explore.config_changes import Changes, apply_changes, bisect_failure, format_changes
from dsh_conformance.explore.config_switches import is_safe_switch, list_combinations, list_switches
from dsh_conformance.explore.endpoints import Endpoint
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.host_tools import list_reaching_host_tools
from dsh_conformance.explore.route_search import RouteSearch
from dsh_conformance.explore.tool_arguments import ToolArguments
from dsh_conformance.explore.tool_exploration import ToolExploration, call_host_tools
from dsh_conformance.fixtures.config_tester import find_turn_failure
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.exploration import get_explorers, validate_exclusions
from dsh_conformance.fixtures.routes import PluginRoutes, skip_without_routes
from dsh_conformance.fixtures.startup import Mounted, StartupRecord, start_web_profile
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation

_MAX_MOUNT_COUNT = 40
"""Bounds the search for the switches that the plugin refuses."""
_MAX_REPEATED_LINES = 8


@fixture()
def plan_switch_changes(context: JobContext, mounted: Mounted) -> list[Changes]:
    """The fields that the contract sets stay as they are, and so do those that may act outside the temporary home."""
    if not (plugin := mounted.spec.plugin) or not plugin.main_row_id:
        return []
    declared_config = context.job.load_contract().config
    switches = list_switches(mounted.config_schema, plugin.package, plugin.initial_config)
    safe = [field for field in switches if field.path[0] not in declared_config and is_safe_switch(field)]
    return list_combinations(safe, plugin.initial_config)


Combinations = Annotated[list[Changes], plan_switch_changes]


def _get_skip_reason(context: JobContext, combinations: Combinations) -> str | None:
    return get_exploration_skip_reason(context) if combinations else "the plugin's config has no boolean or enum"


def _get_startup(context: JobContext, mounted: StartupRecord) -> StartupRecord:
    """A switch may add routes, which exist only in the web profile."""
    if skip_without_routes(context, mounted):
        return mounted
    web_startup = start_web_profile(context)
    return web_startup if web_startup.added.routes and not web_startup.errors else mounted


def _get_spec(context: JobContext, mounted: Mounted) -> HostSpec:
    return _get_startup(context, mounted).spec


@case(
    "explore/config",
    "With each config switch changed, the tools and commands must not crash.",
    why="A feature that is off by default is the least tested code of a release.",
    fix="Handle this input with this config, or refuse the config when the plugin mounts.",
    control=Control.ATTRIBUTION,
    isolation=Isolation.PLUGIN,
    skip_if=_get_skip_reason,
    depends_on=("turns/text",),
    after=(contributions.check_tools, contributions.check_commands, start_web_profile),
)
def check_config(
    context: JobContext, mounted: Mounted, combinations: Combinations, session: Annotated[Session, _get_spec]
) -> Findings:
    validate_exclusions(context, mounted)
    exploration = _SwitchExploration(context, _get_startup(context, mounted), session)
    for changes in combinations:
        exploration.use_plugin(changes)
    for explorer in exploration.explorers:
        yield from explorer.report_failures()
    return f"{len({*changes for changes in combinations})} switches in {len(combinations)} combinations"


class _SwitchExploration:
    def __init__(self, context: JobContext, mounted: StartupRecord, session: Session) -> None:
        self._context, self._mounted, self._session = context, mounted, session
        self._deadline = Deadline()
        self._mount_count = 0
        self._refused: list[tuple[Any, Any]] = []
        self._generators: dict[str, ToolArguments] = {}
        self._known_commands = {command.name for command in mounted.added.commands}
        self._known_route_paths = set(mounted.inventory.routes)
        self.explorers: list[Explorer] = []

    def use_plugin(self, changes: Changes) -> None:
        """config/valid reports a value that prevents the mount or the first turn, if the plugin has a schema."""
        changes = {path: value for path, value in changes.items() if (path, value) not in self._refused}
        if self._deadline.has_passed:
            self._record_gap(changes, "the time limit of exploration had passed")
            return
        if changes and self._is_refused(changes):
            for refused, _ in list(bisect_failure(changes, True, lambda part: self._is_refused(part) or None)):
                self._refused += refused.items()
                self._record_gap(refused, "the plugin did not mount and complete a turn with it")
                if self._mounted.config_schema is None:
                    self._run(refused, uses_plugin=False)
            changes = {path: value for path, value in changes.items() if (path, value) not in self._refused}
            changes = {} if changes and self._is_refused(changes) else changes
        if changes:
            self._run(changes, uses_plugin=True)

    def _record_gap(self, changes: Changes, reason: str) -> None:
        self._context.record_not_exercised(f"tools and commands with {format_changes(changes)}: {reason}")

    def _build_config(self, changes: Changes) -> dict[str, Any]:
        """Return the top-level fields that `changes` affect."""
        config = apply_changes(self._session.plugin.initial_config, changes)
        return {path[0]: config[path[0]] for path in changes}

    def _is_refused(self, changes: Changes) -> bool:
        if self._mount_count >= _MAX_MOUNT_COUNT:
            return False
        session = self._session
        self._mount_count += 1
        session.reset()
        session.set_config(session.get_config() | expand_variables(self._build_config(changes), session.home.variables))
        with session.guard_exploration(), suppress(HostFault):
            return find_turn_failure(session.host, self._mounted) is not None
        return True

    def _run(self, changes: Changes, *, uses_plugin: bool) -> None:
        self._session.reset()
        explorer = Explorer(self._context, self._session, self._mounted.spec)
        # explore/tools and explore/commands report what needs no switch.
        for other in (*get_explorers(self._context).copy().values(), *self.explorers):
            explorer.ignore_causes_of(other)
        self.explorers.append(explorer)
        with explorer:
            if explorer.run([Action(config=self._build_config(changes)), FOLLOW_UP]).is_complete and uses_plugin:
                self._use_contributions(explorer)

    def _use_contributions(self, explorer: Explorer) -> None:
        """What the switches have added is explored once. Everything else only repeats its operations."""
        mounted, state = self._mounted, explorer.state
        inventory = state.host.bridge.get_inventory(state.agent.id)
        added = inventory.subtract(mounted.control.inventory, set(mounted.spec.row_ids))
        tools = ToolExploration(explorer, [tool.name for tool in mounted.control.inventory.tools], self._deadline)
        default_names = {tool.name for tool in mounted.added.tools}
        for tool in (tool for tool in added.tools if tool.name in default_names and tool.name not in self._generators):
            self._generators[tool.name] = ToolArguments(tool, self._context.contract.tools.get(tool.name, ()))
        tools.repeat_operations(self._generators.values(), inventory.tools)
        tools.explore_tools(tools.offered_tools.values())
        for command in list_allowed_commands(added.commands, self._context.contract):
            exploration = CommandExploration(explorer, command, self._deadline)
            if command.name not in self._known_commands:
                self._known_commands.add(command.name)
                exploration.explore_command(tools.explore_tools)
            elif not may_end_host(command):
                exploration.run_declared_lines(_MAX_REPEATED_LINES)
        call_host_tools(explorer, list_reaching_host_tools(self._context.package, inventory, added))
        explorer.run([FOLLOW_UP])
        tools.record_gaps()
        self._generators |= tools.generators
        if new_paths := set(inventory.routes) - self._known_route_paths:
            self._known_route_paths |= new_paths
            _explore_routes(explorer, new_paths)


def _explore_routes(explorer: Explorer, paths: set[str]) -> None:
    routes = PluginRoutes(explorer)

    def list_endpoints() -> list[Endpoint]:
        return [endpoint for endpoint in routes.refresh_endpoints() if endpoint.route.path in paths]

    RouteSearch(routes, routes.create_generator("quince"), list_endpoints).run()
