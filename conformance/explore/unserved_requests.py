"""The page's requests that no route of the plugin or the host serves."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from dsh_conformance.browser.web_ui import WebUi
from dsh_conformance.explore.endpoints import match_route
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import find_locations, get_client_code

UNSERVED_FIX = "Correct the path or the method in the client, or register the route in the plugin's host half."


def take_unserved_requests(ui: WebUi, package: Package) -> Iterator[tuple[str, str]]:
    """Yield a message and a location for each since the last call. A handler may answer 404 for its own reasons."""
    responses, ui.tab.responses = ui.tab.responses, []
    requests = {(item.request.method, urlsplit(item.url)) for item in responses if item.status in (404, 405)}
    own_requests = sorted({(method, url.path) for method, url in requests if url.netloc == urlsplit(ui.tab.url).netloc})
    routes = ui.host.bridge.list_routes() if own_requests else []
    for method, path in own_requests:
        route = match_route([route for route in routes if route.path != "/api"], path)
        if route and method in (route.methods or [method]):
            continue
        # The host's own client asks for optional resources too.
        names = [name for name in reversed(path.split("/")) if len(name) > 3]
        patterns = (re.compile(rf"""["'`/]{re.escape(name)}["'`/?]""") for name in names)
        if location := next(
            (line for pattern in patterns for line, _ in find_locations(pattern, get_client_code(package))), ""
        ):
            yield f"the client requests {method} {path}, which no route serves", location
