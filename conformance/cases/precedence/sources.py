"""Which source decides a setting. The reference model derives every expected value from the contract."""

from collections.abc import Iterator
from itertools import combinations

from msgspec.structs import replace

from dsh_conformance.cases.setting_case import create_sequences_case, setting_case
from dsh_conformance.settings import action_factory
from dsh_conformance.settings.actions import ActionSequence, AssertStatus, Delegate, Phrase, SetOverride, SetSource
from dsh_conformance.settings.planner import ASSERT_VALUE, SWITCH_TO_MAIN, SWITCH_TO_OTHER, Planner

_CORRUPT_TEXTS = ('{"unfinished', "null")


@setting_case(
    "precedence/default",
    "With nothing set, the model must get the declared default.",
    why="It is what every new user gets.",
    fix="Check that the plugin's text reaches the model at all, and that the markers under `observe` are in it.",
    requires="a default",
)
def check_default(planner: Planner) -> Iterator[ActionSequence]:
    yield (ASSERT_VALUE,)


@setting_case(
    "precedence/each-source",
    "Each source on its own must put each value in force.",
    why="A source that is documented and never read looks to users like their own mistake.",
    fix="Read the source under the declared name, and accept every declared value from it.",
    requires="a source with a value other than off",
)
def check_each_source(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.source_indexes:
        values = [value for value in planner.list_values(index) if not planner.is_off(value)]
        if index in planner.stored_indexes:
            for value in [value for value in values if value != planner.default][:4] or values:
                yield SetSource(index, value), ASSERT_VALUE
            continue
        all_setters = [*action_factory.list_setters(planner.setting, index, value) for value in values]
        overrides = [setter for setter in all_setters if isinstance(setter, SetOverride)]
        for by_tool in (False, True):
            if setters := [setter for setter in overrides if setter.by_tool == by_tool]:
                selected = setters[::3] if by_tool else setters
                yield tuple(action for setter in selected for action in (setter, ASSERT_VALUE))


@setting_case(
    "precedence/pairs",
    "When two sources disagree, the higher one must win.",
    why="Users pin a value in one place to overrule another. A value that equals the default is still a choice.",
    fix="Take the first source that has a value, in the order of `sources`.",
    requires="two sources besides the default",
)
def check_pairs(planner: Planner) -> Iterator[ActionSequence]:
    for high, low in combinations(planner.source_indexes, 2):
        # Of two adjacent sources, the higher one is set to the default, which must not count as "unset".
        sets_default = low == high + 1 and planner.default in planner.list_values(high)
        value = planner.default if sets_default and planner.default is not None else planner.select_value(high)
        yield *planner.build_setup((high, value), (low, planner.select_value(low, value))), ASSERT_VALUE


@setting_case(
    "precedence/off",
    "Off must count as a value in every source.",
    why='Code that reads off, false or 0 as "unset" turns the plugin back on from a lower source.',
    fix="Test for a missing value with `??` or `=== undefined`, not with `||`.",
    requires="a value that means off",
)
def check_off(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.source_indexes:
        for off in filter(planner.is_off, planner.list_values(index)):
            lower = planner.select_lower(index, off)
            if not lower and index in planner.override_indexes and planner.default == off:
                lower = [(index, planner.select_value(index, off))]
            if not isinstance(planner.list_setters(index, off)[0], Phrase):
                yield *planner.build_setup(*lower, (index, off)), ASSERT_VALUE


@setting_case(
    "precedence/ignored-tool",
    "The model's tool must change nothing while a value under `ignored-while` is in force.",
    why="The model must not undo the user's decision to turn the plugin off.",
    fix="Return the current state from the tool, unchanged.",
    requires="`ignored-while`",
)
def check_ignored_tool(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.override_indexes:
        override = planner.setting.sources[index].override
        assert override is not None
        ignoring_names = override.tool.ignored_while if override.tool else []
        values = planner.list_values(index)
        tool_values = [v for v in values if SetOverride(index, v, by_tool=True) in planner.list_setters(index, v)]
        for current in (value for value in values if planner.setting.matches_names(value, ignoring_names)):
            tool_call = SetOverride(index, planner.select_distinct(tool_values, current), by_tool=True)
            yield *planner.build_setup((index, current)), tool_call, ASSERT_VALUE


@setting_case(
    "precedence/inherit",
    "The config's inherit value must leave the choice to the lower sources.",
    why="A settings page always saves something, so this value is the only way back to the lower sources.",
    fix="Treat the inherit value as no value.",
    requires="`inherit`",
)
def check_inherit(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.stored_indexes:
        config = planner.setting.sources[index].config_field
        if config and config.inherit is not None:
            lower = planner.select_lower(index)
            yield SetSource(index, config.inherit), *planner.build_setup(*lower), ASSERT_VALUE


@setting_case(
    "precedence/invalid-source",
    "An invalid variable or a damaged file must be passed over.",
    why="Both are edited by hand, and neither is checked before the plugin reads it.",
    fix="Validate each source by itself, catch parse errors, and go on to the next source.",
    requires="an `env` or `file` source",
)
def check_invalid_source(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.stored_indexes:
        source = planner.setting.sources[index]
        if source.config:
            continue  # The config group requires invalid config to be rejected.
        invalid_setters = [SetSource(index, action_factory.INVALID_VALUE)]
        texts = _CORRUPT_TEXTS if source.file else ("",)
        invalid_setters += [SetSource(index, text, is_verbatim=bool(source.file)) for text in texts]
        lower = planner.select_lower(index)
        for setter in invalid_setters:
            yield setter, *planner.build_setup(*lower), ASSERT_VALUE
        for high in [high for high in planner.source_indexes if high < index][-1:]:
            yield invalid_setters[1], *planner.build_setup((high, planner.select_value(high))), ASSERT_VALUE


@setting_case(
    "precedence/reset",
    "Reset must fall to the next source that has a value.",
    why="A reset that stores the built-in default overrules the user's config from then on.",
    fix="Delete the override. Do not replace it.",
    requires="`reset`",
)
def check_reset(planner: Planner) -> Iterator[ActionSequence]:
    for reset in action_factory.list_resets(planner.setting):
        value = planner.select_value(reset.source)
        for lower in (planner.select_lower(reset.source, value), []):
            yield *planner.build_setup((reset.source, value), *lower), reset, ASSERT_VALUE


@setting_case(
    "precedence/invalid-input",
    "A command with invalid input must change nothing.",
    why="A typing mistake should not cost the user the value that they had chosen.",
    fix="Validate the input against a list of values before touching any state.",
    requires="a command with {value}",
)
def check_invalid_input(planner: Planner) -> Iterator[ActionSequence]:
    if commands := action_factory.list_invalid_commands(planner.setting):
        for _, setup in planner.list_override_setups():
            yield *setup, *commands, ASSERT_VALUE
        yield *commands, ASSERT_VALUE


@setting_case(
    "precedence/status",
    "The status must agree with what the model receives.",
    why="Users cannot see the prompt. The status is all that they have.",
    fix="Compute the status and the prompt with one function, and check that the prompt's hook really runs.",
    requires="`status`",
)
def check_status(planner: Planner) -> Iterator[ActionSequence]:
    assertions = [AssertStatus(index) for index in range(len(planner.setting.statuses))]
    if not assertions:
        return
    request_assertions = [AssertStatus(assertion.status, checks_request=True) for assertion in assertions]
    sequence: ActionSequence = (*request_assertions, *assertions)
    for index in planner.override_indexes:
        for value in {planner.setting.get_value_name(value): value for value in planner.list_values(index)}.values():
            sequence += (*planner.build_setup((index, value)), *assertions)
    for reset in action_factory.list_resets(planner.setting):
        sequence += (reset, *assertions)
    yield sequence
    for index in planner.stored_indexes:
        yield SetSource(index, planner.select_value(index)), *assertions


@setting_case(
    "precedence/save-default",
    "Saving a default must write the file and take effect.",
    why="Other profiles and later runs know only the file. It must work when the file's directory does not exist yet.",
    fix="Create the directory, write the declared key, and refresh any cached copy. "
    "If running conversations are meant to keep their value, declare `fixed-at-start: true`.",
    requires="`save`",
)
def check_save_default(planner: Planner) -> Iterator[ActionSequence]:
    all_saves = action_factory.list_saves(planner.setting)
    for save in planner.select_saves():
        others = [other for other in all_saves if other.source == save.source and other != save]
        yield *others[-3:], save, ASSERT_VALUE, SWITCH_TO_OTHER, ASSERT_VALUE


@setting_case(
    "precedence/failed-save",
    "A default that cannot be written must be reported as a failure.",
    why="A user who is told that it was saved finds out only after the next restart.",
    fix='Await the write, and return `{kind: "error"}` if it throws.',
    requires="`save`",
)
def check_failed_save(planner: Planner) -> Iterator[ActionSequence]:
    for save in planner.select_saves():
        yield (replace(save, is_obstructed=True),)


@setting_case(
    "precedence/save-under-higher",
    "Saving a default must not beat a higher source.",
    why="The value would change now and change back at the next start.",
    fix="Only write the file. Let the usual order decide what is in force.",
    requires="`save` below another source",
)
def check_save_under_higher(planner: Planner) -> Iterator[ActionSequence]:
    for save in planner.select_saves():
        for high in [high for high in planner.source_indexes if high < save.source]:
            yield *planner.build_setup((high, planner.select_value(high, save.value))), save, ASSERT_VALUE


@setting_case(
    "precedence/conversations",
    "A session override must stay in its conversation, and a process override must reach them all.",
    why="One host process serves every conversation.",
    fix="Key the state by session id. If all conversations are meant to share it, declare `process` for `session`.",
    requires="an override",
)
def check_conversations(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.override_indexes:
        first = planner.select_value(index)
        second = planner.select_value(index, first)
        resets = action_factory.list_resets(planner.setting)
        undo = [*(SWITCH_TO_OTHER, reset, SWITCH_TO_MAIN, ASSERT_VALUE) for reset in resets]
        in_other = (SWITCH_TO_OTHER, ASSERT_VALUE, *planner.build_setup((index, second)))
        yield *planner.build_setup((index, first)), *in_other, SWITCH_TO_MAIN, ASSERT_VALUE, *undo


@setting_case(
    "precedence/subagents",
    "A subagent must get the value that `subagents` declares, and must leave its parent's alone.",
    why="A subagent is a conversation of its own, which starts and ends while its parent runs.",
    fix="Key the state by the agent that is being served. Or declare `subagents: inherit` or `subagents: none`.",
    requires="an override",
)
def check_subagents(planner: Planner) -> Iterator[ActionSequence]:
    for _, setup in planner.list_override_setups():
        yield *setup, Delegate(), ASSERT_VALUE


sequences_case = create_sequences_case(
    "precedence/sequences",
    "The value in force must be right after any sequence of commands, in any of several conversations.",
    requires="an override or `save`",
)
