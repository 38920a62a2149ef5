"""The reference model: given a setting's contract and a sequence of actions, the value in force."""

from collections.abc import Iterable

from dsh_conformance.contract.setting import Event, Setting
from dsh_conformance.contract.values import Value
from dsh_conformance.settings import actions as a

_ALL_CONVERSATIONS = ""  # The owner of a value that belongs to no single conversation.
_INITIAL_INDEX = -1  # The source index of the value that a conversation started with, under fixed-at-start.


class Reference:
    def __init__(self, setting: Setting, sequence: Iterable[a.Action] = ()) -> None:
        self.setting = setting
        self.has_started = False
        self.current = "main"
        self.conversations: list[str] = []
        defaults = ((index, source.default) for index, source in enumerate(setting.sources))
        self._values = {(index, _ALL_CONVERSATIONS): value for index, value in defaults if value is not None}
        for action in sequence:
            self.apply(action)

    def get_winner(self, conversation: str | None = None) -> tuple[int, Value] | None:
        """Return the index of the source that decides, and its value. None if the contract does not specify one."""
        name = self.current if conversation is None else conversation
        for index, source in enumerate(self.setting.sources):
            if not source.override and (_INITIAL_INDEX, name) in self._values:
                return index, self._values[_INITIAL_INDEX, name]
            if (key := self._get_key(index, name)) in self._values:
                return index, self._values[key]
        return None

    def get_value(self, conversation: str | None = None) -> Value | None:
        winner = self.get_winner(conversation)
        return None if winner is None else winner[1]

    def get_subagent_value(self) -> Value | None:
        values = {"separate": self.get_value(_ALL_CONVERSATIONS), "inherit": self.get_value(), "none": None}
        return values[self.setting.subagents]

    def allows(self, action: a.Action) -> bool:
        """Whether the contract says what the action leads to."""
        match action:
            case a.AssertValue() | a.AssertStatus():
                return self.get_value() is not None
            case a.Delegate():
                return self.setting.subagents == "none" or self.get_subagent_value() is not None
            case a.CompareControl():
                off = self.setting.deactivate
                return off is not None and self.get_value() == off.to
            case a.Fork(name) if name in self.conversations or name == self.current:
                return False
        event = self.get_event(action)
        if event is None or not any(self._is_transient(key) for key in self._values):
            return True
        survives = self.setting.survives
        return survives is not None and (event != "settings-save" or event in survives)

    def get_event(self, action: a.Action) -> Event | None:
        """Return the event that `action` makes an override go through."""
        match action:
            case a.SetSource(source) if self.has_started:
                return "settings-save" if self.setting.sources[source].config else "restart"
            case a.SaveOtherField():
                return "settings-save"
            case a.Restart():
                return "restart"
            case a.Compact():
                return "compaction"
            case a.Fork():
                return "fork"
        return None

    def apply(self, action: a.Action) -> None:
        event = self.get_event(action)
        survives = event in (self.setting.survives or ())
        if event == "restart" and not survives:
            self._values = {key: value for key, value in self._values.items() if not self._is_transient(key)}
        if not isinstance(action, a.SetSource | a.Switch | a.SaveOtherField):
            self._open_conversation(self.current)
        self.has_started |= not isinstance(action, a.SetSource)
        match action:
            case a.SetSource(source, value, is_verbatim):
                is_valid = value is not None and not is_verbatim and self.setting.get_value_name(value) is not None
                self._set_value(source, value if is_valid else None)
            case a.SetOverride(source, value, by_tool) if not (by_tool and self._is_tool_ignored(source)):
                self._set_value(source, value)
            case a.Save(source, value, is_obstructed):
                self._set_value(source, None if is_obstructed else value)
            case a.Reset(source):
                self._set_value(source, None)
            case a.Phrase() if self.setting.deactivate:
                self._set_value(self.setting.phrase_source, self.setting.deactivate.to)
            case a.Compact() if not survives:
                for index, source_entry in enumerate(self.setting.sources):
                    if source_entry.session:
                        self._set_value(index, None)
            case a.Fork(name):
                inherited = {index: value for (index, owner), value in self._values.items() if owner == self.current}
                self._values |= {(index, name): value for index, value in inherited.items() if survives}
                self.current = name
                self._open_conversation(name)
            case a.Switch(name):
                self.current = name
                self._open_conversation(name)

    def _get_key(self, source: int, conversation: str) -> tuple[int, str]:
        return source, conversation if self.setting.sources[source].session else _ALL_CONVERSATIONS

    def _set_value(self, source: int, value: Value | None) -> None:
        if value is None:
            self._values.pop(self._get_key(source, self.current), None)
        else:
            self._values[self._get_key(source, self.current)] = value

    def _is_transient(self, key: tuple[int, str]) -> bool:
        return key[0] == _INITIAL_INDEX or self.setting.sources[key[0]].override is not None

    def _open_conversation(self, name: str) -> None:
        if name not in self.conversations:
            self.conversations.append(name)
        stored = (self._values[key] for key in sorted(self._values) if not self._is_transient(key))
        if self.setting.fixed_at_start and (value := next(stored, None)) is not None:
            self._values.setdefault((_INITIAL_INDEX, name), value)

    def _is_tool_ignored(self, source: int) -> bool:
        override, value = self.setting.sources[source].override, self.get_value()
        assert override is not None and override.tool is not None
        return self.setting.matches_names(value, override.tool.ignored_while)


def is_specified(setting: Setting, sequence: Iterable[a.Action]) -> bool:
    """Whether the contract says what every action of the sequence leads to."""
    reference = Reference(setting)
    for action in sequence:
        if not reference.allows(action):
            return False
        reference.apply(action)
    return True
