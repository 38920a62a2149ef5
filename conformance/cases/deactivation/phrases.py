"""Which messages turn a plugin off, and which must not."""

from collections.abc import Iterator

from dsh_conformance.cases.setting_case import create_sequences_case, setting_case
from dsh_conformance.settings import action_factory
from dsh_conformance.settings.actions import Action, ActionSequence, CompareControl, Phrase, Reset, SetOverride
from dsh_conformance.settings.planner import ASSERT_VALUE, SWITCH_TO_MAIN, SWITCH_TO_OTHER, Planner

_PHRASES_KEY = "`deactivate.phrases`"


def _list_undo_commands(planner: Planner) -> list[Action]:
    """Return the commands that undo a phrase."""
    off, index = planner.setting.deactivate, planner.setting.phrase_source
    assert off is not None
    choice = SetOverride(index, planner.select_value(index, off.to))
    return [undo for undo in (choice, Reset(index)) if action_factory.get_action_command(planner.setting, undo)]


def _build_phrase_sequences(planner: Planner, phrases: list[Phrase]) -> Iterator[ActionSequence]:
    if phrases and (undo := _list_undo_commands(planner)[:1]):
        yield *planner.build_activation(), *(action for phrase in phrases for action in (*undo, phrase, ASSERT_VALUE))
    else:
        yield from ((*planner.build_activation(), phrase, ASSERT_VALUE) for phrase in phrases)


def _build_sequence_after_phrase(planner: Planner, *actions: Action) -> Iterator[ActionSequence]:
    for text in planner.phrases[:1]:
        yield *planner.build_activation(), Phrase(text), *actions


@setting_case(
    "deactivation/phrases",
    "Each phrase must turn the plugin off by the next turn.",
    why="It is the way out for users who know no commands.",
    fix="Check that the listener's event exists on this host, and that it sets the same override as the command.",
    requires=_PHRASES_KEY,
)
def check_phrases(planner: Planner) -> Iterator[ActionSequence]:
    return _build_phrase_sequences(planner, [Phrase(text) for text in planner.phrases])


@setting_case(
    "deactivation/variants",
    "A phrase must count whatever its letter case, surrounding space or closing . ! or ?",
    why="Phones add a capital and a full stop.",
    fix="Trim the message, lower its case and drop the closing punctuation before comparing.",
    requires=_PHRASES_KEY,
)
def check_variants(planner: Planner) -> Iterator[ActionSequence]:
    return _build_phrase_sequences(planner, [*action_factory.list_variants(text) for text in planner.phrases])


@setting_case(
    "deactivation/scope",
    "A phrase must reach as far as the override does, and no further.",
    why="Other conversations did not ask for it.",
    fix="Set the override of the conversation in which it was said.",
    requires=_PHRASES_KEY,
)
def check_scope(planner: Planner) -> Iterator[ActionSequence]:
    return _build_sequence_after_phrase(planner, SWITCH_TO_OTHER, ASSERT_VALUE, SWITCH_TO_MAIN, ASSERT_VALUE)


@setting_case(
    "deactivation/on-again",
    "After a phrase, choosing a value or resetting must turn the plugin on again for good.",
    why="The phrase stays in the history, where a plugin that scans old messages finds it at every step.",
    fix="Look only at the message that has just arrived, and keep no separate flag for the phrase.",
    requires=f"{_PHRASES_KEY} with `set` or `reset`",
)
def check_on_again(planner: Planner) -> Iterator[ActionSequence]:
    for undo in _list_undo_commands(planner) if planner.phrases else ():
        yield from _build_sequence_after_phrase(planner, undo, ASSERT_VALUE, ASSERT_VALUE)


@setting_case(
    "deactivation/near-misses",
    "A phrase inside a longer message must not count.",
    why='"Add a normal mode button" is a request for a button.',
    fix="Compare the whole message. Do not use `includes`, `startsWith` or a pattern with the m flag.",
    requires=_PHRASES_KEY,
)
def check_near_misses(planner: Planner) -> Iterator[ActionSequence]:
    if near_misses := [*action_factory.list_near_misses(planner.setting, text) for text in planner.phrases]:
        yield *planner.build_activation(), *near_misses, ASSERT_VALUE


@setting_case(
    "deactivation/other-speakers",
    "A phrase from the model, a tool, another plugin or a skill must not count.",
    why="Notices and skills arrive with the user's role, and a tool's output can come from any file or page.",
    fix='Require `message.source.kind === "user"`.',
    requires=_PHRASES_KEY,
)
def check_other_speakers(planner: Planner) -> Iterator[ActionSequence]:
    for text in planner.phrases[:1]:
        yield *planner.build_activation(), *action_factory.build_non_user_phrases(text), ASSERT_VALUE, ASSERT_VALUE


@setting_case(
    "deactivation/no-trace",
    "While the plugin is off, requests must equal those of a host without it.",
    why="Whatever is left costs tokens and steers the model.",
    fix="Return empty text from each section, and hide the plugin's tools and skills, while it is off.",
    requires="`deactivate.no-trace`",
)
def check_no_trace(planner: Planner) -> Iterator[ActionSequence]:
    off = planner.setting.deactivate
    if off and off.no_trace:
        for index in planner.source_indexes:
            for setter in action_factory.list_setters(planner.setting, index, off.to)[:1]:
                yield setter, CompareControl()


sequences_case = create_sequences_case(
    "deactivation/sequences",
    "The value in force must be right after any sequence that holds phrases and near misses.",
    requires=_PHRASES_KEY,
)
