"""The contract's keys for the browser: `shots`, `snapshots` and `demo`."""

from datetime import UTC, datetime
from pathlib import PureWindowsPath
from typing import Annotated

from dsh_conformance.contract.node import Doc, Node, Text, format_suggestion
from dsh_conformance.contract.steps import PAGE_VERBS, Action

_SHOT_VERBS = ("say", "command", "config", "files", "rename", "switch", *PAGE_VERBS, "expect")


class Shot(Node):
    """A state to capture. The screenshot is cropped to the surface that was opened last."""

    steps: Annotated[list[Action], Doc("How to get there. Name elements as the English UI does.", min_length=1)]
    caption: Annotated[Text | None, Doc("Shown under the screenshot. Default: the shot's name.")] = None
    caption_zh: Annotated[Text | None, Doc("Shown under the Chinese screenshot. Default: `caption`.")] = None

    def validate(self) -> None:
        for index, step in enumerate(self.steps):
            if step.verb not in _SHOT_VERBS:
                message = f'a shot cannot "{step.verb}". It can: {", ".join(_SHOT_VERBS)}.'
                raise self.create_error(message, "steps", index)
            if step.snapshot or step.expect in ("output", "transcript", "exit"):
                unsupported = "a snapshot" if step.snapshot else f"a terminal's {step.expect}"
                raise self.create_error(f"a shot cannot expect {unsupported}. Use a scenario.", "steps", index)


class Pixels(Node):
    """How far a screenshot may differ from its baseline."""

    threshold: Annotated[float, Doc("How different a colour must be to count, from 0 to 1.", ge=0, le=1)] = 0.1
    max_different: Annotated[int, Doc("How many pixels may differ.", ge=0)] = 0
    environment: Annotated[
        str,
        Doc("Names this set of baselines. Default: the system, the browser and its fonts.", pattern=r"^\w[\w.-]*$"),
    ] = ""


class Snapshots(Node):
    """Baselines stored in the plugin's repository."""

    folder: Annotated[Text | None, Doc("Where they are, relative to this file. Default: conformance-snapshots.")] = None
    pixels: Annotated[bool | Pixels, Doc("Also compare screenshots, which is valid in one environment only.")] = False
    mask: Annotated[list[Text], Doc("CSS selectors of elements that differ from run to run.")] = []


class Conversation(Node):
    """A past conversation, replayed through the host's agent loop."""

    title: Text
    project: Annotated[str, Doc("The name of its project's directory.", pattern=r"^\w[\w.-]*$")]
    at: Annotated[str, Doc("When it starts, in UTC: 2026-03-12 14:20.", pattern=r"^\d{4}-\d\d-\d\d \d\d:\d\d$")]
    turns: Annotated[list[Action], Doc('"say" and "command" steps.', min_length=1)]
    fork_of: Annotated[Text | None, Doc("The title of an earlier conversation that it continues.")] = None

    @property
    def start(self) -> datetime:
        return datetime.fromisoformat(self.at).replace(tzinfo=UTC)

    def validate(self) -> None:
        try:
            _ = self.start
        except ValueError as error:
            raise self.create_error(f"{error}.", "at") from None
        for index, turn in enumerate(self.turns):
            if turn.verb not in ("say", "command") or turn.attach:
                raise self.create_error('a turn is "say" or "command", without attachments.', "turns", index)


class Demo(Node):
    """Demonstration data that replaces the built-in set. The last conversation is the one on screen."""

    conversations: Annotated[list[Conversation], Doc("Oldest first.", min_length=1)]
    files: Annotated[dict[str, str], Doc("Text files, by a path that starts with the project's name.")] = {}

    def validate(self) -> None:
        conversations_by_title: dict[str, Conversation] = {}
        for conversation in self.conversations:
            if conversation.title in conversations_by_title:
                raise conversation.create_error("another conversation has this title.", "title")
            if any(other.start > conversation.start for other in conversations_by_title.values()):
                raise conversation.create_error("conversations are listed oldest first.", "at")
            if conversation.fork_of is not None:
                parent = conversations_by_title.get(conversation.fork_of)
                if parent is None:
                    hint = format_suggestion(conversation.fork_of, conversations_by_title, "titles")
                    raise conversation.create_error(f"no earlier conversation has this title. {hint}", "fork-of")
                if parent.project != conversation.project:
                    raise conversation.create_error(f'a fork stays in its project, "{parent.project}".', "project")
            conversations_by_title[conversation.title] = conversation
        projects = {conversation.project for conversation in self.conversations}
        for name in self.files:
            parts = PureWindowsPath(name).parts  # splits at either kind of slash
            if len(parts) < 2 or parts[0] not in projects or ".." in parts or ":" in name:
                message = f"a file must be inside a project: {', '.join(sorted(projects))}."
                raise self.create_error(message, "files", name)
