"""The state machine and the shrinker, with no host."""

import pytest

from dsh_conformance.contract import load_contract
from dsh_conformance.settings.actions import AssertValue, Compact, Phrase, Reset, SetOverride
from dsh_conformance.settings.machine import generate_sequences
from dsh_conformance.settings.reference import is_specified
from dsh_conformance.settings.shrinking import shrink
from support.plugins import EXAMPLES

FOCUS = load_contract(EXAMPLES / "focus/conformance.yml").settings["mode"]


@pytest.fixture(scope="module")
def sequences():
    return [
        sequence
        for group in ("precedence", "persistence", "deactivation")
        for sequence in generate_sequences(FOCUS, None, group)
    ]


def test_the_same_contract_gives_the_same_sequences():
    assert generate_sequences(FOCUS, None, "precedence") == generate_sequences(FOCUS, None, "precedence")


def test_sequences_stay_within_the_contract(sequences):
    assert sequences
    assert all(is_specified(FOCUS, sequence) for sequence in sequences)


@pytest.mark.parametrize(
    "kinds", [(SetOverride, Compact, Compact), (SetOverride, Reset, SetOverride), (Phrase, SetOverride, Compact)]
)
def test_a_fault_of_three_steps_is_reached_and_shrunk_to_them(sequences, kinds):
    def replay(sequence):
        remaining = map(type, sequence)
        return sequence if all(kind in remaining for kind in kinds) else None

    shortest = shrink(FOCUS, next(filter(replay, sequences)), replay)
    assert tuple(map(type, shortest)) == (*kinds, AssertValue)
