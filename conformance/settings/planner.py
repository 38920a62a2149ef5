"""What a case needs to write its sequences: values that tell sources apart, and the actions that set them."""

from collections.abc import Callable, Iterable, Iterator

from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.values import Value, format_value
from dsh_conformance.settings import action_factory
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.reference import Reference, is_specified

type Plan = Callable[[Planner], Iterable[a.ActionSequence]]
Assignment = tuple[int, Value]
"""The index of a source, and a value for it."""

ASSERT_VALUE = a.AssertValue()
SWITCH_TO_MAIN, SWITCH_TO_OTHER = a.Switch("main"), a.Switch("other")
_VALUE_ASSERTIONS = (a.AssertValue, a.AssertStatus, a.Delegate)
_ASSERTIONS = (*_VALUE_ASSERTIONS, a.Save, a.CompareConfig, a.CompareControl)


class Planner:
    def __init__(self, setting: Setting, unrelated_save: a.SaveOtherField | None = None) -> None:
        self.setting = setting
        self.unrelated_save = unrelated_save
        self.default = setting.sources[-1].default
        self.source_indexes = [index for index, source in enumerate(setting.sources) if source.default is None]
        """Of every source but the default, highest first."""
        self.override_indexes = [index for index in self.source_indexes if setting.sources[index].override]
        self.stored_indexes = [index for index in self.source_indexes if index not in self.override_indexes]
        self.phrases = action_factory.list_phrases(setting)

    def list_sequences(self, plan: Plan) -> list[a.ActionSequence]:
        """Return the sequences of `plan`, without the assertions and sequences that the contract does not specify."""
        sequences = []
        for sequence in plan(self):
            kept: a.ActionSequence = ()
            for action in sequence:
                if not isinstance(action, _VALUE_ASSERTIONS) or Reference(self.setting, kept).allows(action):
                    kept += (action,)
            if any(isinstance(action, _ASSERTIONS) for action in kept) and is_specified(self.setting, kept):
                sequences.append(kept)
        return list(dict.fromkeys(sequences))

    def is_off(self, value: Value) -> bool:
        """Whether `value` is one that code tends to mistake for "unset"."""
        off, marker_sets = self.setting.deactivate, self.setting.observe.markers_by_location.values()
        has_no_marker = all(self.setting.get_marker(markers, value) is None for markers in marker_sets)
        return has_no_marker or format_value(value) in ("off", "false", "0") or (off is not None and value == off.to)

    def select_distinct(self, candidates: Iterable[Value], *others: Value | None) -> Value:
        """Return a candidate that differs from `others` (the first of them above all), and is not off if possible."""
        names = [None if other is None else self.setting.get_value_name(other) for other in others]
        get_name = self.setting.get_value_name
        return min(candidates, key=lambda value: ([get_name(value) == name for name in names], self.is_off(value)))

    def list_setters(self, index: int, value: Value) -> list[a.Action]:
        """Return the actions that set source `index` to `value`: a phrase, if nothing else does."""
        off = self.setting.deactivate
        has_phrase = off and off.phrases and index == self.setting.phrase_source and value == off.to
        phrases: list[a.Action] = [a.Phrase(self.phrases[0])] if has_phrase else []
        return action_factory.list_setters(self.setting, index, value) or phrases

    def list_values(self, index: int) -> list[Value]:
        """Return the values that source `index` can be set to."""
        return [value for value in self.setting.samples if self.list_setters(index, value)]

    def select_value(self, index: int, *others: Value | None) -> Value:
        """Return a value for source `index` that differs from `others` and from the default, if possible."""
        return self.select_distinct(self.list_values(index), *others, self.default)

    def build_setup(self, *assignments: Assignment) -> a.ActionSequence:
        """Return the actions that make `assignments`. Stored sources go first: they exist before the host starts."""
        ordered = sorted(assignments, key=lambda assignment: assignment[0] in self.override_indexes)
        return tuple(self.list_setters(index, value)[0] for index, value in ordered)

    def select_lower(self, index: int, *others: Value) -> list[Assignment]:
        """Return an assignment, distinct from `others`, for the next source below `index`, if there is one."""
        return [(lower, self.select_value(lower, *others)) for lower in self.source_indexes if lower > index][:1]

    def list_override_setups(self) -> Iterator[tuple[Value, a.ActionSequence]]:
        """Yield, for each override, a value other than the default and the actions that set it."""
        for index in self.override_indexes:
            value = self.select_value(index)
            yield value, self.build_setup((index, value))

    def build_activation(self) -> a.ActionSequence:
        """Return the actions that make the value differ from off, if the default does not."""
        off, lowest = self.setting.deactivate, self.source_indexes[-1]
        assert off is not None
        return self.build_setup((lowest, self.select_value(lowest, off.to))) if self.default in (None, off.to) else ()

    def select_saves(self) -> Iterator[a.Save]:
        """Yield one save for each file that has a `save` command."""
        for index in self.stored_indexes:
            if values := [save.value for save in action_factory.list_saves(self.setting) if save.source == index]:
                yield a.Save(index, self.select_distinct(values, self.default))
