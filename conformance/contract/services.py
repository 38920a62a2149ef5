"""What a plugin talks to besides the host: fake HTTP services, and the terminal."""

import re
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta

from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.contract.sources import EnvName
from dsh_conformance.contract.steps import PAGE_VERBS, Action, Keys, ServiceResponse, Step, get_step_kind

ServiceName = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_SERVICE_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?(/[^\s?#*]*)?")


class Service(Keys, frozen=True):
    """A fake HTTP service. `$NAME`, for the service's own name, stands for its URL."""

    url: str | None = None  # a URL in the plugin's code: an origin, or an origin and a path prefix
    replies: list[ServiceResponse] = []
    config: dict[str, Any] = {}  # fields of the plugin's row that point it at the service
    env: dict[EnvName, str] = {}  # or variables that do

    def __post_init__(self) -> None:
        if self.url is not None and (message := find_url_error(self.url)):
            raise ValueError(message)


def find_url_error(url: str) -> str | None:
    """Return an error message unless `url` is an HTTP origin with an optional path prefix."""
    with suppress(ValueError):
        if _SERVICE_URL.fullmatch(url) and urlsplit(url).port != 0:
            return None
    return (
        f'"{url}" is not the URL of a service. Expected http:// or https://, a host name, and an optional port and '
        "path, with no query, wildcard or password: https://api.example.com/v1"
    )


class Terminal(Keys, frozen=True):
    """Declares that the plugin is the app: it owns stdin and stdout."""

    args: list[str] = []  # put before those of every `start`
    prompt: str | None = None  # what it prints when it is ready for a line


_TERMINAL_ONLY = ("start", "type", "end-input", "expect: output", "expect: transcript", "expect: exit")
_CONVERSATION_STEPS = ("say", "command", "switch", "fork", "compact", "demo", "use-model", "update")
_NOT_FOR_TERMINAL = (*_CONVERSATION_STEPS, "request", "expect: page", *PAGE_VERBS)


def find_step_error(step: Step, services: dict[str, Service], terminal: Terminal | None) -> str | None:
    """Return an error message if `step` needs a service or a terminal mode that the contract does not declare."""
    kind = get_step_kind(step)
    if terminal is None and kind in _TERMINAL_ONLY:
        return f'"{kind}" is for terminal bundles. Declare one with "terminal: {{}}".'
    if terminal is not None and kind in _NOT_FOR_TERMINAL:
        return f'"{kind}" is not for terminal bundles, which are driven by "start" and "type".'
    if isinstance(step, Action) and kind in ("serve", "expect: requests"):
        name = step.serve or step.of_text
        if "://" in name:
            return find_url_error(name)
        if name not in services:
            return f'there is no service "{name}". {format_suggestion(name, services, "services")}'
    return None
