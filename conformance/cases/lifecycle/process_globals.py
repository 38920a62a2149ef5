"""Built-in functions, environment variables and other state that the whole process shares."""

from functools import partial

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.engine.case import Control, Findings
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.hosts.bridge.records import GlobalChanges
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.instrumentation import PluginToggle
from dsh_conformance.hosts.turn_errors import require_turn
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip

_SHARED_VARIABLES = ("NODE_TLS_REJECT_UNAUTHORIZED", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "DSH_HOME")
_PROCESS_LISTENER_APIS = r"process\.(on|once|addListener|prependListener)\("


@instrumented_case(
    "lifecycle/globals",
    "The plugin must restore what it changes for the whole process.",
    why="The host and every other plugin share the built-in functions, the environment and the working directory.",
    fix="Pass such settings to your own calls. If you must patch something, restore it in a `ctx.effect`.",
    control=Control.BEFORE_ENABLING,
    explained_by=("lifecycle/idle", "lifecycle/unload"),
)
def check_globals(package: Package, mounted: Mounted, session: InstrumentedSession) -> Findings:
    host = session.host
    if not (toggle := session.toggle):
        raise Skip("there is no state without the plugin to compare with")
    require_turn(host)
    changes = host.bridge.get_global_changes()
    create_warning = partial(host.create_finding, action="enable", level="warn")
    if changes.is_cwd_changed:
        yield create_warning("the plugin changes the working directory of the whole process")
    if changes.is_dispatcher_changed:
        yield create_warning("the plugin replaces the dispatcher behind every fetch(), and with it the user's proxy")
    for name in changes.env_names:
        if name.upper() in _SHARED_VARIABLES:
            yield create_warning(f"the plugin sets {name} for the host and every other plugin")
    may_leak = changes.replaced_functions or changes.env_names or source_matches(package, _PROCESS_LISTENER_APIS)
    if mounted.owns_terminal or not may_leak:
        return None
    first, second = _get_changes_while_disabled(host, toggle), _get_changes_while_disabled(host, toggle)
    create_warning = partial(create_warning, action="disable, enable, disable")
    for name, identity in second.replaced_functions.items():
        if first.replaced_functions.get(name, identity) != identity:
            message = f"{name} is replaced again at each enable, and never restored"
            yield host.create_finding(message, action="disable, enable, disable")
        else:
            yield create_warning(f"{name} stays replaced after the plugin was unloaded")
    for name in second.env_names:
        yield create_warning(f"the variable {name} stays changed after the plugin was unloaded")
    for event, listener_count in second.process_listeners.items():
        if listener_count > first.process_listeners.get(event, 0):
            fix = "Call `process.off` in the disposer of a `ctx.effect`."
            yield create_warning(f'each enable leaves one more process.on("{event}") behind', fix=fix)


def _get_changes_while_disabled(host: Host, toggle: PluginToggle) -> GlobalChanges:
    toggle.disable()
    changes = host.bridge.get_global_changes()
    toggle.enable()
    require_turn(host)
    return changes
