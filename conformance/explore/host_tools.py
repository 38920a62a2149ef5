"""The host's own tools whose calls reach the plugin's code, through a listener or a provider."""

from dsh_conformance.hosts.inventory import Inventory
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import get_loaded_code
from dsh_fakes.wire import Tool

_OBSERVED_TOOL_NAMES = ("read", "write", "edit", "glob", "grep", "todo_write", "bash")
"""In an order that the host accepts: it refuses to change a file that was not read."""
_TOOL_EVENT_PREFIXES = ("tools/", "fs/")
_TOOL_NAMES_BY_API = {"registerSearchProvider": "web_search", "registerFetchProvider": "web_fetch"}


def list_reaching_host_tools(package: Package, inventory: Inventory, added: Inventory) -> list[Tool]:
    """`inventory` is that of the whole host, and `added` is the plugin's part of it."""
    is_listening = any(listener.event.startswith(_TOOL_EVENT_PREFIXES) for listener in added.listeners)
    sources = get_loaded_code(package).values()
    names = [name for api, name in _TOOL_NAMES_BY_API.items() if any(api in source for source in sources)]
    tools_by_name = {tool.name: tool for tool in inventory.subtract(added).tools}
    return [tools_by_name[name] for name in (*(_OBSERVED_TOOL_NAMES * is_listening), *names) if name in tools_by_name]
