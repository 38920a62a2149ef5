"""One home, the host process that currently runs in it, and its named conversations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.home_snapshot import HomeSnapshot, list_plugin_storage
from dsh_conformance.hosts.host import STEP_TIMEOUT_SECONDS, Host
from dsh_conformance.hosts.instrumentation import PluginToggle, build_disable_patches, build_instrumentation_env
from dsh_conformance.hosts.process_inspection import list_child_commands
from dsh_conformance.hosts.services import reset_services
from dsh_conformance.hosts.spec import Config, HostSpec, InstalledPlugin, Isolation
from dsh_conformance.packages.patches import Patch
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.platforms import remove_tree
from dsh_fakes.agent import FakeAgent
from dsh_fakes.model import FakeModel


class Session:
    """The home and the host are created on first use, so config and environment can be set before the start."""

    def __init__(self, spec: HostSpec, isolation: Isolation) -> None:
        self.spec = spec
        self.isolation = isolation
        self.is_reused = False
        """Whether an earlier case used the host process."""
        self.is_dirty = False
        self.has_failed = False
        """Whether a case failed in this session."""
        self.first_notice_index = 0
        """Of the first notice that the host sent during the current or last use."""
        self.explored_notice_ids: set[int] = set()
        """The `id` of each notice that followed from generated input."""
        self.exit_fault: HostFault | None = None
        """Set by `retire` if the host did not exit in an orderly way."""
        self.toggle: PluginToggle | None = None
        """Set for the `toggle` instrumentation, once the host has started."""
        self.current_host: Host | None = None
        """The host that was started and not stopped. Unlike `host`, it starts none."""
        self._home: Home | None = None
        self._snapshot: HomeSnapshot | None = None
        self._is_unloaded = False
        self._step_timeout_seconds = STEP_TIMEOUT_SECONDS
        self.is_exploring = False
        self._host_env_names: set[str] = set()
        self.model = FakeModel()
        self._clear_state()

    def _clear_state(self) -> None:
        self.env: dict[str, str | None] = {}
        """Changes to the home's environment. None removes a variable."""
        self.patches: list[Patch] = []
        """Applied last at every start."""
        self.conversation_ids: dict[str, str] = {}
        self._open_ids: set[str] = set()
        self._unsaved_config: Config | None = None
        self.simulates_restarts = self.spec.simulates_restarts and self.isolation is not Isolation.PROCESS
        self.simulates_saves = self.simulates_restarts
        """A user of the session may turn either shortcut off until the next reset."""

    @property
    def plugin(self) -> InstalledPlugin:
        assert self.spec.plugin, "the control has no plugin"
        return self.spec.plugin

    @property
    def home(self) -> Home:
        if self._home is None:
            self._home = self.spec.create_home()
            self._snapshot = HomeSnapshot(self._home) if self.isolation is Isolation.PLUGIN else None
        return self._home

    @property
    def host(self) -> Host:
        """The current host with the plugin loaded. One is started if there is none; one that has died is not."""
        if self.current_host is None:
            return self.start_host()
        if self._is_unloaded:
            self._load_plugin(self.current_host)
        return self.current_host

    @property
    def has_started(self) -> bool:
        return self._home is not None and bool(self._home.hosts)

    @property
    def is_running(self) -> bool:
        """Whether a host is running with the plugin loaded."""
        return self._is_host_alive and not self._is_unloaded

    @property
    def is_reusable(self) -> bool:
        return self._is_host_alive and not self.is_dirty

    @property
    def _is_host_alive(self) -> bool:
        return self.current_host is not None and self.current_host.process.exit_code is None

    def create_sibling(self) -> Session:
        """Return a session with a host process of its own in the same home. Closing either one closes both."""
        sibling = Session(self.spec, Isolation.PROCESS)
        sibling._home = self.home
        return sibling

    def set_step_timeout(self, timeout_seconds: float = STEP_TIMEOUT_SECONDS) -> None:
        """Applies to the running host and to later ones. It cannot exceed the default."""
        self._step_timeout_seconds = min(timeout_seconds, STEP_TIMEOUT_SECONDS)
        if self.current_host:
            self.current_host.step_timeout_seconds = self._step_timeout_seconds

    def mark_dirty(self) -> None:
        """Make the pool discard the host process on release."""
        self.is_dirty = True

    @contextmanager
    def guard_exploration(self) -> Iterator[None]:
        """Enclose every step with generated input, replays too. It applies to hosts that start inside it as well."""
        was_exploring, self.is_exploring = self.is_exploring, True
        try:
            self.apply_exploration_guards()
            yield
        finally:
            self.is_exploring = was_exploring
            with suppress(HostFault):
                self.apply_exploration_guards()

    def apply_exploration_guards(self) -> None:
        if self.current_host and self._is_host_alive:
            self.current_host.set_exploring(self.is_exploring)

    def get_agent(self, name: str = "main") -> FakeAgent:
        """Return the conversation `name`, which is created or resumed if necessary."""
        host, conversation_id = self.host, self.conversation_ids.get(name)
        if conversation_id in self._open_ids:
            return FakeAgent(host, self.conversation_ids[name])
        return self.add_agent(name, host.agent() if conversation_id is None else host.resume(conversation_id))

    def add_agent(self, name: str, agent: FakeAgent) -> FakeAgent:
        self.conversation_ids[name] = agent.id
        self._open_ids.add(agent.id)
        return agent

    def list_open_names(self) -> list[str]:
        return [name for name, conversation_id in self.conversation_ids.items() if conversation_id in self._open_ids]

    def start_host(
        self, *arguments: str, patches: Sequence[Patch] = (), cwd: Path | None = None, wait: bool = True
    ) -> Host:
        """Start a host process. Without `wait`, return before its rows have loaded."""
        home, spec = self.home, self.spec
        has_toggle = spec.instrumentation == "toggle"
        self._write_unsaved_config()
        patches = [*self.patches, *patches, *build_disable_patches(spec.row_ids if has_toggle else ())]
        env = self.env if spec.instrumentation == "none" else self.env | build_instrumentation_env(home)
        self._open_ids, self._is_unloaded, self._host_env_names = set(), False, set(self.env)
        coverage = spec.get_coverage(home)
        host = home.start(*arguments, patches=patches, env=env, cwd=cwd, model=self.model, wait=wait, coverage=coverage)
        self.current_host = host
        host.step_timeout_seconds = self._step_timeout_seconds
        host.user.approves = spec.approves_tool_calls
        if spec.instrumentation != "none":
            host.bridge.start_instrumentation()
        if has_toggle:
            self.toggle = PluginToggle(host, spec.row_ids)
            self.toggle.enable()
        if wait:
            self.apply_exploration_guards()
        return host

    def _write_unsaved_config(self) -> None:
        if self._unsaved_config is not None:
            self.home.add_patches({"id": self.plugin.main_row_id, "config": self._unsaved_config})
            self._unsaved_config = None

    def stop_host(self, *, kill: bool = False) -> None:
        """End the host process. The next use of `host` starts a new one."""
        host, self.current_host = self.current_host, None
        self._open_ids.clear()
        if host and kill:
            host.kill()
        elif host:
            host.stop()

    def restart_host(self, *, kill: bool = False) -> None:
        """Stop the host, or unload the plugin if the spec simulates restarts. The next use starts it again."""
        if kill or not (self.simulates_restarts and self.unload_plugin()):
            self.stop_host(kill=kill)

    def unload_plugin(self) -> bool:
        """Close every conversation and evict the plugin's modules. Return False if the host cannot do that."""
        if not (self.current_host and self._is_host_alive and self.current_host.bridge.can_unload_plugin()):
            return False
        if not self._is_unloaded:
            self.current_host.bridge.unload_plugin(self.spec.row_ids, self.home.plugin_directory)
        self._open_ids, self._is_unloaded = set(), True
        return True

    def reload_plugin(self) -> None:
        """Evaluate the plugin's modules again in the running host, if it can do that."""
        if self.unload_plugin():
            _ = self.host

    def _load_plugin(self, host: Host) -> None:
        row_id, config = self.plugin.main_row_id, self.get_config()
        env = {name: self.home.env.get(name) for name in self._host_env_names} | self.env
        self._is_unloaded, self._host_env_names = False, set(self.env)
        self.home.transcript.append("reload the plugin")
        if not self.simulates_saves:
            self._write_unsaved_config()
        # The host reads the profile again by itself, which would revert config that is not in that file.
        host.bridge.pin_row_config(row_id, self._unsaved_config)
        host.bridge.load_plugin(self.spec.row_ids, row_id, config, env)

    def set_env(self, changes: Mapping[str, str | None]) -> None:
        """Set variables in the running host and in later ones."""
        self.env |= changes
        if self.is_running:
            self._host_env_names |= changes.keys()
            self.host.bridge.set_env(changes)

    def get_config(self, row_id: str = "") -> Config:
        """Return the config of `row_id`, by default the plugin's main row."""
        row_id = row_id or self.plugin.main_row_id
        if self.is_running:
            return self.host.bridge.get_row_config(row_id)
        if self._unsaved_config is not None and row_id == self.plugin.main_row_id:
            return self._unsaved_config
        return self.read_saved_config(row_id)

    def set_config(self, config: Config, row_id: str = "") -> None:
        """Save the whole config of `row_id`. Before the plugin has loaded, it is what the plugin will load with."""
        row_id = row_id or self.plugin.main_row_id
        if row_id == self.plugin.main_row_id and not self.is_running:
            self._unsaved_config = config
        elif row_id == self.plugin.main_row_id and self.simulates_saves:
            self._unsaved_config = config
            self.host.bridge.pin_row_config(row_id, config)
            self.host.update_row(row_id, config=config)
        else:
            self._save_config(self.host, row_id, config)

    def _save_config(self, host: Host, row_id: str, config: Config) -> None:
        if row_id == self.plugin.main_row_id:
            self._unsaved_config = None
            host.bridge.pin_row_config(row_id, None)
        self.home.transcript.append("save the settings")
        host.bridge.save_row_config(row_id, config)

    def read_saved_config(self, row_id: str) -> Config:
        """Return the config of `row_id` in the profile's patch file."""
        patches = self.home.read_patches()
        saved: list[Any] = [patch["config"] for patch in patches if patch.get("id") == row_id and "config" in patch]
        if saved:
            return dict(saved[-1])
        return self.plugin.get_row_config(self.home) if row_id == self.plugin.main_row_id else {}

    def begin_reuse(self) -> None:
        """Prepare an idle session for its next use."""
        if self.isolation is Isolation.PLUGIN:
            self.reset()
        elif len(transcript := self.home.transcript) > 1:
            transcript[1:] = ["..."]
        self.first_notice_index = len(self.current_host.notices) if self.current_host else 0

    def reset(self) -> None:
        """Return to the initial state: in the running host if the isolation allows it, or else in a new home."""
        if self.isolation is Isolation.PLUGIN and self.is_reusable and not self.patches:
            with suppress(HostFault, InfrastructureError, OSError):
                if self._reset_in_place():
                    self._clear_state()
                    return
        self.close()
        self.is_reused, self.is_dirty, self.model = False, False, FakeModel()
        self._clear_state()

    def _reset_in_place(self) -> bool:
        assert self.current_host and self._snapshot
        host, home, row_id = self.current_host, self.home, self.plugin.main_row_id
        if self.read_saved_config(row_id) != (initial_config := self.plugin.get_row_config(home)):
            self._save_config(self.host, row_id, initial_config)
        if not self.unload_plugin():
            return False
        if any(notice.kind == "child" for notice in host.notices) and list_child_commands(home):
            return False
        # The plugin's storage was closed with it, so the host holds none of it in memory.
        for path in list_plugin_storage(home):
            remove_tree(path) if path.is_dir() else path.unlink()
        host.bridge.fail_next_write(None)
        reset_services(self.plugin.contract.services, home)
        self.model.requests.clear()
        home.transcript.clear()
        return self._snapshot.restore()

    def retire(self) -> None:
        """Quit the host and keep the home. The host's descendants are left running, unless a case failed."""
        host = self.current_host
        try:
            self.stop_host()
        except HostFault as fault:
            self.exit_fault = fault
        if host and self.has_failed:
            host.close()

    def close(self) -> None:
        """End every process, and remove the home."""
        if self._home:
            self._home.close()
        self._home = self.current_host = self.toggle = None
