"""Find the settings that change a plugin's prompt, and test each against the reference model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cmp_to_key
from typing import get_args

from msgspec.structs import replace

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.cases.setting_case import get_plan
from dsh_conformance.contract.setting import Deactivate, Event, Observe, Setting, Status
from dsh_conformance.contract.sources import ConfigField, File, Override, Source
from dsh_conformance.contract.steps import Action
from dsh_conformance.contract.values import PLACEHOLDER, Value, fill_template, find_marker, format_value
from dsh_conformance.hosts.bridge.records import ConfigChoices
from dsh_conformance.hosts.inventory import Command
from dsh_conformance.init.markers import select_markers
from dsh_conformance.init.probe import Probe
from dsh_conformance.settings.planner import Planner
from dsh_conformance.settings.runner import run_sequence
from dsh_conformance.settings.storage import with_field

_MAX_VALUES = 14
_MAX_COMMANDS = 12
_MAX_CANDIDATES = 8
_RESET_WORDS = ("inherit", "auto", "default", "reset", "clear", "unset")
_NON_VALUE_WORDS = (*_RESET_WORDS, "help", "status", "on")
_CASE_IDS_BY_EVENT: dict[Event, str] = {
    "compaction": "persistence/setting-compaction",
    "settings-save": "persistence/setting-save",
    "restart": "persistence/setting-restart",
    "fork": "persistence/setting-fork",
}


@dataclass
class SettingCandidate:
    """Values that give different prompts, and the command or config field that sets them."""

    name: str
    prompts: dict[Value, str]
    command: Command | None = None
    config: ConfigField | None = None
    commands_by_value: dict[str, str] = field(default_factory=dict)
    """For a value that has a command of its own."""

    def format_command(self, argument: Value) -> str:
        assert self.command
        return f"/{self.command.name} {format_value(argument)}"


class SettingDiscovery:
    """A parameter `sample` is a value of the candidate other than its default."""

    def __init__(self, probe: Probe) -> None:
        self.probe, self.commands = probe, probe.commands[:_MAX_COMMANDS]
        self.default_prompt = self._get_prompt()

    def find_settings(self) -> dict[str, Setting]:
        candidates = list(filter(None, map(self._probe_command, self.commands)))
        for candidate in filter(None, map(self._probe_config_field, self.probe.config_choices[:_MAX_CANDIDATES])):
            if matches := [other for other in candidates if not other.config and other.prompts == candidate.prompts]:
                matches[0].config = candidate.config
            else:
                candidates.append(candidate)
        return {candidate.name: setting for candidate in candidates if (setting := self._build_setting(candidate))}

    def _get_prompt(self, *steps: str | Action) -> str | None:
        """A string in `steps` is a command line."""
        result = self.probe.run(*(Action(command=step) if isinstance(step, str) else step for step in steps))
        return result.prompt if result else None

    def _probe_command(self, command: Command) -> SettingCandidate | None:
        """Each value is tried after one that changes the prompt, so that the name of the default is found too."""
        candidate = SettingCandidate(command.name, {}, command)
        lines = {word: candidate.format_command(word) for word in _list_words(command) if word not in _NON_VALUE_WORDS}
        prompts = ((line, self._get_prompt(line)) for line in lines.values())
        if not (first := next((pair for pair in prompts if pair[1] not in (self.default_prompt, None)), None)):
            return None
        first_line, first_prompt = first
        for value, line in lines.items():
            prompt = first_prompt if line == first_line else self._get_prompt(first_line, line)
            if prompt is not None and (line == first_line or prompt not in (first_prompt, *candidate.prompts.values())):
                candidate.prompts[value] = prompt
        if self.default_prompt is not None and self.default_prompt not in candidate.prompts.values():
            for line in (f"/{other.name}" for other in self.commands if other is not command):
                if self._get_prompt(first_line, line) == self.default_prompt:
                    candidate.prompts["off"], candidate.commands_by_value["off"] = self.default_prompt, line
                    break
        return candidate if len(candidate.prompts) > 1 else None

    def _probe_config_field(self, choices: ConfigChoices) -> SettingCandidate | None:
        inherit = next((choice for choice in choices.choices if choice in _RESET_WORDS), None)
        candidate = SettingCandidate(choices.name, {}, config=ConfigField(choices.name, inherit))
        for choice in (choice for choice in choices.choices[:_MAX_VALUES] if choice != inherit):
            prompt = self._get_prompt(Action(config=with_field(self.probe.config, choices.name, choice)))
            if prompt is not None and prompt not in candidate.prompts.values():
                candidate.prompts[choice] = prompt
        return candidate if len(candidate.prompts) > 1 else None

    def _build_setting(self, candidate: SettingCandidate) -> Setting | None:
        markers = select_markers({format_value(value): prompt for value, prompt in candidate.prompts.items()})
        default = next((value for value, prompt in candidate.prompts.items() if prompt == self.default_prompt), None)
        if list(markers.values()).count(None) > 1:
            return None
        sample = min(candidate.prompts, key=lambda value: (value == default, markers[format_value(value)] is None))
        sources = list(self._find_sources(candidate, sample))
        defaults = [] if default is None else [Source(default=default)]
        setting = Setting(Observe(prompt=markers), [*sources, *defaults], list(candidate.prompts))

        def compare_sources(first: Source, second: Source) -> int:
            return -1 if self._conforms(replace(setting, sources=[first, second, *defaults]), "precedence/pairs") else 1

        setting = replace(setting, sources=[*sorted(sources, key=cmp_to_key(compare_sources)), *defaults])
        return self._describe_override(setting, candidate, sample) if candidate.command else setting

    def _find_sources(self, candidate: SettingCandidate, sample: Value) -> Iterator[Source]:
        expected, config = candidate.prompts[sample], self.probe.config
        if candidate.command:
            template, set_line = candidate.format_command(PLACEHOLDER), candidate.format_command(sample)
            lines = (candidate.format_command(word) for word in _list_words(candidate.command) if word in _RESET_WORDS)
            reset = next((line for line in lines if self._get_prompt(set_line, line) == self.default_prompt), None)
            commands = candidate.commands_by_value
            yield Source(session=Override(commands | {PLACEHOLDER: template} if commands else template, reset))
        if candidate.config:
            yield Source(config=candidate.config if candidate.config.inherit is not None else candidate.config.field)
        else:
            # Without a schema, the shipped config still shows which field has one of the values.
            for name in [name for name, value in config.items() if value in list(candidate.prompts)][:_MAX_CANDIDATES]:
                if self._get_prompt(Action(config=with_field(config, name, sample))) == expected:
                    yield Source(config=name)
        for name in self.probe.variables[:_MAX_CANDIDATES]:
            if self._get_prompt(Action(env={name: format_value(sample)})) == expected:
                yield Source(env=name)
        keys = dict.fromkeys([*([candidate.config.field] if candidate.config else []), "defaultMode", "mode", "level"])
        for path in self.probe.files[:_MAX_CANDIDATES]:
            matches = (key for key in keys if self._get_prompt(Action(files={path: {key: sample}})) == expected)
            if key := next(matches, None):
                yield Source(file=File(path, key, self._find_save_command(candidate, sample, path)))

    def _find_save_command(self, candidate: SettingCandidate, sample: Value, path: str) -> str | None:
        for word in ("default", "save") if candidate.command else ():
            template = candidate.format_command(f"{word} {PLACEHOLDER}")
            result = self.probe.run(Action(command=fill_template(template, sample)))
            if result and format_value(sample) in result.files.get(path, ""):
                return template
        return None

    def _describe_override(self, setting: Setting, candidate: SettingCandidate, sample: Value) -> Setting:
        """Return `setting` with the scope, lifetime, status and phrases of its command."""
        if not self._conforms(setting, "precedence/conversations"):
            sources = [Source(process=source.session) if source.session else source for source in setting.sources]
            setting = replace(setting, sources=sources)
        has_config = any(source.config for source in setting.sources)
        events: list[Event] = [event for event in get_args(Event) if has_config or event != "settings-save"]
        survives = [e for e in events if self._conforms(replace(setting, survives=[e]), _CASE_IDS_BY_EVENT[e])]
        setting = replace(setting, survives=survives)
        variants = (replace(setting, subagents=rule) for rule in ("separate", "inherit", "none"))
        setting = next((variant for variant in variants if self._conforms(variant, "precedence/subagents")), setting)
        status = self._find_status(setting, candidate, sample)
        return replace(setting, status=status, deactivate=self._find_phrases(candidate, sample))

    def _find_status(self, setting: Setting, candidate: SettingCandidate, sample: Value) -> Status | list[Status]:
        status_lines = [f"/{command.name}" for command in self.commands if "status" in command.name]
        for line in [*status_lines, candidate.format_command("status"), f"/{candidate.name}"]:
            result = self.probe.run(Action(command=candidate.format_command(sample)), Action(command=line))
            # A list of all values may follow.
            first_line = re.split(r"\n|[Uu]sage|用法", result.response)[0] if result else ""
            if (index := find_marker(PLACEHOLDER, sample, first_line)) is None:
                continue
            marker = f"{first_line[:index][-30:]}{PLACEHOLDER}"
            # A status often has other wording for off.
            variants = [Status({PLACEHOLDER: marker, "off": None}, line)] if "off" in candidate.prompts else []
            for status in (Status(marker, line), *variants):
                if self._conforms(replace(setting, status=status), "precedence/status"):
                    return status
        return []

    def _find_phrases(self, candidate: SettingCandidate, sample: Value) -> Deactivate | None:
        if "off" not in candidate.prompts:
            return None
        quoted = re.findall(r'["“](\w[\w ]{3,28})["”]', "\n".join(candidate.prompts.values()))
        texts = list(dict.fromkeys([f"stop {candidate.name.split('-')[0]}", "normal mode", *quoted]))[:_MAX_CANDIDATES]
        set_line = candidate.format_command(sample)
        phrases = [text for text in texts if self._get_prompt(set_line, Action(say=text)) == candidate.prompts["off"]]
        return Deactivate(phrases) if phrases else None

    def _conforms(self, setting: Setting, case_id: str) -> bool:
        """Whether the plugin behaves as `setting` declares, in every action sequence of the case `case_id`."""
        for sequence in Planner(setting).list_sequences(get_plan(REGISTRY.find_case(case_id))):
            with self.probe.acquire_session() as session:
                if run_sequence(session, "candidate", setting, sequence):
                    return False
        return True


def _list_words(command: Command) -> list[Value]:
    """Return the alternatives in the hint and description of `command`. A range gives its bounds and its midpoint."""
    hint = str((command.input or {}).get("hint", ""))
    words: list[Value] = []
    for low, high in re.findall(r"(\d+) ?\.\. ?(\d+)", f"{hint} {command.description}"):
        midpoint = (int(low) + int(high)) / 2
        words += [int(low), midpoint if int(high) - int(low) == 1 else int(midpoint), int(high)]
    alternatives = re.findall(r"[A-Za-z0-9-]+(?: ?[|/] ?[A-Za-z0-9-]+)+", command.description)
    for word in re.findall(r"(?<![\w.])[a-z0-9][a-z0-9-]*(?![\w.])", " ".join([hint, *alternatives])):
        words.append(int(word) if word.isdigit() else word)
    return list(dict.fromkeys(words))[:_MAX_VALUES]
