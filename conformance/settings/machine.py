"""A Hypothesis state machine over the reference model, which generates sequences that no case lists.

It runs as a process of its own. Hypothesis mixes constants from whichever modules are loaded into its choices, and
writes to the current directory; alone, it gives the same sequences every time, and works while the host does.
"""

import pickle
import sys
from itertools import product
from pathlib import Path

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from dsh_conformance.contract.setting import Setting
from dsh_conformance.settings import action_factory
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.reference import Reference

KindPattern = tuple[str, ...]
"""Kinds of action in order. Between them stand only actions that leave every override as it is."""

_MAX_STEP_COUNT = 40

_SETTERS = ("command", "tool", "phrase")
_SHARED = ("command", "tool", "reset", "switch")
_EVENTS = ("settings-save", "compact", "fork", "restart")
_EVENT_KINDS = {"settings-save": "settings-save", "compaction": "compact", "restart": "restart"}
_KINDS_BY_GROUP: dict[a.Group, tuple[str, ...]] = {
    "precedence": (*_SHARED, "save", "invalid-command", "status", "assert", "delegate"),
    "persistence": _EVENTS,
    "deactivation": ("phrase", "near-miss"),
}
_EXTRA_KINDS_BY_GROUP: dict[a.Group, tuple[str, ...]] = {
    "precedence": (),
    "persistence": (*_SHARED, "status"),
    "deactivation": ("command", "reset", "switch", "status", *_EVENTS),
}


def list_actions(setting: Setting, unrelated_save: a.SaveOtherField | None) -> dict[str, list[a.Action]]:
    """Return every action that the contract makes possible, by kind."""
    sources = range(len(setting.sources))
    setters = [*action_factory.list_setters(setting, index, value) for index in sources for value in setting.samples]
    source_setters = [setter for setter in setters if isinstance(setter, a.SetSource)]
    stored_indexes = dict.fromkeys(setter.source for setter in source_setters)
    source_setters += [a.SetSource(index, None) for index in stored_indexes]
    configs: list[a.Action] = [setter for setter in source_setters if setting.sources[setter.source].config]
    phrases = action_factory.list_phrases(setting)
    return {
        "initial": [*source_setters],
        "command": [setter for setter in setters if isinstance(setter, a.SetOverride) and not setter.by_tool],
        "tool": [setter for setter in setters if isinstance(setter, a.SetOverride) and setter.by_tool],
        "reset": [*action_factory.list_resets(setting)],
        "save": [*action_factory.list_saves(setting)],
        "invalid-command": [*action_factory.list_invalid_commands(setting)],
        "phrase": [action for text in phrases for action in (a.Phrase(text), *action_factory.list_variants(text))],
        "near-miss": [
            *(*action_factory.list_near_misses(setting, text), *action_factory.build_non_user_phrases(text))
            for text in phrases
        ],
        "settings-save": configs or ([unrelated_save] if unrelated_save else []),
        "compact": [a.Compact()],
        "restart": [a.Restart(), *(setter for setter in source_setters if setter not in configs)],
        "fork": [a.Fork(f"fork-{number}") for number in range(1, _MAX_STEP_COUNT)],
        "switch": [a.Switch(name) for name in ("main", "other", "fork-1")],
        "assert": [a.AssertValue()],
        "delegate": [a.Delegate()],
        "status": [a.AssertStatus(index) for index in range(len(setting.statuses))],
    }


def _list_target_patterns(kinds: list[str], group: a.Group) -> set[KindPattern]:
    """Return each way of setting an override followed by any two kinds. One of the three must belong to `group`."""
    patterns = product([kind for kind in kinds if kind in _SETTERS], kinds, kinds)
    return {
        (first, second, third)
        for first, second, third in patterns
        if {first, second, third} & set(_KINDS_BY_GROUP[group])
        and third not in ("delegate", "near-miss", "switch")  # these are slow, or show nothing until the next action
        and (second != "status" or group == "precedence")
        and (group != "deactivation" or "phrase" in (first, second))
    }


