"""A form that says that it has saved must keep the value. test_interaction.py has the healthy form."""

import pytest

from support.clients import build_store_source, write_form_client

pytestmark = pytest.mark.host

FORM_BODY = """
    fill('settings.section', () => {
      const [values, bind] = useStore(), [status, setStatus] = useState('')
      return values && h('div', null, h('input', bind('Greeting', 'greeting')),
        h('input', bind('Sound', 'sound', 'checkbox')),
        button('Save', () => post('store', SENT).then(() => setStatus('Saved'))), h('p', null, status))
    }, { label: () => 'Tiny' })
"""
LOCAL_BODY = """
    fill('settings.general.item', () => h('label', null, 'Compact rows', h('input', { type: 'checkbox',
      defaultChecked: localStorage.compact === 'true',
      onChange: (event) => (localStorage.compact = event.target.checked) })))
"""
PACKAGE_FILE = "path.join(import.meta.dirname, 'settings.json')"
FAULTS = {
    "field-not-sent": (
        FORM_BODY.replace("SENT", "{ greeting: values.greeting }"),
        None,
        '"Sound" was saved as true. After a reload of the page, it is false again',
    ),
    "local-storage": (
        LOCAL_BODY,
        None,
        '"Compact rows" was saved as true. After a restart of the host, it is false again',
    ),
    "package-directory": (
        FORM_BODY.replace("SENT", "values"),
        build_store_source(PACKAGE_FILE),
        'After an update of the plugin, it is "Hello" again',
    ),
}


@pytest.mark.exhaustive(but=["field-not-sent"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_lost_value_fails_with_steps_that_reproduce_it(gate, tmp_path, name):
    body, source, expected_message = FAULTS[name]
    result = gate(write_form_client(tmp_path / "plugin", body, source), "ui/saving")
    assert result.outcomes == {"ui/saving": "fail"}
    finding = result["ui/saving"].findings[0]
    assert finding.message.endswith(expected_message)
    assert "expect: control" in finding.action.splitlines()[-1]
    assert [artifact.path.rpartition(".")[2] for artifact in finding.artifacts] == ["png", "zip"]


@pytest.mark.exhaustive
def test_the_printed_steps_fail_as_a_scenario_and_pass_once_the_plugin_is_fixed(gate, tmp_path):
    faulty_body = FAULTS["field-not-sent"][0]
    steps = gate(write_form_client(tmp_path / "first", faulty_body), "ui/saving")["ui/saving"].findings[0].action
    contract = "scenarios:\n  pasted:\n" + "".join(f"    {line}\n" for line in steps.splitlines())
    faulty = gate(write_form_client(tmp_path / "faulty", faulty_body, contract=contract), "scenario")
    fixed = gate(
        write_form_client(tmp_path / "fixed", FORM_BODY.replace("SENT", "values"), contract=contract), "scenario"
    )
    assert (faulty.outcomes, fixed.outcomes) == ({"scenario/pasted": "fail"}, {"scenario/pasted": "pass"})
    assert len(faulty["scenario/pasted"].findings[0].artifacts) == 2
