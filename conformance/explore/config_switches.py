"""The booleans and enums of a config, and the few combinations that give each of them every other value."""

import re
from typing import Any

from dsh_conformance.explore.config_changes import Changes, combine_values
from dsh_conformance.explore.config_fields import Field, list_fields
from dsh_conformance.explore.names import normalize_name
from dsh_conformance.explore.values import Schema
from dsh_conformance.packages.config_flags import find_config_flags
from dsh_conformance.packages.package import Package
from dsh_conformance.settings.storage import get_field

_DISABLING_NAME = re.compile(r"\b(disabled?|skip|no|dry|readonly|read only|paused?|muted?|offline)\b")
_ENABLING_NAME = re.compile(r"\b(enabled?|active)\b")
_DISABLING_VALUES = ("off", "none", "never", "disabled")
_DEVICE_NAME = re.compile(r"\b(desktop|screenshots?|clipboard|camera|microphone)\b")


def is_safe_switch(field: Field) -> bool:
    """Confinement covers files, processes and the network, but not the user's screen or devices."""
    return not (field.may_have_external_effect or _DEVICE_NAME.search(normalize_name(field.name)))


def list_switches(schema: Schema | None, package: Package, config: dict[str, Any]) -> list[Field]:
    """Without a `schema`, the switches are the booleans in `config` and those that the source has defaults for."""
    if schema is None:
        flags = find_config_flags(package) | {(key,): value for key, value in config.items() if type(value) is bool}
        return [Field(path, {"type": "boolean", "default": value}, False) for path, value in flags.items()]
    return [field for field in list_fields(schema) if field.schema.get("type") == "boolean" or field.schema.get("enum")]


def list_combinations(switches: list[Field], config: dict[str, Any]) -> list[Changes]:
    """Return at most nine sets of changes to `config`, however many `switches` there are.

    The first turns on every feature that is off. What turns a feature off would hide the other switches, so it is last.
    """
    enabling: Changes = {}
    options: Changes = {}
    disabling: Changes = {}
    choices = {}
    for field in switches:
        current, words = get_field(config, field.path), normalize_name(field.name)
        values = field.list_valid_values(current)
        if field.schema.get("type") != "boolean":
            disabling.update((field.path, value) for value in values if value in _DISABLING_VALUES)
            choices[field.path] = [value for value in values if value not in _DISABLING_VALUES]
        elif True in values:
            (disabling if _DISABLING_NAME.search(words) else enabling)[field.path] = True
        else:
            changes = (
                disabling if _ENABLING_NAME.search(words) else enabling if _DISABLING_NAME.search(words) else options
            )
            changes[field.path] = False
    combinations = [enabling, *(enabling | changes for changes in combine_values(choices)), options, disabling]
    return [changes for changes in combinations if changes]
