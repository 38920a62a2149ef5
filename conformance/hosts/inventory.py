"""A running host's rows, and what they contribute to a conversation."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from dsh_conformance.hosts.faults import JsError
from dsh_fakes.wire import Tool


class Row(Struct, rename="camel"):
    id: str
    name: str
    state: Literal["active", "disabled", "waiting", "failed", "loading", "unloading", "disposed"]
    config: Any = None
    error: JsError | None = None
    missing_services: list[str] = []

    @property
    def is_broken(self) -> bool:
        return self.state not in ("active", "disabled")

    @property
    def state_description(self) -> str:
        if self.error:
            return f"failed: {self.error.message}"
        services = ", ".join(self.missing_services)
        return f"waits for the service {services}" if services else f"is {self.state}"


class Command(Struct):
    name: str
    description: str = ""
    input: dict[str, Any] | None = None


class Section(Struct):
    name: str
    text: str


class Listener(Struct, frozen=True):
    event: str
    row: str


class Inventory(Struct, frozen=True):
    tools: list[Tool] = []
    commands: list[Command] = []
    sections: list[Section] = []
    skills: list[str] = []
    projections: list[str] = []
    presets: list[str] = []
    providers: list[str] = []
    routes: list[str] = []
    listeners: list[Listener] = []

    def get_names_by_kind(self) -> dict[str, list[str]]:
        return {
            "commands": [f"/{command.name}" for command in self.commands],
            "tools": [str(tool.name) for tool in self.tools],
            "skills": self.skills,
            "prompt sections": [section.name for section in self.sections],
            "routes": self.routes,
            "projections": self.projections,
            "presets": self.presets,
            "model providers": self.providers,
        }

    def subtract(self, other: Inventory, rows: set[str] | None = None) -> Inventory:
        """Return the items that `other` lacks, and the listeners of `rows`."""
        other_names = {kind: set(names) for kind, names in other.get_names_by_kind().items()}
        return Inventory(
            tools=[tool for tool in self.tools if str(tool.name) not in other_names["tools"]],
            commands=[command for command in self.commands if f"/{command.name}" not in other_names["commands"]],
            sections=[section for section in self.sections if section.name not in other_names["prompt sections"]],
            skills=[name for name in self.skills if name not in other_names["skills"]],
            projections=[name for name in self.projections if name not in other_names["projections"]],
            presets=[name for name in self.presets if name not in other_names["presets"]],
            providers=[name for name in self.providers if name not in other_names["model providers"]],
            routes=[name for name in self.routes if name not in other_names["routes"]],
            listeners=[listener for listener in self.listeners if listener.row in (rows or ())],
        )

    def list_labels(self) -> list[str]:
        """Return a label for each item, such as "tool read"."""
        names_by_kind = self.get_names_by_kind()
        return [f"{kind.removesuffix('s')} {name}" for kind, names in names_by_kind.items() for name in names]


def list_unread_presets(dsh_home: Path, inventory: Inventory) -> list[str]:
    """Return the presets in the directory that older hosts read, if `inventory` lacks them."""
    preset_names = (file.parent.name for file in dsh_home.glob(".agent-presets/*/*.yml"))
    return sorted(set(preset_names) - set(inventory.presets))
