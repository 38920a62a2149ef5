"""The config of the plugin's main row, as its Config schema describes it."""

from functools import partial

from dsh_conformance.cases.lifecycle import instrumented_case
from dsh_conformance.engine.case import Control
from dsh_conformance.fixtures.startup import Mounted

MAX_FINDINGS = 3


def _skip_without_main_row(mounted: Mounted) -> str | None:
    plugin = mounted.spec.plugin
    if not (plugin and any(row.id == plugin.main_row_id and row.state == "active" for row in mounted.plugin_rows)):
        return "the plugin has no row that a user can configure"
    module_name = str(plugin.main_row.get("name"))
    is_host_package = module_name.startswith("@deepseek-ai/") and not module_name.startswith(plugin.package.name)
    return "the plugin's row loads a package of the host" if is_host_package else None


config_case = partial(instrumented_case, control=Control.NORMAL_USE, skip_if=_skip_without_main_row)
