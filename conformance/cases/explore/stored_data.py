"""What the user saved must survive a restart of the host, and an update of the plugin."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action
from dsh_conformance.engine.attempt import get_first_attempt, list_cases_of
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import fixture
from dsh_conformance.explore.endpoints import Endpoint
from dsh_conformance.explore.exploration_log import ExploredSteps, get_exploration_log
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.names import split_words
from dsh_conformance.explore.package_records import find_package_record
from dsh_conformance.explore.request_values import is_pair, list_leaves
from dsh_conformance.explore.route_client import Exchange, build_request_step
from dsh_conformance.fixtures.confinement import get_exploration_skip_reason
from dsh_conformance.fixtures.routes import PluginRoutes, get_route_exploration_skip_reason, open_routes
from dsh_conformance.fixtures.startup import WebSession, get_web_spec
from dsh_conformance.fixtures.usage import Usage
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.home_files import get_file_times, read_changed_files
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.packages.source import source_matches
from dsh_conformance.system.errors import Skip
from dsh_conformance.system.waiting import wait_until
from dsh_reports.model import Level

_TRANSIENT_WORDS = {"session", "conversation", "runtime", "temporary", "temp", "draft", "preview", "override", "test"}
_SETTINGS_SLOTS = r"""['"`](settings\.(section|plugins\.tab)|plugins\.bundle\.config)['"`]"""
_SAVE_TIMEOUT_SECONDS = 3
"""How long a plugin may defer a write."""
_MAX_SAVE_ATTEMPTS = 6


@dataclass(frozen=True)
class _SavedValue:
    write: Exchange
    read: Exchange
    field: str
    old_value: Any
    new_value: Any
    names: set[str]
    """Of all the settings in the response."""

    def is_written(self, home: Home, file_times: dict[Path, int]) -> bool:
        """Whether a file that changed since `file_times` has the value or any of the settings, or is binary."""
        contents = read_changed_files(home, file_times)
        needles = [text.encode() for text in (*self.names, *[self.new_value] * isinstance(self.new_value, str))]
        return any(b"\0" in content or any(needle in content for needle in needles) for content in contents.values())


@case(
    "explore/saved-settings",
    "A setting that was saved through a route must still have its value after a restart.",
    why="The page says that it has saved the setting, and the user finds the default again the next day.",
    fix="Save it through the host's settings service, or in a file under `ctx.get('dshHomePath')`.",
    control=Control.NORMAL_USE,
    isolation=Isolation.CONVERSATION,
    skip_if=get_route_exploration_skip_reason,
    disturbs_host=True,
)
def check_saved_settings(context: JobContext, session: WebSession) -> Findings:
    with open_routes(context, session) as routes:
        explorer, saved_count, unsaved = routes.explorer, 0, []
        for reader, writer in _list_settings_endpoints(routes.endpoints):
            host, file_times = explorer.state.host, get_file_times(session.home)
            notice_index = len(host.notices)
            if not (saved := _save_value(routes, reader, writer)):
                continue
            saved_count += 1
            is_written = wait_until(partial(saved.is_written, session.home, file_times), _SAVE_TIMEOUT_SECONDS)
            # The plugin may keep its settings in a service that it could not reach.
            if not (is_written or host.was_action_refused(notice_index)):
                unsaved.append((saved, file_times))
        if not saved_count:
            raise Skip("no route was seen to save a setting")
        if unsaved and explorer.run(["restart"], level=lambda _: None).is_complete:
            # Only a settings page shows that users expect the value to last.
            level: Level = "fail" if source_matches(context.package, _SETTINGS_SLOTS) else "warn"
            for saved, file_times in unsaved:
                read = routes.send(saved.read.endpoint, saved.read.step)
                is_reverted = read.is_success and _get_values(read).get(saved.field) == saved.old_value
                if is_reverted and not saved.is_written(session.home, file_times):
                    message = (
                        f"{saved.write.endpoint} saved `{saved.field}` as {json.dumps(saved.new_value)} in no file. "
                        f"After a restart, {read.endpoint} returns {json.dumps(saved.old_value)} again"
                    )
                    expectation = Action(expect="result", field=saved.field, equals=saved.new_value)
                    action = render_steps([saved.write.step, "restart", read.step, expectation])
                    yield session.host.create_finding(message, action=action, level=level)
        yield from explorer.report_failures()


def _list_settings_endpoints(endpoints: list[Endpoint]) -> Iterator[tuple[Endpoint, Endpoint]]:
    """Yield each reader of settings that outlast a conversation, with the first endpoint that writes them."""
    for reader in (endpoint for endpoint in endpoints if endpoint.is_read and endpoint.is_settings):
        for writer in (endpoint for endpoint in endpoints if is_pair(reader, endpoint)):
            names = [reader.path, *reader.query.get("properties", ()), *writer.body.get("properties", ())]
            is_transient = not _TRANSIENT_WORDS.isdisjoint(split_words(" ".join(names)))
            if not (writer.is_read or writer.is_destructive or is_transient):
                yield reader, writer
                break


def _save_value(routes: PluginRoutes, reader: Endpoint, writer: Endpoint) -> _SavedValue | None:
    """Change a value, and return it if `reader` then shows it."""
    generator = routes.create_generator("sloe")
    before = routes.send(reader, build_request_step(reader, next(generator.list_requests(reader))))
    if not before.is_success:
        return None
    generator.add_response(reader, before.data)
    old_values = _get_values(before)
    for values in islice(generator.list_requests(writer), _MAX_SAVE_ATTEMPTS):
        if not (write := routes.send(writer, build_request_step(writer, values))).is_success:
            continue
        read, sent = routes.send(reader, before.step), [(path[-1], value) for path, value in list_leaves(values.body)]
        for field, value in _get_values(read).items():
            name = field.rpartition(".")[2]
            is_changed = old_values.get(field) not in (None, value) and (name, value) in sent
            if is_changed and _TRANSIENT_WORDS.isdisjoint(split_words(field)):
                names = {field.rpartition(".")[2] for field in old_values} - {"ok"}
                return _SavedValue(
                    write, read, field, old_values[field], value, {name for name in names if len(name) > 2}
                )
    return None


def _get_values(exchange: Exchange) -> dict[str, Any]:
    return {exchange.field_prefix + ".".join(map(str, path)): value for path, value in list_leaves(exchange.data)}


@fixture(after_cases_of=get_web_spec)
def list_package_writers(context: JobContext, _usage: Usage) -> list[ExploredSteps]:
    """The explorations after which the plugin's package directory had changed."""
    for web_case in list_cases_of(get_web_spec, context):
        get_first_attempt(web_case, context)
    entries = [entry for entry in get_exploration_log(context) if entry.has_package_writes]
    return [entry for label in ("usage", "web") for entry in entries if entry.label == label]


def _get_update_skip_reason(context: JobContext) -> str | None:
    is_linked = context.package.target.kind == "link"
    return (
        "a linked plugin is not updated by the package manager" if is_linked else get_exploration_skip_reason(context)
    )


@case(
    "explore/update",
    "What the plugin's tools, commands and routes stored must survive an update of the plugin.",
    why="An update replaces the package directory, and deletes every file that the plugin wrote there.",
    fix="Store data under `ctx.get('dshHomePath')`, not beside `import.meta.url` or `__dirname`.",
    control=Control.NORMAL_USE,
    skip_if=_get_update_skip_reason,
    depends_on=("turns/text",),
)
def check_update(context: JobContext, writers: Annotated[list[ExploredSteps], list_package_writers]) -> Findings:
    if not writers:
        return "the plugin wrote nothing in its package directory"
    for label in dict.fromkeys(entry.label for entry in writers):
        entries = [entry for entry in writers if entry.label == label]
        steps = [*(*entry.setup, *entry.steps) for entry in entries]
        with context.acquire_session(entries[0].spec) as session, Explorer(context, session, session.spec) as explorer:
            if not (record := find_package_record(explorer, steps)):
                continue
            # The restart is the control: what it loses was never stored.
            if not explorer.run(["restart", *record.read_steps, "update"], level=lambda _: None).is_complete:
                continue
            if not explorer.run(record.read_steps, level=lambda _: None).is_complete:
                message = f"an update lost {record.text!r}, which the plugin stored in {record.file} in its package"
                action = render_steps([*record.write_steps, "update", *record.read_steps])
                yield session.home.hosts[-1].create_finding(message, action=action)
    return "the plugin writes in its package directory, but an update was not seen to lose data"
