"""The replies that stand in for a service that no contract describes, and the origins that they are served at."""

import re
from collections.abc import Iterable

from dsh_conformance.contract.services import find_url_error
from dsh_conformance.contract.steps import Action, ServiceResponse
from dsh_fakes.agent import Notice
from dsh_fakes.services import normalize_host

_MAX_ORIGINS = 32
_HTTP_CLIENT_FRAME = re.compile(r"undici|node:_http_|node:https?:")
_ITEM = {"id": "1", "name": "Sample", "title": "Sample", "url": "https://sample.invalid/1", "text": "Sample text."}


def _build_error(status: int, message: str, **headers: str) -> ServiceResponse:
    return ServiceResponse(status=status, headers=headers, json={"error": {"message": message}})


REFUSAL = ServiceResponse(refuse=True)
ERROR_REPLIES = (
    _build_error(500, "Internal Server Error"),
    ServiceResponse(headers={"content-type": "application/json"}, text='{"data": ['),
    _build_error(401, "Unauthorized"),
    _build_error(429, "Too Many Requests", **{"retry-after": "0"}),
)
STALL = ServiceResponse(stall=True, stop=True)
SHORT_STALL = ServiceResponse(stop=True, delay=0.2, disconnect=True)
SUCCESS = ServiceResponse(
    json={
        "ok": True,
        "success": True,
        "code": 0,
        "data": [_ITEM],
        "results": [_ITEM],
        "items": [_ITEM],
        "choices": [{"message": {"role": "assistant", "content": _ITEM["text"]}, "finish_reason": "stop"}],
        "content": [{"type": "text", "text": _ITEM["text"]}],
    }
)
"""It has the fields of common search, list and model APIs."""


def list_origins(notices: Iterable[Notice], code: Iterable[str]) -> list[str]:
    """Return the HTTP origin of each blocked connection in `notices`.

    A loopback port that is not written in `code` is left out: it may be that of the plugin's own child process.
    """
    origins = set()
    for notice in (notice for notice in notices if notice.kind == "connection"):
        host, _, port = notice.message.rpartition(":")
        if notice.data == "dns":
            origins.add(f"https://{host}")
        elif _HTTP_CLIENT_FRAME.search(notice.stack):
            if normalize_host(host) == "localhost" and not any(port in source for source in code):
                continue
            scheme, default_port = ("https", "443") if notice.data == "tls" else ("http", "80")
            authority = f"[{host}]" if ":" in host and "[" not in host else host
            origins.add(f"{scheme}://{authority}{'' if port == default_port else f':{port}'}")
    return sorted(origin for origin in origins if not find_url_error(origin))[:_MAX_ORIGINS]


def build_serve_steps(origins: Iterable[str], reply: ServiceResponse) -> list[Action]:
    return [Action(serve=origin, replies=[reply]) for origin in origins]
