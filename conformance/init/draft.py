"""Probe a plugin, and return its contract as commented YAML."""

import re
from typing import Any

import msgspec

from dsh_conformance.contract import FILE_NAME, ContractError, load_contract
from dsh_conformance.contract.serialization import format_flow_yaml
from dsh_conformance.contract.setting import Setting
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.values import generate_examples
from dsh_conformance.fixtures.startup import require_mounted
from dsh_conformance.init.discovery import SettingDiscovery
from dsh_conformance.init.probe import Probe

_COMMENTS_BY_KEY = {
    "values": "Each gave a different prompt.",
    "observe": "A text that only this value's prompt contains. null: none of the other texts appears.",
    "sources": "Highest first, as they behaved.",
    "status": "Must agree with the prompt.",
    "survives": "Of compaction, settings-save, restart and fork. Leave one out if the value should reset.",
    "subagents": "Or separate, inherit or none.",
    "deactivate": "Whole messages that turn it off.",
}
_NO_SETTING_COMMENT = (
    "# No command or config field changed the prompt, so no setting is drafted. If one should have, declare it:",
    "# settings:",
    "#   mode:",
    "#     values: [low, high, off]",
    '#     observe: {prompt: {low: "Mode: low", high: "Mode: high", off: null}}',
    '#     sources: [{session: {set: "/mode {value}"}}, {default: low}]',
)


def draft_contract(context: JobContext) -> str:
    startup = require_mounted(context)
    context.shared.pool.close_sessions(startup.first_spec)
    probe = Probe(context)
    settings = SettingDiscovery(probe).find_settings()
    settings = {re.sub(r"[^\w.-]", "-", name).lstrip(".-"): setting for name, setting in settings.items()}
    discoveries = {
        "commands": [f"/{command.name}" for command in probe.commands],
        "config fields with fixed choices": [field.name for field in probe.config_choices],
        "environment variables read": probe.variables,
        "files read": probe.files,
    }
    settings = {name: setting for name, setting in settings.items() if _is_valid(context, name, setting)}
    discoveries = {kind: names for kind, names in discoveries.items() if names}
    examples = {str(tool.name): generate_examples(tool.parameters, 1) for tool in startup.added.tools}
    return _format_draft(context.release.version, settings, discoveries, examples)


def _is_valid(context: JobContext, name: str, setting: Setting) -> bool:
    """Markers are selected by a heuristic, so the contract reader may reject them."""
    file = context.temp_scope.root / FILE_NAME
    file.write_text(_format_draft(context.release.version, {name: setting}, {}, {}), "utf-8")
    try:
        load_contract(file)
    except ContractError:
        return False
    return True


def _format_draft(
    host: str, settings: dict[str, Setting], discoveries: dict[str, list[str]], examples: dict[str, list[Any]]
) -> str:
    lines = [
        "# Drafted by `dsh-conformance init`. It records what the plugin did, faults included:",
        "# correct it to say what the plugin should do. Every key is optional.",
        "",
        f"host: {format_flow_yaml(host)}",
    ]
    lines += ["", "settings:"] if settings else ["", *_NO_SETTING_COMMENT]
    for name, setting in settings.items():
        lines += [f"  {format_flow_yaml(name)}:", *(f"    {line}" for line in _format_setting(setting))]
    if examples:
        lines += ["", "# Each call listed here must succeed. Give arguments that the tool accepts, then uncomment."]
        lines.append("# tools:")
        lines += [f"#   {format_flow_yaml(name)}: {format_flow_yaml(calls)}" for name, calls in examples.items()]
    if discoveries:
        lines += ["", "# Also seen, for settings and scenarios that you add:"]
        lines += [f"#   {kind}: {format_flow_yaml(names)}" for kind, names in discoveries.items()]
    return "\n".join([*lines, ""])


def _format_setting(setting: Setting) -> list[str]:
    fields = msgspec.to_builtins(setting)
    lines = []
    for key in [key for key in _COMMENTS_BY_KEY if key in fields]:
        lines.append(f"# {_COMMENTS_BY_KEY[key]}")
        if key == "sources":
            lines += ["sources:", *(f"  - {format_flow_yaml(source)[1:-1]}" for source in fields[key])]
        elif key == "observe":
            markers = fields[key]["prompt"].items()
            lines += ["observe:", "  prompt:"]
            lines += [f"    {format_flow_yaml(value)}: {format_flow_yaml(text)}" for value, text in markers]
        else:
            lines.append(f"{key}: {format_flow_yaml(fields[key])}")
    return lines
