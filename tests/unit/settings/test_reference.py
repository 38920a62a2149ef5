import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from dsh_conformance.contract import load_contract
from dsh_conformance.settings.actions import (
    AssertValue,
    Compact,
    Fork,
    InvalidCommand,
    NearMiss,
    Phrase,
    Reset,
    Restart,
    Save,
    SetOverride,
    SetSource,
    Switch,
)
from dsh_conformance.settings.reference import Reference, is_specified
from support.plugins import EXAMPLES

FOCUS = load_contract(EXAMPLES / "focus/conformance.yml").settings["mode"]
DIAL = load_contract(EXAMPLES / "dial/conformance.yml").settings["position"]
SESSION, CONFIG, ENV, FILE = range(4)
LITE = SetOverride(SESSION, "lite")

SHARED = replace(
    FOCUS, sources=[replace(FOCUS.sources[0], session=None, process=FOCUS.sources[0].session), *FOCUS.sources[1:]]
)
CONFIG_FIRST = replace(FOCUS, sources=[FOCUS.sources[1], FOCUS.sources[0], *FOCUS.sources[2:]])
FIXED = replace(FOCUS, fixed_at_start=True)


@pytest.mark.parametrize(
    ("setting", "sequence", "value"),
    [
        (FOCUS, [], "full"),
        (FOCUS, [SetSource(FILE, "lite"), SetSource(ENV, "off")], "off"),
        (FOCUS, [SetSource(CONFIG, "inherit"), SetSource(ENV, "wrong"), SetSource(FILE, "ultra")], "ultra"),
        (FOCUS, [SetSource(FILE, "ultra", is_verbatim=True)], "full"),
        (FOCUS, [SetSource(ENV, "ultra"), LITE, Reset(SESSION)], "ultra"),
        (
            FOCUS,
            [LITE, InvalidCommand("/focus x"), NearMiss("never stop focus"), Compact(), SetSource(CONFIG, "off")],
            "lite",
        ),
        (FOCUS, [LITE, Restart()], "full"),
        (FOCUS, [LITE, SetSource(ENV, "ultra")], "ultra"),
        (FOCUS, [LITE, Fork("b")], "full"),
        (FOCUS, [LITE, Fork("b"), Switch("main")], "lite"),
        (FOCUS, [Phrase("stop focus")], "off"),
        (FOCUS, [Phrase("stop focus"), Switch("b")], "full"),
        (FOCUS, [LITE, Phrase("stop focus"), Reset(SESSION)], "full"),
        (FOCUS, [Save(FILE, "ultra"), Restart()], "ultra"),
        (FOCUS, [SetSource(ENV, "lite"), Save(FILE, "ultra")], "lite"),
        (replace(FOCUS, survives=[]), [LITE, Compact()], "full"),
        (SHARED, [LITE, Switch("b"), Compact(), Fork("c")], "lite"),
        (SHARED, [LITE, Restart()], "full"),
        (CONFIG_FIRST, [SetSource(0, "ultra"), SetOverride(1, "lite")], "ultra"),
        (FIXED, [Save(FILE, "lite")], "full"),
        (FIXED, [Save(FILE, "lite"), Switch("b")], "lite"),
        (FIXED, [Save(FILE, "lite"), Restart()], "lite"),
        (FIXED, [AssertValue(), LITE, Save(FILE, "off"), Reset(SESSION)], "full"),
        (DIAL, [SetOverride(0, 0.1), Restart(), Fork("b"), Compact()], 0.1),
        (DIAL, [SetOverride(0, 0.1, by_tool=True)], 0.1),
        (DIAL, [SetOverride(0, "off"), SetOverride(0, 0.1, by_tool=True)], "off"),
    ],
)
def test_the_value_in_force(setting, sequence, value):
    assert Reference(setting, sequence).get_value() == value


@pytest.mark.parametrize(("subagents", "value"), [("separate", "full"), ("inherit", "lite"), ("none", None)])
def test_subagents(subagents, value):
    assert Reference(replace(FOCUS, subagents=subagents), [LITE]).get_subagent_value() == value


def test_nothing_is_demanded_that_the_contract_leaves_open():
    assert not is_specified(replace(FOCUS, survives=None), [LITE, Restart()])
    assert is_specified(replace(FOCUS, survives=None), [AssertValue(), Restart()])
    assert not is_specified(replace(FOCUS, survives=[]), [LITE, SetSource(CONFIG, "off")])
    assert not is_specified(replace(FOCUS, sources=FOCUS.sources[:-1]), [AssertValue()])


VALUES = st.sampled_from(FOCUS.values)
IN_A_CONVERSATION = st.builds(SetOverride, st.just(SESSION), VALUES) | st.sampled_from(
    [Reset(SESSION), Phrase("stop focus"), Compact(), AssertValue()]
)
SEQUENCES = st.lists(
    IN_A_CONVERSATION
    | st.builds(SetSource, st.sampled_from([CONFIG, ENV, FILE]), VALUES | st.none())
    | st.builds(Save, st.just(FILE), VALUES)
    | st.sampled_from([Restart(), Switch("main"), Switch("b")])
)
seeded = settings(derandomize=True, database=None)


@seeded
@given(st.permutations([CONFIG, ENV, FILE]), st.lists(VALUES | st.none(), min_size=3, max_size=3))
def test_the_highest_stored_source_wins_in_any_order_of_writing(order, values):
    sequence = [SetSource(source, values[source - CONFIG]) for source in order]
    assert Reference(FOCUS, sequence).get_value() == next(filter(None, values), "full")


@seeded
@given(SEQUENCES, VALUES)
def test_a_reset_leaves_what_a_new_conversation_gets(sequence, value):
    reference = Reference(FOCUS, [*sequence, SetOverride(SESSION, value)])
    assert reference.get_value() == value
    reference.apply(Reset(SESSION))
    assert reference.get_value() == Reference(FOCUS, [*sequence, Switch("new")]).get_value()


@seeded
@given(SEQUENCES, st.lists(IN_A_CONVERSATION))
def test_one_conversation_does_not_reach_another(sequence, other_actions):
    before = Reference(FOCUS, sequence)
    assert (
        Reference(FOCUS, [*sequence, Switch("other"), *other_actions]).get_value(before.current) == before.get_value()
    )
