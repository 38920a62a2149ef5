import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_conformance.contract import ContractError, load_contract
from dsh_conformance.contract.serialization import render_step
from dsh_conformance.contract.steps import Action, ModelReply

TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12) | st.sampled_from(
    ["off", "null", "True", "1.0", "a: b", "a #b", "/x y", "{{x}}", "- a", "e5", "_1", ".inf", "a\u2028b"]
)
STEPS = st.one_of(
    st.sampled_from(["restart", "kill", "compact"]),
    st.builds(Action, say=TEXT, model=st.lists(st.builds(ModelReply, reply=TEXT), max_size=2)),
    st.builds(Action, config=st.dictionaries(st.just("mode"), TEXT | st.none() | st.integers() | st.booleans())),
    st.builds(Action, files=st.dictionaries(st.just("$HOME/a b.json"), TEXT | st.lists(TEXT, max_size=2))),
)


def load_text(directory, text):
    path = directory / "conformance.yml"
    path.write_text(text, encoding="utf-8")
    return load_contract(path)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(steps=st.lists(STEPS, max_size=4))
def test_printed_steps_can_be_pasted_into_a_contract(tmp_path_factory, steps):
    steps = [*steps, Action(expect="title", field="a", equals=None)]
    pasted = "scenarios:\n  pasted:\n" + "".join(f"    - {render_step(step)}\n" for step in steps)
    assert load_text(tmp_path_factory.getbasetemp(), pasted).scenarios["pasted"] == steps


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{say: a, command: /b}", "this one has say and command"),
        ("{say: a, contains: b}", "`contains` does not go with `say`"),
        ("{sya: a}", 'Did you mean "say"'),
        ("restrat", 'Did you mean "restart"'),
        ("{expect: prompt}", "asserts nothing"),
        ("{expect: prompt, contains: ''}", "asserts nothing"),
        ("{expect: prompt, absent: false}", "asserts nothing"),
        ("{expect: prompt, pattern: '('}", "not a regular expression"),
        ("{expect: file, contains: a}", "needs `of`"),
        ("{expect: requests, of: juge, count: 1}", 'Did you mean "judge"'),
        ("{say: a, model: [{reply: a, call: b}]}", "exactly one verb"),
        ("{type: a}", "is for terminal bundles"),
        ("{env: {DSH_HOME: /elsewhere}}", "a contract cannot set DSH_HOME"),
        ("{expect: setting, equals: a}", "needs `of`"),
        ("{expect: setting, of: mode, contains: a}", "takes `equals` with one value"),
        ("{expect: prompt, in: status, contains: a}", "`in` does not go with `expect: prompt`"),
        ("{say: a, may-fail: true}", "`may-fail` does not go with `say`"),
        ("{serve: 'ftp://a.example.test', replies: [{}]}", "is not the URL of a service"),
        ("{serve: 'https://*.example.test', replies: [{}]}", "is not the URL of a service"),
        ("{serve: 'https://a.example.test:99999', replies: [{}]}", "is not the URL of a service"),
        ("{serve: judge, replies: [{refuse: true, path: /a}]}", "`path` does not go with `refuse`"),
        ("{serve: judge, replies: [{stall: true, text: a}]}", "`text` does not go with `stall`"),
        ("{fail-write: renam}", 'Did you mean "rename"'),
        ("{fill: Name}", "needs `with`"),
    ],
)
def test_a_mistaken_step_is_refused_at_its_line(tmp_path, step, message):
    with pytest.raises(ContractError, match=r"conformance\.yml:5: ") as error_info:
        load_text(tmp_path, f"services: {{judge: {{}}}}\nscenarios:\n  one:\n    - expect: result\n    - {step}\n")
    assert message in str(error_info.value)


def test_records_must_be_told_apart(tmp_path):
    with pytest.raises(ContractError, match=r"must use \$record"):
        load_text(tmp_path, "records:\n  write: [{command: /add $record}]\n  read: [{expect: result}]\n")


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ("{a: {url: a.example.test}}", "is not the URL of a service"),
        ("{a: {url: 'https://a.example.test/?q=1'}}", "is not the URL of a service"),
        ("{a: {url: 'https://a.example.test'}, b: {url: 'https://a.example.test/'}}", '"a" has the same URL'),
    ],
)
def test_an_invalid_service_url_is_refused(tmp_path, services, message):
    with pytest.raises(ContractError, match=message):
        load_text(tmp_path, f"services: {services}\n")
