"""Every method of every route, with generated queries and bodies."""

from collections.abc import Iterator

from msgspec.structs import replace

from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action, ModelReply
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.budget import TIME_LIMIT_SECONDS
from dsh_conformance.explore.route_search import RouteSearch
from dsh_conformance.fixtures.routes import PluginRoutes, get_route_exploration_skip_reason, open_routes
from dsh_conformance.fixtures.startup import WebSession
from dsh_conformance.hosts.home_files import get_file_times
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_fakes.agent import ECHO_TOOL
from dsh_reports.model import Finding

_TURN = Action(say=PROMPT, model=[ModelReply(call=ECHO_TOOL, arguments={"text": "sample"})])
_RESTART_FIX = "Validate a request before you store it, and fall back to defaults for stored data that is not valid."


@case(
    "explore/routes",
    "No request may end or hang the host, or keep it from restarting, and a route must accept its own output.",
    why="Every button of the plugin's pages calls a route, and one uncaught error ends every open conversation.",
    fix="Validate the request, return an error response, and catch errors in work that outlives the response.",
    control=Control.ATTRIBUTION,
    isolation=Isolation.CONVERSATION,
    skip_if=get_route_exploration_skip_reason,
    explained_by=("lifecycle/idle",),
    disturbs_host=True,
)
def check_route_exploration(context: JobContext, session: WebSession) -> Findings:
    with open_routes(context, session) as routes:
        session.mark_dirty()
        explorer = routes.explorer
        explorer.run([_TURN], level=lambda _: None)
        file_times = get_file_times(session.home)
        search = RouteSearch(routes, routes.create_generator("damson"), routes.refresh_endpoints)
        search.run()
        has_stored_data = get_file_times(session.home) != file_times
        # What follows depends on generated bodies, so only the end of the host fails.
        explorer.run(
            [_TURN], level=lambda finding: routes.get_exit_level(finding, default="warn" if finding.location else None)
        )
        if has_stored_data:
            yield from _restart_host(routes, search)
        search.request_exits()
        if untried := [] if explorer.is_exhausted else search.list_untried_endpoints():
            context.record_not_exercised(
                f"{', '.join(map(str, untried))}: route exploration ended after {TIME_LIMIT_SECONDS} s"
            )
        yield from explorer.report_failures()
    return f"{routes.request_count} requests; {len(search.list_answering_endpoints())} endpoints accepted one"


def _restart_host(routes: PluginRoutes, search: RouteSearch) -> Iterator[Finding]:
    explorer = routes.explorer
    explorer.run(["restart"], level=lambda finding: routes.get_exit_level(finding, default="warn"), fix=_RESTART_FIX)
    session = explorer.session
    errors = session.host.find_broken_rows(explorer.replay_spec.row_ids) if session.is_running else []
    reads = [*(read.step, Action(expect="result")) for read in search.list_successful_reads()[:1]]
    for error in errors:
        message, action = f"after a restart, {error.message}", render_steps([*explorer.history, *reads])
        yield replace(error, message=message, action=action, level="warn", fix=_RESTART_FIX)
    if not errors:
        search.repeat_reads()
