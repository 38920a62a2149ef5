"""Which events the value of a setting survives."""

from collections.abc import Iterator

from dsh_conformance.cases.setting_case import create_sequences_case, setting_case
from dsh_conformance.contract.values import Value
from dsh_conformance.settings.actions import ActionSequence, Compact, CompareConfig, Fork, Phrase, Restart, SetSource
from dsh_conformance.settings.planner import ASSERT_VALUE, SWITCH_TO_MAIN, SWITCH_TO_OTHER, Planner


def _select_values(planner: Planner, index: int) -> list[Value]:
    """Return an ordinary value, and off, which code tends to mistake for "unset"."""
    off_values = [off for off in planner.list_values(index) if planner.is_off(off) and off != planner.default]
    return list(dict.fromkeys([planner.select_value(index), *off_values[:1]]))


@setting_case(
    "persistence/setting-idle",
    "An override must last through turns that do not mention it.",
    why="State that is tied to a turn or a step is gone by the next one.",
    fix="Keep the override until it is reset or replaced.",
    requires="an override",
)
def check_setting_idle(planner: Planner) -> Iterator[ActionSequence]:
    for _, setup in planner.list_override_setups():
        yield *setup, ASSERT_VALUE, ASSERT_VALUE, ASSERT_VALUE


@setting_case(
    "persistence/setting-compaction",
    "An override must survive a compaction, or reset at one, as `survives` declares.",
    why="The host compacts long conversations by itself, and the messages that a value was read from are then gone.",
    fix="Do not derive the value from the model's visible history. Or correct `survives`.",
    requires="`survives`",
)
def check_setting_compaction(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.override_indexes:
        for value in _select_values(planner, index):
            yield *planner.build_setup((index, value)), Compact(), ASSERT_VALUE


@setting_case(
    "persistence/setting-save",
    "A settings save must take effect, and must keep overrides if `survives` lists it.",
    why="Saving an ordinary field remounts the plugin, which forgets all that it held in memory.",
    fix="Mark the fields `.volatile()` and read them with `.get()` at each use. Or correct `survives`.",
    requires="a `config` source, or `settings-save` for a plugin with a boolean or enum config field",
    real_saves=True,
)
def check_setting_save(planner: Planner) -> Iterator[ActionSequence]:
    config_indexes = [index for index in planner.stored_indexes if planner.setting.sources[index].config]
    for index in config_indexes:
        yield ASSERT_VALUE, SetSource(index, planner.select_value(index)), ASSERT_VALUE
        for value, setup in planner.list_override_setups():
            yield *setup, SetSource(index, planner.select_value(index, value)), ASSERT_VALUE
    if planner.unrelated_save and not config_indexes:
        for _, setup in planner.list_override_setups():
            yield *setup, planner.unrelated_save, ASSERT_VALUE


@setting_case(
    "persistence/setting-restart",
    "An override must survive a restart and resume, or reset at one, as `survives` declares.",
    why="Users close the app and come back to the same conversation.",
    fix="Derive durable state from events that the host logs anyway, or keep it in a file. Or correct `survives`.",
    requires="`survives`",
    real_restarts=True,
    real_saves=True,
)
def check_setting_restart(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.override_indexes:
        first, *others = [planner.build_setup((index, value)) for value in _select_values(planner, index)]
        if others and planner.setting.sources[index].session:
            setup = (*first, ASSERT_VALUE, SWITCH_TO_OTHER, *others[0], ASSERT_VALUE)
            yield *setup, Restart(), ASSERT_VALUE, SWITCH_TO_MAIN, ASSERT_VALUE
        else:
            yield *first, ASSERT_VALUE, Restart(), ASSERT_VALUE


@setting_case(
    "persistence/setting-fork",
    "A fork must take the override along or start without it, as `survives` declares, and then go its own way.",
    why="A fork has a new session id and a copy of the log.",
    fix="State derived from the log is forked, and state keyed by session id is not. Or correct `survives`.",
    requires="`survives`",
)
def check_setting_fork(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.override_indexes:
        value = planner.select_value(index)
        changed = planner.build_setup((index, planner.select_value(index, value)))
        yield *planner.build_setup((index, value)), Fork("fork"), ASSERT_VALUE, *changed, SWITCH_TO_MAIN, ASSERT_VALUE


@setting_case(
    "persistence/override-not-saved",
    "A session override must never reach the profile's config.",
    why="A choice for one conversation would become the default for all of them, for good.",
    fix="Keep overrides out of the config editor and the settings service.",
    requires="a `session` source",
    real_saves=True,
)
def check_override_not_saved(planner: Planner) -> Iterator[ActionSequence]:
    for index in planner.override_indexes:
        if planner.setting.sources[index].session:
            phrases = [Phrase(text) for text in planner.phrases[:1]]
            yield *planner.build_setup((index, planner.select_value(index))), CompareConfig(), *phrases, CompareConfig()


@setting_case(
    "persistence/saved-default",
    "A saved default must be in force after a restart.",
    why="Lasting is the purpose of saving.",
    fix="Read the same file and key that the command writes, and do not rewrite it at start.",
    requires="`save`",
)
def check_saved_default(planner: Planner) -> Iterator[ActionSequence]:
    for save in planner.select_saves():
        yield save, Restart(), SWITCH_TO_OTHER, ASSERT_VALUE


sequences_case = create_sequences_case(
    "persistence/sequences",
    "The value in force must be right after any sequence of commands, saves, compactions, forks and restarts.",
    requires="an override or `save`",
)
