"""What the plugin exposes to other programs: ports of its own, and routes on the host's web server."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import psutil
from msgspec import UNSET
from msgspec.structs import replace

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.endpoints import PLACEHOLDER
from dsh_conformance.explore.exclusions import matches_route
from dsh_conformance.explore.login_probe import LoginProbe
from dsh_conformance.explore.reproduction import NO_CRASHES
from dsh_conformance.explore.request_values import CONVERSATION_QUERY, RequestValues
from dsh_conformance.explore.route_client import Exchange, build_request_step
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession, get_toggle, list_plugin_processes
from dsh_conformance.fixtures.routes import get_routes_skip_reason, open_routes
from dsh_conformance.fixtures.startup import Mounted, WebSession
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.hosts.turn_errors import require_turn

_ASSET_TYPES = ("image/", "font/", "audio/", "video/", "text/css", "text/javascript", "application/javascript")
_MAX_LISTED_PATHS = 12
_LISTEN_ERROR_DELAY_SECONDS = 0.25


# It runs before the config cases, whose values may make the plugin listen on other addresses.
@instrumented_case(
    "lifecycle/ports",
    "A port that the plugin listens on must not be open to other machines, or end a second host that finds it taken.",
    why="Users run a headless task beside the web UI, and a port of your own is not behind the host's login.",
    fix="Listen on 127.0.0.1 and port 0, and handle the server's errors. Better, add a route to the host.",
    control=Control.ATTRIBUTION,
)
def check_ports(mounted: Mounted, session: InstrumentedSession) -> Findings:
    host = session.host
    requests = host.bridge.list_ports()
    ports = [port for port in requests if port.address]
    listeners = [(port.address, port.stack) for port in ports] + [(ip, "") for ip in _list_child_ips(session)]
    for address, stack in listeners:
        if not ipaddress.ip_address(address.partition("%")[0]).is_loopback:
            message = f"the plugin listens on {address}, where other machines can reach it"
            yield host.create_finding(message, action="enable", stack=stack, level="warn", fix="Listen on 127.0.0.1.")
    detail = f"the plugin listens on {len(ports)} port(s) of its own" if ports else None
    if not (fixed := next((port for port in ports if port.port), None)):
        return detail
    action = f"enable the plugin while port {fixed.port} is taken, as it is when a second host runs"
    if toggle := get_toggle(session, mounted):
        session.mark_dirty()
        toggle.disable()
        host.bridge.occupy_next_port()
        try:
            toggle.enable(require_active=False)
            host.assert_alive(_LISTEN_ERROR_DELAY_SECONDS)
            require_turn(host)
        except HostFault as fault:
            # Node.js names the occupied port that was substituted for the plugin's.
            message = re.sub(r"(EADDRINUSE.*:)\d+", rf"\g<1>{fixed.port}", fault.finding.message)
            location = fault.finding.location or host.home.find_plugin_location(fixed.stack)
            yield replace(fault.finding, message=message, action=action, location=location)
            return None
        if any(port.address for port in host.bridge.list_ports()[len(requests) :]):
            return detail
    message = f"the plugin listens on the fixed port {fixed.port}, which only one host at a time can have"
    yield host.create_finding(message, action=action, stack=fixed.stack, level="warn")


def _list_child_ips(session: Session) -> Iterator[str]:
    for child in list_plugin_processes(session):
        with suppress(psutil.Error):
            sockets = child.net_connections("tcp")
            yield from (socket.laddr[0] for socket in sockets if socket.status == psutil.CONN_LISTEN and socket.laddr)


# It runs before any case sends a generated body.
@case(
    "lifecycle/route-errors",
    "The plugin's HTTP route handlers must not throw on a GET request, with or without a login.",
    why="The host turns the error into a bare status code, so the page that called the route fails with no reason.",
    fix="Validate the request, and return an error response for one that you cannot serve.",
    control=Control.ATTRIBUTION,
    isolation=Isolation.CONVERSATION,
    skip_if=get_routes_skip_reason,
    explained_by=("lifecycle/idle",),
)
def check_route_errors(context: JobContext, session: WebSession) -> Findings:
    with open_routes(context, session) as routes:
        for endpoint in routes.endpoints:
            is_certain = endpoint.origin != "guess" and not PLACEHOLDER.search(endpoint.path)
            if endpoint.method != "GET" or endpoint.may_end_host or not is_certain:
                continue
            for is_logged_in, query in product(
                [True] if endpoint.is_behind_login else [True, False], ({}, CONVERSATION_QUERY)
            ):
                step = build_request_step(endpoint, RequestValues(query=query), is_logged_in=is_logged_in)
                host = routes.explorer.state.host
                notice_index = len(host.notices)
                response = routes.send(endpoint, step).response
                # A `webServer` route declares no methods. One that reads a request body is not meant for GET.
                errors = [
                    item
                    for item in host.notices[notice_index:]
                    if item.kind == "route-error" and not item.data["readsBody"]
                ]
                for error in errors:
                    action = render_steps([replace(step, within=UNSET), NO_CRASHES])
                    yield host.create_finding(
                        f"a route handler threw: {error.message}", action=action, stack=error.stack
                    )
                if errors or response.is_open:
                    break
        yield from routes.explorer.report_failures()


def _is_asset(read: Exchange) -> bool:
    """A browser fetches a web manifest without cookies, so it must be public."""
    is_manifest = "manifest+json" in read.response.content_type or (
        isinstance(read.data, dict)
        and bool(read.data.keys() & {"start_url", "icons"})
        and "manifest" in read.endpoint.path
    )
    return is_manifest or read.response.content_type.startswith(_ASSET_TYPES)


@case(
    "lifecycle/routes",
    "Without a login, the plugin's HTTP routes must not serve the user's private text, or change the plugin's state.",
    why="A route on `webServer` is outside the host's login, so any program or user on the machine can call it.",
    fix="Register it with `ctx.connection.fetch.register`, or reject what `ctx.connection.requestRejection` rejects. "
    "List routes that are meant to be open in `public-routes`.",
    control=Control.ATTRIBUTION,
    isolation=Isolation.CONVERSATION,
    skip_if=get_routes_skip_reason,
    explained_by=("lifecycle/idle",),
)
def check_routes(context: JobContext, session: WebSession) -> Findings:
    def is_public(path: str) -> bool:
        return matches_route(path, context.contract.public_routes)

    with open_routes(context, session) as routes:
        anonymous, user = (routes.create_generator(prefix, is_text_only=True) for prefix in ("medlar", "quince"))
        probe = LoginProbe(routes, routes.endpoints, anonymous, user, is_public)
        exposures = probe.run(may_write=not get_exploration_skip_reason(context))
        host = session.home.hosts[-1]
        yield from (host.create_finding(item.message, action=render_steps(item.steps)) for item in exposures)
        reported_routes = {exposure.endpoint.route.path for exposure in exposures}
        reads = (read for read in probe.open_reads if not _is_asset(read))
        endpoints = (read.endpoint for read in reads if read.endpoint.route.path not in reported_routes)
        if paths := list(dict.fromkeys(endpoint.path for endpoint in endpoints if not is_public(endpoint.path))):
            rest = f" and {len(paths) - _MAX_LISTED_PATHS} more" if len(paths) > _MAX_LISTED_PATHS else ""
            message = f"no login is needed for {', '.join(paths[:_MAX_LISTED_PATHS])}{rest}"
            yield host.create_finding(message, action="GET with no login", level="warn")
        yield from routes.explorer.report_failures()
