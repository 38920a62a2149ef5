"""What can happen to a setting. `source` is an index into the setting's sources."""

from typing import Literal

from msgspec import Struct

from dsh_conformance.contract.values import Value

Group = Literal["precedence", "persistence", "deactivation"]
Channel = Literal["assistant", "tool", "notice", "skill"]


class Action(Struct, frozen=True):
    pass


ActionSequence = tuple[Action, ...]


class SetSource(Action, frozen=True):
    """Set a value, valid or not, in the config, the environment or a file; None removes it.

    Once the host runs, config arrives by a settings save, and the other two by a restart.
    """

    source: int
    value: Value | None
    is_verbatim: bool = False  # the value is the file's whole text


class SetOverride(Action, frozen=True):
    """Set an override, by its command or by the model's tool."""

    source: int
    value: Value
    by_tool: bool = False


class Reset(Action, frozen=True):
    source: int


class Save(Action, frozen=True):
    """Run the command that writes a file source."""

    source: int
    value: Value
    is_obstructed: bool = False  # a directory is at the file's path


class InvalidCommand(Action, frozen=True):
    """A command with input that is no value."""

    line: str


class Phrase(Action, frozen=True):
    """A whole message that turns the plugin off."""

    text: str


class NearMiss(Action, frozen=True):
    """Text that resembles a phrase, or a phrase that does not come from the user."""

    text: str
    channel: Channel | None = None


class SaveOtherField(Action, frozen=True):
    """Save an unrelated config field, then save it back."""

    field: str
    value: Value


class Compact(Action, frozen=True):
    pass


class Restart(Action, frozen=True):
    pass


class Fork(Action, frozen=True):
    """Fork the conversation, and go to the fork."""

    name: str


class Switch(Action, frozen=True):
    name: str


class AssertValue(Action, frozen=True):
    """Take a turn, and compare what the model receives with the value in force."""


class AssertStatus(Action, frozen=True):
    """Compare a status command or tool with the value in force."""

    status: int
    checks_request: bool = False  # also take a turn, whose request must agree with the status


class Delegate(Action, frozen=True):
    """Start a subagent, and compare what its model receives."""

    task: str = "Count the files."


class CompareConfig(Action, frozen=True):
    """The profile's saved config must be as the user left it."""


class CompareControl(Action, frozen=True):
    """Take a turn. The request must equal that of a host without the plugin."""
