"""What a session's host is made of. Sessions with equal specs are interchangeable."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

from dsh_conformance.contract import Contract
from dsh_conformance.contract.variables import expand_variables
from dsh_conformance.hosts.coverage import CoverageCollector
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.overlay import Profile
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.hosts.services import start_services
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.patches import Patch
from dsh_conformance.system.temp_scope import TempScope

Config = dict[str, Any]


class Isolation(IntEnum):
    """What a case needs to be new. The rest may be left over from earlier cases."""

    CONVERSATION = 1
    PLUGIN = 2
    """The plugin's modules, config, environment and files."""
    PROCESS = 3
    """The host process and its home."""


@dataclass(frozen=True, eq=False)
class InstalledPlugin:
    """A package, the home that it was installed in, and the contract that says how to run it."""

    package: Package
    template_home: Home
    contract: Contract
    coverage: CoverageCollector | None = None
    """Set for the plugin under test, and not for an old release or another plugin."""
    on_refusal: Callable[[str], None] | None = None

    @property
    def main_row(self) -> Patch:
        """The row that takes the plugin's config, as its patch inserts it."""
        rows = self.package.rows
        named = [row for row in rows if self.contract.row and row.get("id") == self.contract.row]
        return next(iter(named or [row for row in rows if row.get("name") == self.package.name] or rows), {})

    @property
    def main_row_id(self) -> str:
        return str(self.main_row.get("id", ""))

    @property
    def initial_config(self) -> Config:
        """Of the main row, before variables are expanded."""
        shipped = self.main_row.get("config")
        return {**(shipped if isinstance(shipped, dict) else {}), **self.contract.fixed_config}

    def get_row_config(self, home: Home) -> Config:
        """Return the main row's initial config. A patch replaces config whole, so a change must start from this."""
        return {**self.initial_config, **expand_variables(self.contract.fixed_config, home.variables)}

    def apply_contract(self, home: Home) -> None:
        """Give `home` the contract's services, environment, arguments and config."""
        start_services(self.contract.services, home)
        home.env |= expand_variables(self.contract.fixed_env, home.variables)
        if self.contract.terminal and home.profile == "base":
            home.arguments = tuple(self.contract.terminal.args)
        if self.contract.fixed_config and self.main_row_id:
            home.add_patches({"id": self.main_row_id, "config": self.get_row_config(home)})


@dataclass(frozen=True)
class HostSpec:
    temp_scope: TempScope
    """Owns the homes. The pool forgets the spec when it closes."""
    release: Release
    profile: Profile
    plugin: InstalledPlugin | None = None
    """None for the plugin-free control."""
    row_ids: tuple[str, ...] = ()
    """The plugin's enabled rows, once a first start has shown them."""
    label: str = ""
    """Separates sessions that are otherwise equal, so that their order of use is deterministic."""
    instrumentation: Literal["none", "handles", "toggle"] = "none"
    """`handles` tracks what the plugin opens. `toggle` also starts without the plugin, and then enables it."""
    keeps_home: bool = False
    """Whether a discarded session's home is kept for `HostPool.take_sessions`."""
    approves_tool_calls: bool = False
    """Whether the fake user approves. An approved call really runs."""
    sets_dsh_home: bool = True
    simulates_restarts: bool = False
    """Whether a restart only reloads the plugin and a save skips the profile, unless the isolation is PROCESS."""
    measures_coverage: bool = True
    """Turn it off where CPU time is judged: block counters slow the plugin's code."""

    def get_coverage(self, home: Home) -> CoverageCollector | None:
        """Return the collector for a host that starts in `home`, from which the plugin may have been removed."""
        is_installed = (home.profile_directory / "node_modules" / home.plugin_name).exists()
        return self.plugin.coverage if self.plugin and self.measures_coverage and is_installed else None

    def create_home(self) -> Home:
        home = Home(self.temp_scope, self.release, self.profile, set_dsh_home=self.sets_dsh_home)
        if self.plugin:
            home.copy_profile(self.plugin.template_home)
            self.plugin.apply_contract(home)
            home.on_refusal = self.plugin.on_refusal or home.on_refusal
        return home
