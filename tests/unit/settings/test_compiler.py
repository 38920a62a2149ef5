import pytest

from dsh_conformance.contract import load_contract
from dsh_conformance.contract.serialization import render_step
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.compiler import Compiler
from dsh_conformance.settings.machine import list_actions
from support.plugins import EXAMPLES

FOCUS = load_contract(EXAMPLES / "focus/conformance.yml").settings["mode"]
DIAL = load_contract(EXAMPLES / "dial/conformance.yml").settings["position"]
ENV_INDEX, FILE_INDEX = 2, 3


def compile_sequence(setting, sequence, config=None):
    compiler = Compiler("mode", setting, config or {})
    return [*compiler.compile_action(action) for action in sequence]


def render_sequence(setting, *sequence, config=None):
    return [render_step(step) for step in compile_sequence(setting, sequence, config)]


@pytest.mark.parametrize("setting", [FOCUS, DIAL], ids=["focus", "dial"])
def test_the_steps_of_every_action_read_back_from_a_contract(setting, tmp_path):
    actions = [*actions for actions in list_actions(setting, a.SaveOtherField("bold", True)).values()]
    actions += [a.CompareConfig(), a.CompareControl()]
    actions += [a.Save(FILE_INDEX, "lite", is_obstructed=True)] if setting is FOCUS else []
    steps = compile_sequence(setting, actions)
    file = tmp_path / "conformance.yml"
    file.write_text("scenarios:\n  pasted:\n" + "".join(f"    - {render_step(step)}\n" for step in steps), "utf-8")
    assert load_contract(file).scenarios["pasted"] == steps


def test_the_reference_model_supplies_the_expected_value():
    assert render_sequence(FOCUS, a.SetOverride(0, "lite"), a.Restart(), a.AssertValue()) == [
        "command: /focus lite",
        "restart",
        "say: Hello",
        "{expect: setting, of: mode, equals: full}",
    ]


def test_a_variable_changes_while_the_host_is_stopped():
    before, after = a.SetSource(ENV_INDEX, "lite"), a.SetSource(ENV_INDEX, None)
    assert render_sequence(FOCUS, before, a.SetOverride(0, "off"), after) == [
        "env: {FOCUS_DEFAULT_MODE: lite}",
        "command: /focus off",
        "stop",
        "env: {FOCUS_DEFAULT_MODE: null}",
    ]


def test_saving_a_nested_field_keeps_its_siblings():
    assert render_sequence(FOCUS, a.SaveOtherField("font.bold", True), config={"font": {"size": 9}}) == [
        "config: {font: {size: 9, bold: true}}",
        "config: {font: {size: 9}}",
    ]
