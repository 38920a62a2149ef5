"""The top level of conformance.yml."""

import platform
import re
from pathlib import Path
from typing import Annotated, Any, Literal
lazy from difflib import get_close_matches

import msgspec

from dsh_conformance.contract.coverage import MinimumCoverage
from dsh_conformance.contract.exploration import Exploration
from dsh_conformance.contract.node import Doc, Node, Text
from dsh_conformance.contract.records import Records
from dsh_conformance.contract.services import Service, ServiceName, Terminal, find_step_error
from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.sources import EnvName, check_not_reserved
from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.contract.ui import Demo, Shot, Snapshots
from dsh_conformance.system.printing import register_secrets
from dsh_reports.redaction import find_secrets
lazy from dsh_conformance.contract.reader import read_yaml

FILE_NAME = "conformance.yml"
PLATFORM = platform.system().lower().replace("darwin", "macos")
_PROFILES_BY_NAME = {"web": "web", "desktop": "web", "headless": "headless", "base": "base", "sdk": "sdk", "acp": "acp"}
_MIN_PROFILE_SIMILARITY = 0.66

Name = Annotated[str, Doc("Letters, digits, dots and hyphens.", pattern=r"^\w[\w.-]*$")]


class KnownFailure(Node):
    """A failure that does not stop a release. It is an error if the case passes."""

    case: Annotated[Text, Doc("The case's id, such as persistence/resume.")]
    reason: Annotated[Text, Doc("Why it is accepted. Reports show it.")]
    host: Annotated[Text | None, Doc("Only on this host version.")] = None
    platform: Annotated[Literal["linux", "macos", "windows"] | None, Doc("Only on this system.")] = None


