"""Mount the plugin with no config, with valid values and with values of the wrong type."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from dsh_conformance.cases.config import MAX_FINDINGS, config_case
from dsh_conformance.engine.case import Findings, SimulatedFailure
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.config_changes import Changes, FieldPath, bisect_failure, combine_values, format_changes
from dsh_conformance.explore.config_fields import get_invalid_value
from dsh_conformance.fixtures.config_tester import ConfigFailure, ConfigTester
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.settings.storage import get_field
from dsh_conformance.system.errors import Skip
from dsh_reports.model import Finding, Level

_NO_SCHEMA = "the plugin exports no Config schema"
_MAX_INVALID_REMOUNTS = 8
_MAX_INVALID_STARTS = 2
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


@config_case(
    "config/defaults",
    "With no config the plugin must mount and complete a turn, or say what it needs.",
    why="A user's patch replaces a row's config whole, so setting one field drops every other that you ship.",
    fix="Give each field of `Config` a default that fits its own rules, or mark it as required.",
)
def check_defaults(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    tester = ConfigTester(context, mounted, session)
    if not session.plugin.main_row.get("config"):
        if tester.schema is None:
            raise Skip("the plugin ships no config and exports no Config schema")
        return "the plugin's row has no config, so every other case ran on the defaults"
    config = tester.get_config()
    required_config = {name: get_field(config, (name,)) for name in context.contract.config}
    # The defaults that apply only when the shipped config is dropped.
    defaults = [
        {field.path: field.schema["default"]}
        for field in tester.fields
        if field.schema.get("default") not in (None, [], {})
        and get_field(required_config, field.path) is None
        and get_field(config, field.path) is not None
    ]
    has_invalid_default = tester.filter_valid([{}], config) and tester.filter_valid(defaults, config) != defaults

    def get_level(failure: ConfigFailure) -> Level | None:
        if failure.stage == "mount" and failure.is_rejection:
            return "fail" if has_invalid_default else None
        return "warn" if tester.schema is None else "fail"

    changes: Changes = {(): required_config}
    failure = tester.find_failure(changes)
    yield from _create_findings(tester, changes, failure, get_level)
    return "the plugin refuses to mount without its shipped config, and says why" if failure else None


@config_case(
    "config/valid",
    "With any value that its schema allows, the plugin must mount and complete a turn, or refuse the value clearly.",
    why="The settings page offers whatever the schema allows.",
    fix="Handle the value, narrow the schema, or throw an error from `apply` that names the field.",
)
def check_valid(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    tester = ConfigTester(context, mounted, session)
    if tester.schema is None:
        raise Skip(_NO_SCHEMA)
    values_by_path = tester.generate_valid_values()
    for field in tester.fields:
        if field.path not in values_by_path:
            context.record_not_exercised(f"config {field.name}")
    if not values_by_path:
        raise Skip("the Config schema has no field for which a safe value can be generated")
    choice_paths = {field.path for field in tester.fields if "enum" in field.schema.get("items", field.schema)}

    def get_level(failure: ConfigFailure, *, has_free_text: bool) -> Level | None:
        # The plugin may rightly expect free text to mean something, such as a URL.
        if has_free_text and failure.stage != "host":
            return "warn" if failure.is_crash else None
        return None if failure.is_rejection else "fail"

    finished_paths: set[FieldPath] = set()
    finding_count = 0
    for combination in combine_values(values_by_path):
        remaining = {path: value for path, value in combination.items() if path not in finished_paths}
        if not (remaining and (first_failure := tester.find_failure(remaining))):
            continue
        # A value that the plugin refuses must not hide the others.
        for changes, failure in bisect_failure(remaining, first_failure, tester.find_failure):
            has_free_text = any(path not in choice_paths and _has_text(value) for path, value in changes.items())
            findings = _create_findings(tester, changes, failure, partial(get_level, has_free_text=has_free_text))
            yield from findings
            finished_paths.update(changes if findings or has_free_text else ())
            if (finding_count := finding_count + len(findings)) >= MAX_FINDINGS:
                return None
    return f"{sum(map(len, values_by_path.values()))} values of {len(values_by_path)} fields"


def _has_text(value: Any) -> bool:
    return any(map(_has_text, value)) if isinstance(value, list) else isinstance(value, str | dict) and bool(value)


@config_case(
    "config/invalid",
    "A value of the wrong type must be refused when the plugin mounts.",
    why="A typing mistake that is let through shows much later, as a failed turn or a setting that does nothing.",
    fix="Export a `Config` schema, from the same module as `apply`, that gives each field its type.",
)
def check_invalid(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    tester = ConfigTester(context, mounted, session)
    schemas = {field.path: field.schema for field in tester.fields}
    if tester.schema is None and isinstance(shipped_config := session.plugin.main_row.get("config"), dict):
        schemas = {(name,): {"type": _JSON_TYPES.get(type(value))} for name, value in shipped_config.items()}
    if not (candidates := [{path: value} for path, schema in schemas.items() if (value := get_invalid_value(schema))]):
        raise Skip(_NO_SCHEMA if tester.schema is None else "the Config schema gives no field a type")

    def get_level(failure: ConfigFailure) -> Level | None:
        return "fail" if failure.stage != "mount" else "warn" if failure.is_crash else None

    accepted, ignored_values = tester.filter_valid(candidates, tester.get_config()), []
    for changes in accepted[: _MAX_INVALID_REMOUNTS if tester.can_remount else _MAX_INVALID_STARTS]:
        failure = tester.find_failure(changes)
        if findings := _create_findings(tester, changes, failure, get_level):
            yield from findings
            return None
        if not (failure or tester.has_logged):
            ignored_values.append(format_changes(changes))
    if ignored_values:
        message = f"the plugin accepts values of the wrong type with no error or warning: {'; '.join(ignored_values)}"
        yield Finding(message, level="warn")
    return f"{len(candidates)} values of the wrong type"


def _create_findings(
    tester: ConfigTester,
    changes: Changes,
    failure: ConfigFailure | None,
    get_level: Callable[[ConfigFailure], Level | None],
) -> list[Finding | SimulatedFailure]:
    """`get_level` returns None for an acceptable failure. A remount can fail for reasons other than `changes`."""

    def apply_level(failure: ConfigFailure | None) -> list[Finding]:
        return [replace(failure.finding, level=level)] if failure and (level := get_level(failure)) else []

    return [
        SimulatedFailure(finding, lambda _: apply_level(tester.find_failure_in_new_host(changes)))
        if tester.simulates_starts and finding.level == "fail"
        else finding
        for finding in apply_level(failure)
    ]
