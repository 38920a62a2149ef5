"""The sources of a setting's value."""

import re
from typing import Annotated, Any, Literal, get_args

from dsh_conformance.contract.node import Doc, Node, Text, format_suggestion
from dsh_conformance.contract.values import PLACEHOLDER, Value, fill_template

Kind = Literal["session", "process", "config", "env", "file", "default"]
Commands = Text | dict[str, Text]

_XDG_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
DIRECTORY_VARIABLES = ("HOME", "DSH_HOME", *_XDG_VARIABLES, "APPDATA", "LOCALAPPDATA")
"""The variables that a file's path may start with. Each points into the temporary home."""

EnvName = Annotated[str, Doc("The name of an environment variable.", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


def check_not_reserved(node: Node, name: str, *keys: str) -> None:
    if name.upper() in (*DIRECTORY_VARIABLES, "USERPROFILE", "DSH_TELEMETRY_DISABLED"):
        raise node.create_error(f"a contract cannot set {name}: it isolates the run from your real files.", *keys)


def get_command_line(commands: Commands | None, value: Value, name: str) -> str | None:
    """The line that sets a value, if there is one. `name` is the value's band, or its spelling."""
    template = commands.get(name, commands.get(PLACEHOLDER)) if isinstance(commands, dict) else commands
    return None if template is None else str(fill_template(template, value))


def _check_commands(node: Node, commands: Commands | None, key: str) -> None:
    for name, line in ({PLACEHOLDER: commands} if isinstance(commands, str) else commands or {}).items():
        check_command(node, line, key, name)
        if name == PLACEHOLDER and PLACEHOLDER not in line:
            raise node.create_error(f'"{line}" needs {PLACEHOLDER}, or give one command for each value.', key, name)


def check_command(node: Node, line: str | None, *keys: str) -> None:
    if line is not None and not line.startswith("/"):
        raise node.create_error(f'"{line}" is not a command: it must start with "/".', *keys)


class SettingTool(Node):
    """A tool with which the model sets the value."""

    name: Annotated[Text, Doc("The tool's name.")]
    arguments: Annotated[dict[str, Any], Doc('Its arguments. "{value}" stands for the value.')]
    values: Annotated[list[Value] | None, Doc("The values and bands that it can set. Default: all.")] = None
    ignored_while: Annotated[list[Value], Doc("The tool changes nothing while one of these is in force.")] = []

    def validate(self) -> None:
        if fill_template(self.arguments, "") == self.arguments:
            raise self.create_error(f'one argument must hold "{PLACEHOLDER}", in quotes.', "arguments")


class Override(Node):
    """A value chosen while the host runs."""

    set: Annotated[
        Commands | None,
        Doc('A command with {value}, or one command for each value, where the key "{value}" covers the rest.'),
    ] = None
    reset: Annotated[Text | None, Doc("The command that drops the override.")] = None
    tool: SettingTool | None = None

    def validate(self) -> None:
        _check_commands(self, self.set, "set")
        check_command(self, self.reset, "reset")


class ConfigField(Node):
    """A field of the plugin's loader row."""

    field: Annotated[Text, Doc("The field's name. Dots lead into nested objects.")]
    inherit: Annotated[Value | None, Doc("A value of the field that leaves the choice to the lower sources.")] = None


class File(Node):
    """A file that holds the value."""

    path: Annotated[
        Text, Doc(f"Starts with ~ or one of ${', $'.join(DIRECTORY_VARIABLES)}; or is relative to the workspace.")
    ]
    key: Annotated[
        Text | None, Doc("The key in a JSON or YAML file; dots lead into nested objects. Default: the whole text.")
    ] = None
    save: Annotated[Commands | None, Doc("The command that writes the file, in the same forms as `set`.")] = None

    @property
    def is_yaml(self) -> bool:
        return self.path.lower().endswith((".yml", ".yaml"))

    @property
    def parts(self) -> tuple[str | None, list[str]]:
        """The variable that the path starts from (None for the workspace), and the names below it."""
        first, *rest = re.split(r"[/\\]+", self.path)
        if first == "~":
            return "HOME", rest
        variable = re.fullmatch(r"\$(\w+)|\$\{(\w+)\}|%(\w+)%", first)
        return (next(filter(None, variable.groups())), rest) if variable else (None, [first, *rest])

    def validate(self) -> None:
        _check_commands(self, self.save, "save")
        variable, names = self.parts
        if variable is not None and variable not in DIRECTORY_VARIABLES:
            hint = format_suggestion(variable, DIRECTORY_VARIABLES, "variables")
            raise self.create_error(f"unknown variable ${variable}. {hint}", "path")
        # Cases overwrite and delete this file, so it must not be able to point outside the temporary home.
        if not names or names[-1] == "." or any(re.search(r"^\s*$|^\.\.[. ]*$|[:$]", name) for name in names):
            message = 'must name a file below ~, a variable such as $XDG_CONFIG_HOME, or the workspace, without "..".'
            raise self.create_error(message, "path")


class Source(Node):
    """One source of the value. Give exactly one key."""

    session: Annotated[Override | None, Doc("An override for one conversation.")] = None
    process: Annotated[Override | None, Doc("An override that all conversations of the process share.")] = None
    config: Annotated[Text | ConfigField | None, Doc("A field of the plugin's loader row.")] = None
    env: EnvName | None = None
    file: File | None = None
    default: Annotated[Value | None, Doc("The value when no other source gives one.")] = None

    def _list_given_keys(self) -> list[Kind]:
        return [name for name in get_args(Kind) if getattr(self, name) is not None]

    @property
    def kind(self) -> Kind:
        return self._list_given_keys()[0]

    @property
    def override(self) -> Override | None:
        return self.session or self.process

    @property
    def config_field(self) -> ConfigField | None:
        return ConfigField(self.config) if isinstance(self.config, str) else self.config

    @property
    def label(self) -> str:
        """How reports name this source."""
        if self.config_field:
            return f"config field {self.config_field.field}"
        if self.file:
            return f"file {self.file.path}"
        if self.default is not None:
            return "default"
        return f"variable {self.env}" if self.env else f"{self.kind} override"

    def validate(self) -> None:
        if len(self._list_given_keys()) != 1:
            kinds = ", ".join(self.__struct_fields__)
            raise self.create_error(f'each source is a list item of its own ("- ") with exactly one of: {kinds}.')
        if self.env:
            check_not_reserved(self, self.env, "env")
