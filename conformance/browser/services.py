"""Answer the page's requests to a hard-coded URL from a fake service."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

lazy from playwright.sync_api import Error, Page, Route

from dsh_fakes.services import FakeService, Received, ServiceRegistry, get_address


def build_url_pattern(service: FakeService) -> re.Pattern[str]:
    """Match the URLs of `service` as the browser spells them, which is without a default port."""
    host, port = service.address
    host_pattern = r"(localhost|127\.0\.0\.1|\[::1\])" if host == "localhost" else re.escape(host)
    port_pattern = f"(:{port})?" if port in (80, 443) else f":{port}"
    scheme, prefix = urlsplit(service.url).scheme, re.escape(service.path_prefix)
    return re.compile(f"^{scheme}://{host_pattern}{port_pattern}{prefix}([/?]|$)")


def answer_route(page: Page, services: ServiceRegistry, route: Route) -> None:
    """Playwright answers the CORS preflight, and allows the page's origin unless the reply has that header."""
    request = route.request
    received = Received.parse(request.method, request.url, request.headers, request.post_data_buffer or b"")
    service = services.find_service(get_address(request.url), received.path)
    # The page may close during a delay.
    with suppress(Error):
        if not service or service.take_refusal():
            route.abort("connectionrefused")
        elif not (response := service.take_response(received)).stall:
            page.wait_for_timeout(response.delay * 1000)
            if response.disconnect or response.refuse:
                route.abort("connectionreset")
            else:
                route.fulfill(status=response.status, headers=response.headers, body=response.body)