class Contract(Node):
    """What only the author knows about a DeepSeek Harness plugin. Every key is optional."""

    host: Annotated[Text | list[Text], Doc("The host version, or versions, that the plugin must work on.")] = []
    profiles: Annotated[
        list[Text],
        Doc("The profiles that the plugin must work in. Default: those that its services allow.", max_length=20),
    ] = []
    row: Annotated[Text | None, Doc("The id of the loader row that takes the config. Default: the first.")] = None
    config: Annotated[dict[str, Any], Doc("Row config that the plugin needs in every run.")] = {}
    env: Annotated[dict[EnvName, str], Doc("Environment variables that the plugin needs in every run.")] = {}
    tools: Annotated[
        dict[str, list[dict[str, Any]]], Doc("For each tool, examples of arguments that it must accept.")
    ] = {}
    public_routes: Annotated[list[Text], Doc("HTTP paths that are meant to answer without a login.")] = []
    changes_rows: Annotated[list[Text], Doc("Ids of host rows that the plugin means to change or disable.")] = []
    installs_from: Annotated[list[Literal["git"]], Doc("Ways to install it that you support besides the tarball.")] = []
    rewrites_history: Annotated[
        bool | None, Doc("Whether it means to change what the model has already been sent. false is enforced.")
    ] = None
    continues_turns: Annotated[bool, Doc("It means to keep the agent going after the model has finished.")] = False
    blocks_tools: Annotated[list[Text], Doc("Host tools whose calls it means to refuse.")] = []
    records: Annotated[Records | None, Doc("How to store and find its own data, which must then never be lost.")] = None
    settings: Annotated[dict[Name, Setting], Doc("Layered settings, by a name of your choice.")] = {}
    scenarios: Annotated[dict[Name, list[Step]], Doc("Steps to take and what must be seen, by name.")] = {}
    services: Annotated[dict[ServiceName, Service], Doc("Fake HTTP services for the plugin to talk to.")] = {}
    explore: Exploration = msgspec.field(default_factory=Exploration)
    terminal: Terminal | None = None
    shots: Annotated[dict[Name, Shot], Doc("More states to capture, by name.")] = {}
    snapshots: Snapshots | None = None
    demo: Demo | None = None
    coverage: MinimumCoverage | None = None
    known_failures: Annotated[list[KnownFailure], Doc("Failures that do not stop a release.")] = []

    @property
    def hosts(self) -> list[str]:
        return [self.host] if isinstance(self.host, str) else self.host

    @property
    def fixed_config(self) -> dict[str, Any]:
        """`config`, with the fields that point the plugin at its fake services."""
        return {key: value for service in self.services.values() for key, value in service.config.items()} | self.config

    @property
    def fixed_env(self) -> dict[str, str]:
        return {name: value for service in self.services.values() for name, value in service.env.items()} | self.env

    @property
    def file(self) -> Path | None:
        return Path(self.location.file) if self.location.line else None

    def get_known_failures(self, host_version: str) -> dict[str, KnownFailure]:
        """Return the entries that apply to `host_version` on this platform, by case id."""
        entries = (entry for entry in self.known_failures if entry.platform in (None, PLATFORM))
        return {entry.case: entry for entry in entries if entry.host in (None, host_version)}

    @property
    def secrets(self) -> set[str]:
        """The values, at any depth, whose keys or form fields are named like a secret."""
        parts = msgspec.to_builtins(self)
        for key in ("settings", "scenarios", "services", "shots", "tools"):
            # These keys are names of the author's choice, such as a scenario "refresh-token".
            parts[key] = {str(index): part for index, part in enumerate(parts.get(key, {}).values())}
        steps: list[Step] = [*steps for steps in self.scenarios.values()]
        steps += [*shot.steps for shot in self.shots.values()]
        form_values = (
            {str(getattr(step.fill, "name", step.fill)).replace(" ", "_"): step.value}
            for step in steps
            if isinstance(step, Action) and step.fill
        )
        return find_secrets(parts).union(*map(find_secrets, form_values))

    def validate(self) -> None:
        if self == Contract():
            raise self.create_error("asserts nothing. Declare something, or delete the file: a contract is optional.")
        self.profiles = [self._normalize_profile(name, index) for index, name in enumerate(self.profiles)]
        for name, examples in self.tools.items():
            if not examples:
                raise self.create_error("has no example. For a tool without arguments, write [{}].", "tools", name)
        for name, steps in self.scenarios.items():
            if not any(isinstance(step, Action) and step.expect for step in steps):
                raise self.create_error('asserts nothing. Add an "expect" step.', "scenarios", name)
            for index, step in enumerate(steps):
                keys: tuple[Any, ...] = ("scenarios", name, index)
                if message := find_step_error(step, self.services, self.terminal):
                    raise self.create_error(message, *keys)
                for variable in (step.env or ()) if isinstance(step, Action) else ():
                    check_not_reserved(self, variable, *keys)
        names_by_url: dict[str, str] = {}
        for name, service in self.services.items():
            if service.url and (first_name := names_by_url.setdefault(service.url.rstrip("/"), name)) != name:
                raise self.create_error(f'the service "{first_name}" has the same URL.', "services", name, "url")
            for variable in service.env:
                check_not_reserved(self, variable, "services", name, "env", variable)
        for name in self.env:
            check_not_reserved(self, name, "env", name)
        for setting in self.settings.values():
            for source in setting.sources:
                if source.env in self.env:
                    message = f'{source.env} is also fixed under "env", so its absence cannot be tested.'
                    raise source.create_error(message)

    def _normalize_profile(self, name: str, index: int) -> str:
        """Return the host's spelling of `name`. A custom profile is accepted unless it resembles a known one."""
        lowered = name.strip().casefold()
        if lowered in _PROFILES_BY_NAME:
            return _PROFILES_BY_NAME[lowered]
        for word in (lowered, *re.findall(r"[a-z]+", lowered)):
            if similar := get_close_matches(word, _PROFILES_BY_NAME, 1, _MIN_PROFILE_SIMILARITY):
                message = f'unknown profile "{name}". Did you mean "{similar[0]}"?'
                hint = f'Valid profiles: {", ".join(_PROFILES_BY_NAME)}. Write "base" for a custom profile.'
                raise self.create_error(f"{message} {hint}", "profiles", index)
        return lowered


def load_contract(path: Path) -> Contract:
    """Read and check a contract, or raise ContractError."""
    contract = read_yaml(path, Contract)
    register_secrets(contract.secrets)
    return contract