class SequenceMachine(RuleBasedStateMachine):
    """Each step is drawn from the kinds that cover most of the patterns that are not yet covered."""

    def __init__(self, setting: Setting, actions: dict[str, list[a.Action]], uncovered: set[KindPattern]) -> None:
        super().__init__()
        self.setting, self.actions, self.uncovered = setting, actions, set(uncovered)
        self.reference = Reference(setting)
        self.sequence: list[a.Action] = []
        self.prefixes: set[KindPattern] = set()

    @initialize(data=st.data())
    def set_initial_sources(self, data: st.DataObject) -> None:
        # Hypothesis makes a second example differ at its first choice. That must not be the choice to stop.
        for action in data.draw(st.lists(st.sampled_from(self.actions["initial"] or [a.AssertValue()]), max_size=2)):
            self.append_action(action)

    @rule(data=st.data())
    def add_next_action(self, data: st.DataObject) -> None:
        scores = {kind: self._get_score(kind) for kind in self.actions if kind != "initial"}
        scored_kinds = [kind for kind in scores if scores[kind]]
        options = {kind: actions for kind in scored_kinds if (actions := self._list_distinguishing_actions(kind))}
        if not options:
            return
        best = max(scores[kind] for kind in options)
        kind = data.draw(st.sampled_from([kind for kind in options if scores[kind] >= 0.9 * best]))
        self.uncovered -= self._extend_prefixes(kind)
        self.prefixes = self._get_prefixes_after(kind)
        self.append_action(data.draw(st.sampled_from(options[kind])))
        if kind == "restart":
            self.append_action(a.AssertValue())

    def append_action(self, action: a.Action) -> None:
        if self.reference.allows(action):
            self.sequence.append(action)
            self.reference.apply(action)

    def _list_distinguishing_actions(self, kind: str) -> list[a.Action]:
        """Return the allowed actions of `kind`. Of those that set a value, prefer the ones whose loss would show."""
        allowed = [action for action in self.actions[kind] if self.reference.allows(action)]
        if kind == "fork":
            return allowed[:1]
        allowed = [action for action in allowed if action != a.Switch(self.reference.current)]
        unchanged_values = (self.reference.get_value(), self.reference.get_value("a new conversation"), None)
        return [action for action in allowed if getattr(action, "value", "") not in unchanged_values] or allowed

    def _extend_prefixes(self, kind: str) -> set[KindPattern]:
        return {(kind,), *((*pattern, kind) for pattern in self.prefixes)}

    def _get_prefixes_after(self, kind: str) -> set[KindPattern]:
        survived = {_EVENT_KINDS[event] for event in self.setting.survives or () if event != "fork"}
        is_neutral = kind in survived or kind not in (*_SETTERS, *_SHARED, *_EVENTS)
        extended = {pattern for pattern in self._extend_prefixes(kind) if len(pattern) < 3}
        return extended | self.prefixes if is_neutral else extended

    def _get_score(self, kind: str) -> float:
        """Score the patterns that `kind` completes, and those that it extends. Keeping every prefix scores most."""
        after = self._get_prefixes_after(kind)
        added = after - self.prefixes
        prepared = sum((pattern[:2] in added) + 0.1 * (pattern[:1] in added) for pattern in self.uncovered)
        gain = 10 * len(self._extend_prefixes(kind) & self.uncovered) + min(prepared, 9)
        return gain * (4 if self.prefixes <= after else 1)


def generate_sequences(
    setting: Setting, unrelated_save: a.SaveOtherField | None, group: a.Group
) -> list[a.ActionSequence]:
    all_actions = list_actions(setting, unrelated_save)
    kinds = [kind for kind in (*_KINDS_BY_GROUP[group], *_EXTRA_KINDS_BY_GROUP[group]) if all_actions[kind]]
    actions = {kind: all_actions[kind] for kind in ("initial", *kinds)}
    sequences: list[a.ActionSequence] = []
    for _ in range(setting.effort):
        uncovered = _list_target_patterns(kinds, group)
        while uncovered:
            machine = _run_machine(setting, actions, uncovered, seed=len(sequences))
            if machine.uncovered == uncovered:
                break  # The contract rules out the remaining patterns.
            machine.append_action(a.AssertValue())
            sequences.append(tuple(machine.sequence))
            uncovered = machine.uncovered
    return sequences


def _run_machine(
    setting: Setting, actions: dict[str, list[a.Action]], uncovered: set[KindPattern], seed: int
) -> SequenceMachine:
    machines: list[SequenceMachine] = []

    def create_machine() -> SequenceMachine:
        machines.append(SequenceMachine(setting, actions, uncovered))
        return machines[-1]

    # The first example is always the simplest one, so the second is the one to keep.
    options = hypothesis.settings(
        max_examples=2,
        stateful_step_count=_MAX_STEP_COUNT,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(create_machine), settings=options)  # type: ignore[arg-type]
    return machines[-1] if machines[-1].uncovered != uncovered else machines[0]


if __name__ == "__main__":
    file = Path(sys.argv[1])
    setting, unrelated_save = pickle.loads(file.read_bytes())
    sequences_by_group = {group: generate_sequences(setting, unrelated_save, group) for group in _KINDS_BY_GROUP}
    file.write_bytes(pickle.dumps(sequences_by_group))
