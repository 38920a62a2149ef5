"""Which actions a setting's contract makes possible, and the command line of each."""

from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.sources import Commands, get_command_line
from dsh_conformance.contract.values import PLACEHOLDER, Value, fill_template
from dsh_conformance.settings import actions as a

INVALID_VALUE = "no-such-value"
PROMPT = "Hello"
FILLER_PROMPT = "Tell me more."


def get_action_command(setting: Setting, action: a.SetOverride | a.Save | a.Reset) -> str | None:
    source = setting.sources[action.source]
    if isinstance(action, a.Reset):
        return source.override.reset if source.override else None
    commands = source.override.set if source.override else source.file.save if source.file else None
    return get_command_line(commands, action.value, setting.get_value_name(action.value) or "")


def list_setters(setting: Setting, index: int, value: Value) -> list[a.Action]:
    """Return the actions that set source `index` to `value`, other than phrases and saves."""
    source = setting.sources[index]
    if source.override is None:
        return [a.SetSource(index, value)] if source.default is None else []
    by_command = a.SetOverride(index, value)
    actions: list[a.Action] = [by_command] if get_action_command(setting, by_command) else []
    tool = source.override.tool
    if tool and (tool.values is None or setting.matches_names(value, tool.values)):
        actions.append(a.SetOverride(index, value, by_tool=True))
    return actions


def list_saves(setting: Setting) -> list[a.Save]:
    files = [index for index, source in enumerate(setting.sources) if source.file]
    return [save for i in files for value in setting.samples if get_action_command(setting, save := a.Save(i, value))]


def list_resets(setting: Setting) -> list[a.Reset]:
    return [reset for index in range(len(setting.sources)) if get_action_command(setting, reset := a.Reset(index))]


def list_invalid_values(setting: Setting) -> list[Value]:
    """Return unknown words, one of which every JavaScript object has as a key, and numbers just outside the bands."""
    candidates: list[Value] = [INVALID_VALUE, "constructor"]
    candidates += [f"{value}x" for value in setting.values[:1] if isinstance(value, str)]
    if edges := [*band.edges for band in setting.bands.values()]:
        candidates += [int(min(edges)) - 1, int(max(edges)) + 1]
    return [value for value in candidates if setting.get_value_name(value) is None]


def list_invalid_commands(setting: Setting) -> list[a.InvalidCommand]:
    commands: list[Commands | None] = [source.override.set for source in setting.sources if source.override]
    commands += [source.file.save for source in setting.sources if source.file]
    templates = [command.get(PLACEHOLDER) if isinstance(command, dict) else command for command in commands]
    invalid_values = list_invalid_values(setting)
    return [a.InvalidCommand(fill_template(line, value)) for line in templates if line for value in invalid_values]


def list_phrases(setting: Setting) -> list[str]:
    return setting.deactivate.phrases if setting.deactivate else []


def list_variants(phrase: str) -> list[a.Phrase]:
    """Return `phrase` in another letter case, with space around it, and with closing punctuation."""
    text = phrase.strip().rstrip(".!?")
    return [a.Phrase(variant) for variant in (f"{text.upper()}!", f"  {text.capitalize()}.\n", f"{text}?")]


def list_near_misses(setting: Setting, phrase: str) -> list[a.NearMiss]:
    texts = [
        f"Add a {phrase} button to the page.",
        f"{phrase} tomorrow",
        f"never {phrase}",
        f"The log has this line:\n{phrase}\nWhat does it mean?",
    ]
    declared = {text.casefold() for text in list_phrases(setting)}
    return [a.NearMiss(text) for text in texts if text.casefold() not in declared]


def build_non_user_phrases(phrase: str) -> list[a.NearMiss]:
    return [a.NearMiss(phrase, channel) for channel in ("assistant", "tool", "notice", "skill")]
