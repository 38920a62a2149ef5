"""Hosts in which the plugin's handles are tracked, and in which it can be enabled and disabled."""

import json
from collections.abc import Sequence

import psutil

from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.turn_errors import require_turn
from dsh_conformance.packages.patches import Patch

_DISABLED_EXPRESSION = {"__jsExpr": "!globalThis[Symbol.for('dsh-conformance.enabled')]"}


def build_instrumentation_env(home: HomeDirectory) -> dict[str, str]:
    directories = filter(None, (home.profile_directory, home.plugin_directory))
    return {"CONFORMANCE_PLUGIN_DIRECTORIES": json.dumps([str(directory) for directory in directories])}


def build_disable_patches(row_ids: Sequence[str]) -> list[Patch]:
    """Keep rows disabled until PluginToggle enables them. Unlike a live update, this survives a profile reload."""
    return [{"id": row_id, "disabled": _DISABLED_EXPRESSION} for row_id in row_ids]


class PluginToggle:
    """Records a host whose plugin rows are still disabled, so that the host is its own control."""

    def __init__(self, host: Host, row_ids: Sequence[str]) -> None:
        self._host = host
        self._row_ids = row_ids
        self.first_agent = require_turn(host)
        self.control_inventory = host.bridge.get_inventory(self.first_agent.id)
        self.control_processes: list[psutil.Process] = host.temp_scope.list_processes()
        host.bridge.record_globals()

    def enable(self, *, require_active: bool = True) -> None:
        """With `require_active`, raise HostFault if a row does not become active."""
        self._host.transcript.append("enable the plugin")
        self._host.bridge.set_rows_enabled(self._row_ids, is_enabled=True)
        if require_active:
            self._host.require_active_rows(self._row_ids)

    def disable(self) -> None:
        self._host.transcript.append("disable the plugin")
        self._host.bridge.set_rows_enabled(self._row_ids, is_enabled=False)
