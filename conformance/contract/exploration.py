"""The contract's key `explore`."""

from typing import Annotated

import msgspec

from dsh_conformance.contract.node import Doc, Node, Text


class Exclusions(Node):
    """What exploration must not use. A name that the plugin does not have is an error."""

    tools: Annotated[list[Text], Doc("Names of tools.")] = []
    commands: Annotated[list[Text], Doc('Commands, such as "/deploy", or subcommands, such as "/notes purge".')] = []
    routes: Annotated[list[Text], Doc("HTTP paths.")] = []
    controls: Annotated[list[Text], Doc("Names of buttons and fields in the English UI.")] = []

    def validate(self) -> None:
        self.commands = [f"/{' '.join(line.removeprefix('/').split())}" for line in self.commands]

    def excludes_command(self, line: str) -> bool:
        return any(f"{line} ".startswith(f"{prefix} ") for prefix in self.commands)


class Exploration(Node):
    """How the plugin's tools, commands, routes and controls are used with generated input."""

    exclude: Exclusions = msgspec.field(default_factory=Exclusions)
