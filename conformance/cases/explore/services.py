"""The plugin's use of outside services that refuse, fail or stall."""

import re
from dataclasses import dataclass
from typing import Annotated

from dsh_conformance.contract.steps import Action
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import fixture
from dsh_conformance.explore.explored_uses import Use, interleave_uses
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.placeholders import find_placeholder_config, find_placeholder_env, list_placeholder_setups
from dsh_conformance.explore.service_exploration import ServiceExploration
from dsh_conformance.explore.service_replies import (
    list_origins,
)
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.explored_uses import get_explored_uses
from dsh_conformance.fixtures.startup import Mounted, PluginSession
from dsh_conformance.fixtures.usage import use_plugin
from dsh_conformance.packages.source import get_loaded_code
from dsh_conformance.system.errors import Skip

_MAX_USES = 32
"""Beyond this, each tool and command is used only once."""
_HTTP_CLIENT = re.compile(r"""\bfetch\b|\bWebSocket\b|["'](node:)?(https?|undici)["']""")


@dataclass(frozen=True)
class ServicePlan:
    setups: list[list[Action]]
    """The steps that set the placeholders, in the order in which they are tried."""
    uses: list[Use]
    code: list[str]


@fixture(after=(use_plugin,))
def plan_service_faults(context: JobContext, mounted: Mounted) -> ServicePlan:
    """Raise Skip unless the plugin has called a service, or may do so with a placeholder."""
    if reason := get_exploration_skip_reason(context):
        raise Skip(reason)
    if mounted.owns_terminal:
        raise Skip("the plugin is an app that owns the terminal")
    package, plugin, home = context.package, mounted.spec.plugin, mounted.host.home
    assert plugin
    client_file = package.resolve_export("./client") if package.has_client else None
    code = [source for file, source in get_loaded_code(package).items() if file != client_file]
    has_client = package.manifest.get("dependencies") or any(map(_HTTP_CLIENT.search, code))
    # A contract with services says itself how the plugin reaches them.
    searched_code = code if has_client and not context.contract.services else []
    env = find_placeholder_env(searched_code, home.env)
    config = plugin.initial_config
    changes = find_placeholder_config(searched_code, mounted.config_schema, config) if searched_code else {}
    uses = get_explored_uses(context, mounted)
    has_connected = list_origins(mounted.notices, code) or any("connection" in use.notice_kinds for use in uses)
    if not (env or changes or has_connected):
        raise Skip("the plugin calls no service that the contract does not declare")
    uses = [use for use in uses if "connection" in use.notice_kinds or not use.has_crashed]
    if not (env or changes):
        uses = [use for use in uses if "connection" in use.notice_kinds or use.is_basic]
    uses = interleave_uses(sorted(uses, key=lambda use: "connection" not in use.notice_kinds))
    use_count = max(_MAX_USES, len({use.label for use in uses}))
    return ServicePlan(list_placeholder_setups(env, changes, config), uses[:use_count], code)


@case(
    "explore/services",
    "The plugin must survive a service that refuses the connection, fails, sends a malformed body or stalls.",
    why="Every service is down at times, and users go offline. One unhandled rejection ends the host.",
    fix="Catch the errors of each request, check the status and the body before you use them, and return an error "
    "result. To give the service its real replies, declare it under `services` in conformance.yml.",
    control=Control.ATTRIBUTION,
)
def check_services(
    context: JobContext, mounted: Mounted, plan: Annotated[ServicePlan, plan_service_faults], session: PluginSession
) -> Findings:
    for setup in plan.setups:
        with Explorer(context, session, mounted.spec) as explorer:
            exploration = ServiceExploration(explorer, plan.code)
            if exploration.start_plugin(setup):
                exploration.discover_calls(plan.uses)
                exploration.inject_faults()
                exploration.answer_calls(mounted.added.tools)
                break
        context.record_not_exercised("some code that needs a key or a URL: the plugin rejected the placeholder values")
        session.reset()
    findings = [*explorer.report_failures(), *filter(None, [exploration.ignored_stop])]
    yield from findings
    if not (exploration.origins or findings):
        raise Skip("the plugin called no service, even with placeholder keys")
    return ", ".join(sorted(exploration.origins))
