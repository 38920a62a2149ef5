"""The fake services of one home, and the connections that are redirected to them."""

import json
from collections.abc import Mapping, Sequence

from msgspec import UNSET, Struct

from dsh_conformance.contract.services import Service
from dsh_conformance.contract.steps import ServiceResponse
from dsh_conformance.contract.variables import expand_variables
from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.network import ConnectionAttempt
from dsh_fakes.services import PRE_SHARED_KEY, FakeService, Response, ServiceRegistry, normalize_host

_ADDRESS_PREFIX = "203.0.113."
"""A range that is reserved for documentation. A lookup of a service's host name returns an address in it."""


class Redirect(Struct, omit_defaults=True, rename="camel"):
    """How bridge/guard.js completes a connection attempt or a lookup that a fake service answers."""

    port: int = 0
    pre_shared_key: str = ""
    address: str = ""
    is_refused: bool = False


def start_services(services: Mapping[str, Service], home: HomeDirectory) -> None:
    for name, service in services.items():
        _start_service(name, service.url, home)
    reset_services(services, home)


def _start_service(name: str, url: str | None, home: HomeDirectory) -> FakeService:
    service = home.services[name] = FakeService(url=url, registry=home.services)
    home.temp_scope.cleanup_callbacks.append(service.close)
    home.open_ports.add(service.port)
    return service


def get_service(name_or_url: str, home: HomeDirectory) -> FakeService:
    """Return the service with that name or URL. One is started for a URL that has none."""
    return home.services.find_by_name_or_url(name_or_url) or _start_service(name_or_url, name_or_url, home)


def reset_services(services: Mapping[str, Service], home: HomeDirectory) -> None:
    """Restore the replies of `services`, and stop every other service of `home`."""
    for name, service in list(home.services.items()):
        if name in services:
            service.clear_requests()
            service.set_responses(build_responses(services[name].replies, home.variables))
        else:
            home.open_ports.discard(service.port)
            home.services.pop(name).close()


def find_redirect(attempt: ConnectionAttempt, services: ServiceRegistry) -> Redirect | None:
    """Return None unless `attempt` is for one of `services`."""
    hosts = dict.fromkeys(service.address[0] for service in list(services.values()))
    hosts_by_address = {f"{_ADDRESS_PREFIX}{index}": host for index, host in enumerate(hosts, 1)}
    host = hosts_by_address.get(attempt.host) or normalize_host(attempt.host)
    if attempt.protocol == "dns":
        return next((Redirect(address=address) for address, name in hosts_by_address.items() if name == host), None)
    if attempt.protocol == "udp" or not (matches := services.list_at_address((host, attempt.port))):
        return None
    if any(service.take_refusal() for service in matches):
        return Redirect(is_refused=True)
    return Redirect(matches[0].port, PRE_SHARED_KEY.decode())


def build_responses(responses: Sequence[ServiceResponse], variables: Mapping[str, str]) -> list[Response]:
    return [_build_response(response, variables) for response in responses]


def _build_response(response: ServiceResponse, variables: Mapping[str, str]) -> Response:
    if response.json is UNSET:
        body, content_type = expand_variables(response.text or "", variables), "text/plain; charset=utf-8"
    else:
        value = expand_variables(response.json, variables)
        body, content_type = json.dumps(value, ensure_ascii=False), "application/json"
    headers = {"content-type": content_type}
    headers |= {name.lower(): expand_variables(text, variables) for name, text in response.headers.items()}
    faults = {name: getattr(response, name) for name in ("delay", "disconnect", "refuse", "stall", "stop")}
    return Response(response.method, response.path, response.status, headers, body, **faults)
