"""The typed client of the bridge. Each method runs one export of a module in ops/."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from dsh_conformance.hosts.bridge.records import (
    Activity,
    ConfigChoices,
    GlobalChanges,
    Handle,
    PluginListener,
    Port,
    RecordedReads,
    RowConfig,
    Skill,
    StallSample,
)
from dsh_conformance.hosts.inventory import Inventory, Row
from dsh_conformance.hosts.overlay import BRIDGE_ROW_IDS
from dsh_fakes.agent import Event, Turn

Config = dict[str, Any]

_DESCRIPTIONS = {
    "agents.createConversation": "creating a conversation",
    "agents.resumeConversation": "resuming the conversation",
    "agents.forkConversation": "forking the conversation",
    "agents.sendMessage": 'the turn for the message "{text:.60}"',
    "agents.runCommand": 'command "{line:.60}"',
    "agents.waitUntilIdle": "waiting for the conversation to become idle",
    "instrumentation.setRowsEnabled": "enabling or disabling the plugin",
    "inventory.getInventory": "listing the tools, commands and prompt sections",
    "inventory.assemblePrompts": "assembling the system prompt",
    "process.waitForStdin": "waiting for the app to process its input",
    "reload.loadPlugin": "loading the plugin",
    "reload.unloadPlugin": "unloading the plugin",
    "rows.listRows": "waiting for the rows to load",
    "rows.updateRow": 'updating the row "{id}"',
    "settings.reloadProfile": "reloading the profile",
    "settings.saveConfigFields": 'saving the config of the row "{id}"',
    "settings.saveRowConfig": 'saving the config of the row "{id}"',
}


def describe_operation(operation: str, arguments: Mapping[str, Any]) -> str:
    """Return the subject of the timeout message of `operation`."""
    return _DESCRIPTIONS.get(operation, f"the request {operation} to the host").format_map(arguments)


class Call(Protocol):
    def __call__(self, operation: str, return_type: Any, /, **arguments: Any) -> Any: ...


class Bridge:
    def __init__(self, call: Call) -> None:
        self._call = call

    def _get[T](self, operation: str, return_type: type[T], /, **arguments: Any) -> T:
        value: T = self._call(operation, return_type, **arguments)
        return value

    def _get_optional[T](self, operation: str, return_type: type[T], /, **arguments: Any) -> T | None:
        value: T | None = self._call(operation, return_type | None, **arguments)
        return value

    def _run(self, operation: str, /, **arguments: Any) -> None:
        self._call(operation, object, **arguments)

    # The process and its packages

    def get_host_version(self) -> str:
        return self._get("packages.getHostVersion", str)

    def list_accepted_versions(self, manifest: object, versions: Sequence[str]) -> list[str] | None:
        """None on a host that has no version check."""
        return self._get_optional("packages.listAcceptedVersions", list[str], manifest=manifest, versions=versions)

    def can_resolve(self, imports: Sequence[tuple[str, str]]) -> list[bool]:
        """For each (importing file, specifier), whether the package is found."""
        return self._get("packages.canResolve", list[bool], imports=imports)

    def list_skipped_bundles(self) -> dict[str, str]:
        """The host's reason, by package name."""
        return self._get("packages.listSkippedBundles", dict[str, str])

    def list_event_names(self) -> list[str] | None:
        """None on a host that ships no event catalog."""
        return self._get_optional("packages.listEventNames", list[str])

    def is_reading_stdin(self) -> bool:
        return self._get("process.isReadingStdin", bool)

    def set_env(self, changes: Mapping[str, str | None]) -> None:
        self._run("process.setEnv", changes=changes)

    def wait_for_io(self, timeout_seconds: float) -> None:
        """Wait until no HTTP request or file operation is pending."""
        self._run("process.waitForIo", timeoutSeconds=timeout_seconds)

    def wait_for_stdin(self, byte_count: int) -> None:
        """Wait until the app has read `byte_count` bytes and every conversation is idle."""
        self._run("process.waitForStdin", byteCount=byte_count)

    # Rows and config

    def list_rows(self) -> list[Row]:
        return [row for row in self._get("rows.listRows", list[Row]) if row.id not in BRIDGE_ROW_IDS]

    def update_row(self, row_id: str, options: Mapping[str, Any]) -> None:
        self._run("rows.updateRow", id=row_id, options=options)

    def get_row_config(self, row_id: str) -> Config:
        return self._get("rows.getRowConfig", Config, id=row_id)

    def save_row_config(self, row_id: str, config: Config) -> None:
        self._run("settings.saveRowConfig", id=row_id, config=config)

    def save_config_fields(self, row_id: str, edits: object) -> bool:
        """Save as the settings page does. Return whether the row was mounted again."""
        return self._get("settings.saveConfigFields", bool, id=row_id, edits=edits)

    def reload_profile(self) -> None:
        """Reload now, as the host's file watcher does about 2 s after a save."""
        self._run("settings.reloadProfile")

    def pin_row_config(self, row_id: str, config: Config | None) -> None:
        """Keep `config` in force when the host reads the profile again. None ends that."""
        self._run("reload.pinRowConfig", id=row_id, config=config)

    def get_config_schema(self, row_id: str) -> Config | None:
        return self._get_optional("config.getConfigSchema", Config, id=row_id)

    def inspect_config(self, row_id: str) -> RowConfig:
        return self._get("config.inspectConfig", RowConfig, id=row_id)

    def validate_configs(self, row_id: str, configs: Sequence[Any]) -> list[str | None]:
        """For each config, the schema's first error, or None."""
        return self._get("config.validateConfigs", list[str | None], id=row_id, configs=configs)

    def list_config_choices(self, row_id: str) -> list[ConfigChoices]:
        return self._get("config.listConfigChoices", list[ConfigChoices], id=row_id)

    def can_unload_plugin(self) -> bool:
        return self._get("reload.canUnloadPlugin", bool)

    def unload_plugin(self, row_ids: Sequence[str], plugin_directory: Path | None) -> None:
        self._run("reload.unloadPlugin", rowIds=row_ids, directory=str(plugin_directory))

    def load_plugin(self, row_ids: Sequence[str], row_id: str, config: Config, env: Mapping[str, str | None]) -> None:
        self._run("reload.loadPlugin", rowIds=row_ids, mainRowId=row_id, config=config, env=env)

    # Conversations

    def create_conversation(self, cwd: Path, preset: str | None) -> str:
        return self._get("agents.createConversation", str, cwd=str(cwd), preset=preset)

    def resume_conversation(self, conversation_id: str) -> None:
        self._run("agents.resumeConversation", id=conversation_id)

    def fork_conversation(self, conversation_id: str) -> str:
        return self._get("agents.forkConversation", str, id=conversation_id)

    def send_message(self, conversation_id: str, text: str, images: Sequence[Any], source: Mapping[str, Any]) -> Turn:
        return self._get("agents.sendMessage", Turn, id=conversation_id, text=text, images=images, source=source)

    def run_command(self, conversation_id: str, line: str, images: Sequence[Any]) -> Turn:
        return self._get("agents.runCommand", Turn, id=conversation_id, line=line, images=images)

    def wait_until_idle(self, conversation_id: str) -> Turn:
        return self._get("agents.waitUntilIdle", Turn, id=conversation_id)

    def list_events(self, conversation_id: str) -> list[Event]:
        return self._get("agents.listEvents", list[Event], id=conversation_id)

    def register_echo_tool(self, conversation_id: str, tool_name: str) -> None:
        self._run("agents.registerEchoTool", id=conversation_id, name=tool_name)

    def get_inventory(self, conversation_id: str) -> Inventory:
        return self._get("inventory.getInventory", Inventory, id=conversation_id)

    def assemble_prompts(self, conversation_ids: Sequence[str]) -> list[str]:
        """Return the system prompt that each conversation would get now, without a turn."""
        return self._get("inventory.assemblePrompts", list[str], ids=conversation_ids)

    def get_title(self, conversation_id: str) -> str:
        return self._get("titles.getTitle", str, id=conversation_id)

    def set_title(self, conversation_id: str, title: str) -> None:
        self._run("titles.setTitle", id=conversation_id, title=title)

    def prepare_steps(self, *, defer_titles: bool) -> None:
        """Reset I/O tracking. With `defer_titles`, title generation waits for `finish_title_generation`."""
        self._run("process.trackRequests")
        self._run("titles.deferTitleGeneration", isDeferred=defer_titles)

    def finish_title_generation(self, conversation_id: str, title: str) -> bool:
        return self._get("titles.finishTitleGeneration", bool, id=conversation_id, title=title)

    def upload_file(self, name: str, base64_data: str) -> object:
        return self._get("agents.uploadFile", object, name=name, data=base64_data)

    def load_skill(self, conversation_id: str, name: str) -> Skill | None:
        return self._get_optional("contributions.loadSkill", Skill, id=conversation_id, name=name)

    def add_complete_section(self, conversation_id: str, text: str) -> None:
        self._run("contributions.addCompleteSection", id=conversation_id, text=text)

    def prepare_provider(self, provider: str) -> None:
        self._run("contributions.prepareProvider", provider=provider)

    def list_non_json_projections(self, conversation_id: str) -> list[str]:
        return self._get("contributions.listNonJsonProjections", list[str], id=conversation_id)

    def list_missing_projection_functions(self) -> dict[str, list[str]]:
        return self._get("projections.listMissingFunctions", dict[str, list[str]])

    def create_long_conversation(self, template_id: str, turn_count: int, text: str) -> str:
        return self._get("performance.createLongConversation", str, id=template_id, turnCount=turn_count, text=text)

    # Demonstration data

    def set_clock(self, time_ms: int) -> None:
        self._run("demo.setClock", timeMs=time_ms)

    def advance_clock(self, duration_ms: int) -> None:
        self._run("demo.advanceClock", durationMs=duration_ms)

    def prepare_demo(self) -> None:
        self._run("demo.prepareDemo")

    def create_demo_conversation(
        self, number: int, time_ms: int, directory: Path, title: str, parent_id: str | None
    ) -> str:
        return self._get(
            "demo.createDemoConversation",
            str,
            number=number,
            timeMs=time_ms,
            directory=str(directory),
            title=title,
            parentId=parent_id,
        )

    # Instrumentation

    def start_instrumentation(self) -> None:
        self._run("instrumentation.startInstrumentation")

    def set_rows_enabled(self, row_ids: Sequence[str], *, is_enabled: bool) -> None:
        self._run("instrumentation.setRowsEnabled", rowIds=row_ids, isEnabled=is_enabled)

    def requires_service(self, row_ids: Sequence[str], service: str) -> bool:
        return self._get("instrumentation.requiresService", bool, rowIds=row_ids, service=service)

    def list_handles(self) -> list[Handle]:
        return self._get("instrumentation.listHandles", list[Handle])

    def list_listeners(self) -> list[PluginListener]:
        return self._get("instrumentation.listListeners", list[PluginListener])

    def list_ports(self) -> list[Port]:
        return self._get("instrumentation.listPorts", list[Port])

    def occupy_next_port(self) -> None:
        self._run("instrumentation.occupyNextPort")

    def get_activity(self, max_delay_ms: float) -> Activity:
        return self._get("instrumentation.getActivity", Activity, maxDelayMs=max_delay_ms)

    def fire_timer(self, timer_id: int, run_count: int) -> None:
        self._run("instrumentation.fireTimer", id=timer_id, runCount=run_count)

    def kill_at_next_turn(self, pids: Sequence[int]) -> None:
        self._run("instrumentation.killAtNextTurn", pids=pids)

    def report_open_handles_after_unload(self, delay_seconds: float) -> None:
        self._run("instrumentation.reportOpenHandlesAfterUnload", delayMs=delay_seconds * 1000)

    def record_globals(self) -> None:
        self._run("globals.recordGlobals")

    def get_global_changes(self) -> GlobalChanges:
        return self._get("globals.getGlobalChanges", GlobalChanges)

    def start_stall_meter(self) -> None:
        self._run("performance.startStallMeter")

    def read_stall_meter(self) -> StallSample:
        return self._get("performance.readStallMeter", StallSample)

    def get_memory_bytes(self, *, collect_garbage: bool = False) -> int:
        return self._get("performance.getMemoryBytes", int, collectGarbage=collect_garbage)

    def start_recording_reads(self, plugin_directory: Path | None) -> None:
        self._run("reads.startRecordingReads", directory=str(plugin_directory))

    def stop_recording_reads(self) -> RecordedReads:
        return self._get("reads.stopRecordingReads", RecordedReads)

    def intercept_truncation(self) -> None:
        """Call this before the plugin's modules are evaluated."""
        self._run("crash.interceptTruncation")

    def crash_on_truncation(self, text: str, output_file: Path) -> None:
        """Kill the host when it truncates a file that contains `text`, and write that file's path to `output_file`."""
        self._run("crash.crashOnTruncation", text=text, outputFile=str(output_file))
