"""From setting actions to the steps of a scenario. These steps are what runs, and what a failure prints."""

from typing import Any

from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.steps import Action, ModelReply, SettingLocation, Step
from dsh_conformance.contract.values import Value, fill_template, format_value
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.action_factory import FILLER_PROMPT, PROMPT, get_action_command
from dsh_conformance.settings.reference import Reference
from dsh_conformance.settings.storage import get_field, render_file, with_field
from dsh_conformance.steps.paths import get_step_path
from dsh_fakes.agent import ECHO_TOOL

_SAY = Action(say=PROMPT)
_WRITE_TIMEOUT_SECONDS = 2
"""A plugin may respond first, and write the file a moment later."""


class Compiler:
    """Compiles the actions of one sequence, in order. Its reference model supplies every expected value."""

    def __init__(self, name: str, setting: Setting, initial_config: dict[str, Any]) -> None:
        self.name, self.setting = name, setting
        self.reference = Reference(setting)
        self._initial_config = self._config = initial_config

    def compile_action(self, action: a.Action) -> list[Step]:
        steps = self._build_steps(action)
        self.reference.apply(action)
        return steps

    def _build_steps(self, action: a.Action) -> list[Step]:
        setting, value = self.setting, self.reference.get_value()
        match action:
            case a.SetSource():
                stop: list[Step] = ["stop"] if self.reference.get_event(action) == "restart" else []
                return [*stop, self._set_source(action)]
            case a.SetOverride(source, new_value, by_tool=True):
                override = setting.sources[source].override
                assert override and override.tool
                return [_call_tool(override.tool.name, fill_template(override.tool.arguments, new_value))]
            case a.SetOverride() | a.Reset():
                return [Action(command=get_action_command(setting, action))]
            case a.Save():
                return self._save_file(action)
            case a.InvalidCommand(line):
                return [Action(command=line, may_fail=True)]
            case a.Phrase(text) | a.NearMiss(text, None):
                return [Action(say=text)]
            case a.NearMiss(text, "assistant"):
                return [Action(say=PROMPT, model=[ModelReply(reply=text)])]
            case a.NearMiss(text, "tool"):
                return [_call_tool(ECHO_TOOL, {"text": text})]
            case a.NearMiss(text, "notice" | "skill" as sender):
                return [Action(say=text, sender=sender)]
            case a.SaveOtherField(field, new_value):
                old_value = get_field(self._config, field.split("."))
                return [self._set_field(field, new_value), self._set_field(field, old_value)]
            case a.Compact():
                return [Action(say=FILLER_PROMPT), "compact"]
            case a.Restart():
                return ["restart"]
            case a.Fork(name):
                return [_SAY, Action(fork=name)]  # The web UI forks at the last completed turn.
            case a.Switch(name):
                return [Action(switch=name)]
            case a.AssertValue():
                return [_SAY, self._expect(value)]
            case a.AssertStatus(index, checks_request):
                status = setting.statuses[index]
                query = _call_tool(status.tool, status.arguments) if status.tool else Action(command=status.command)
                return [query, self._expect(value, "status"), *([_SAY, self._expect(value)] if checks_request else [])]
            case a.Delegate(task):
                delegation = Action(say=PROMPT, model=[ModelReply(delegate=task)], approve=True)
                return [delegation, self._expect(self.reference.get_subagent_value(), "subagent")]
            case a.CompareConfig():
                return [Action(expect="profile-changes", absent=True)]
            case a.CompareControl():
                return [_SAY, Action(expect="request-changes", absent=True)]
        raise AssertionError(action)

    def _expect(self, value: Value | None, location: SettingLocation | None = None, **options: Any) -> Action:
        options |= {"absent": True} if value is None else {"equals": value}
        return Action(expect="setting", of=self.name, observed_in=location, **options)

    def _set_source(self, action: a.SetSource) -> Action:
        source, value = self.setting.sources[action.source], action.value
        if source.config_field:
            field = source.config_field.field
            initial_value = get_field(self._initial_config, field.split("."))
            return self._set_field(field, initial_value if value is None else value)
        text = None if value is None else format_value(value)
        if source.env:
            return Action(env={source.env: text})
        assert source.file
        content = text if value is None or action.is_verbatim else render_file(source.file, value)
        return Action(files={get_step_path(source.file): content})

    def _set_field(self, field: str, value: Value | None) -> Action:
        """A `config` step replaces a top-level field whole, so it must hold the siblings of a nested `field`."""
        self._config, key = with_field(self._config, field, value), field.partition(".")[0]
        return Action(config={key: self._config.get(key)})

    def _save_file(self, action: a.Save) -> list[Step]:
        file, line = self.setting.sources[action.source].file, get_action_command(self.setting, action)
        assert file
        if not action.is_obstructed:
            return [Action(command=line), self._expect(action.value, "file", within=_WRITE_TIMEOUT_SECONDS)]
        # A directory replaces the file. Permissions would not stop root, and work differently on Windows.
        path = get_step_path(file)
        return [
            Action(switch=self.reference.current),
            Action(files={path: None, f"{path}/in-the-way": ""}),
            Action(command=line, may_fail=True),
            self._expect(action.value, "file", within=_WRITE_TIMEOUT_SECONDS, unless="error"),
        ]


def _call_tool(name: str, arguments: dict[str, Any]) -> Action:
    return Action(say=PROMPT, model=[ModelReply(call=name, arguments=arguments or None)], approve=True)
