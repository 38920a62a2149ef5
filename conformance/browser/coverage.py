"""V8's precise coverage of the plugin's client in one tab."""

import hashlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
lazy from playwright.sync_api import Error

from dsh_conformance.browser.clients import Client
from dsh_conformance.browser.tab import Tab
from dsh_conformance.hosts.coverage import ExecutedCode, ScriptCoverage, V8Function
from dsh_conformance.hosts.host import Host

_TIMEOUT_MS = 5000


class _Script(Struct):
    url: str
    functions: list[V8Function]


class ClientCoverageProbe:
    """Create it before the page loads."""

    def __init__(self, tab: Tab, client: Client, plugin_directory: Path, executed_code: ExecutedCode) -> None:
        self._tab, self._client, self._directory, self._executed_code = tab, client, plugin_directory, executed_code
        with tab.translate_errors():
            self._session = tab.cdp_session
            self._session.send("Profiler.enable")
            self._session.send("Profiler.startPreciseCoverage", {"callCount": True, "detailed": True})

    def collect(self) -> None:
        """Add what has run since the last call. A page that froze or crashed adds nothing."""
        if self._tab.is_unresponsive:
            return
        with suppress(Error):
            # A CDP call has no timeout. This one is answered even in an infinite loop, and prevents a new one.
            self._session.send("Emulation.setScriptExecutionDisabled", {"value": True})
            expression = "(id) => window.__conformance?.getScriptOffsets(id) ?? {}"
            handle = self._tab.page.wait_for_function(expression, arg=self._client.package, timeout=_TIMEOUT_MS)
            offsets_by_url = handle.json_value()
            scripts = msgspec.convert(self._session.send("Profiler.takePreciseCoverage")["result"], list[_Script])
            for script in scripts:
                if path := self._client.file if script.url in offsets_by_url else self._find_chunk(script.url):
                    self._add_script(path, script, offsets_by_url.get(script.url, 0))
            self._session.send("Emulation.setScriptExecutionDisabled", {"value": False})

    def _find_chunk(self, url: str) -> str | None:
        directory, _, name = urlsplit(url).path.rpartition("/")
        is_chunk = directory.endswith(f"/plugins/{self._client.package}") and name.endswith(".js")
        return str(PurePosixPath(self._client.file).with_name(name)) if is_chunk else None

    def _add_script(self, path: str, script: _Script, offset: int) -> None:
        with suppress(OSError):
            sha256 = hashlib.sha256((self._directory / path).read_bytes()).hexdigest()
            self._executed_code.add_scripts([ScriptCoverage(path, sha256, script.functions, offset)])


def start_client_coverage(tab: Tab, host: Host, clients: list[Client]) -> ClientCoverageProbe | None:
    """Return None if `host` is not measured, or its plugin has no client."""
    client = next((client for client in clients if client.package == host.home.plugin_name), None)
    if not (client and host.coverage_probe and host.home.plugin_directory):
        return None
    return ClientCoverageProbe(tab, client, host.home.plugin_directory, host.coverage_probe.collector.client)
