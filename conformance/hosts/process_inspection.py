"""The processes of a home, and their listening addresses."""

from contextlib import suppress
from urllib.parse import urlsplit

import psutil

from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.network import list_bound_addresses


def list_child_commands(home: Home) -> list[str]:
    """The command line of each live process that any host of this home has started."""
    hosts = {host.process.handle for host in home.hosts}
    lines = []
    for process in home.temp_scope.list_processes():
        with suppress(psutil.Error):
            lines += [] if process in hosts else [" ".join(process.cmdline())]
    return lines


def list_listening_addresses(home: Home) -> list[str]:
    """Each address on which a host or its children listen, except the web UI's."""
    web_hosts = [host for host in home.hosts if home.profile == "web" and host.process.exit_code is None]
    web_ui_ports = {urlsplit(host.get_web_url()).port for host in web_hosts}
    addresses = list_bound_addresses(home.temp_scope, "inet")
    return sorted({f"{ip}:{port}" for ip, port in addresses if port not in web_ui_ports})
