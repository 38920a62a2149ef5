import json
import re

import jsonschema
import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from dsh_conformance.contract import ContractError, load_contract
from dsh_conformance.contract.document import MAX_BYTES
from dsh_conformance.contract.schema import SCHEMA_FILE, render_schema
from dsh_conformance.contract.values import find_marker, format_value
from support.plugins import EXAMPLES

EXAMPLE_CONTRACTS = sorted(EXAMPLES.glob("*/conformance.yml"))
DETERMINISTIC = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)

VALID_CONTRACT = """\
settings:
  mode:
    values: [lite, full, off]
    observe:
      prompt: {lite: "level: lite", full: "level: full", off: null}
    sources:
      - session: {set: "/focus {value}", reset: /focus reset}
      - config: defaultMode
      - env: FOCUS_MODE
      - file: {path: $XDG_CONFIG_HOME/focus/config.json, key: defaultMode}
      - default: full
    status: {command: /focus status, shows: "Focus: {value}"}
    survives: [compaction]
    deactivate: {phrases: [stop focus], to: off}
"""


def get_error(load_text, content):
    with pytest.raises(ContractError) as error_info:
        load_text(content)
    return str(error_info.value).partition("conformance.yml")[2]


@pytest.mark.parametrize(
    "content",
    [
        VALID_CONTRACT.encode("utf-8-sig"),
        VALID_CONTRACT.encode("utf-16"),
        VALID_CONTRACT.replace("\n", "\r\n"),
        VALID_CONTRACT.replace("off", '"off"'),
        VALID_CONTRACT.replace("off:", "'off':"),
        "---\n" + VALID_CONTRACT + "...\n",
    ],
    ids=["bom", "powershell", "crlf", "quoted-off", "quoted-key", "markers"],
)
def test_encodings_and_quoting_give_the_same_contract(load_text, content):
    assert load_text(content) == load_text(VALID_CONTRACT)
    assert load_text(content).settings["mode"].values == ["lite", "full", "off"]


def test_chinese_and_numbers(load_text):
    contract = load_text(
        "host: 0.10\nenv: {PORT: 080}\nsettings:\n  档位:\n    values: [1, 10, 文言, true]\n"
        '    observe: {prompt: "档位：{value}"}\n    sources: [{env: LEVEL}, {default: "10"}]\n'
    )
    assert (contract.hosts, contract.env) == (["0.10"], {"PORT": "080"})
    assert contract.settings["档位"].values == [1, 10, "文言", True]
    assert contract.settings["档位"].sources[-1].default == 10


def test_anchors_and_merges(load_text):
    contract = load_text("tools:\n  a: [&base {x: 1, y: 2}]\n  b: [{<<: *base, y: 3}]\n")
    assert contract.tools["b"] == [{"x": 1, "y": 3}]


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ("settings:", "setings:", 1, 'unknown key "setings". Did you mean "settings"?'),
        ("env: ", "env:\xa0", 9, "Line 9 has a no-break space"),
        ("survives: ", "survives：", 14, "Line 13 has a full-width colon"),
        ("survives", "survive", 13, 'Did you mean "survives"?'),
        ("reset:", "rest:", 7, 'settings.mode.sources[0].session: unknown key "rest". Did you mean "reset"?'),
        ("- env", "- environment", 9, 'Did you mean "env"?'),
        ("[compaction]", "[compact]", 13, 'Did you mean "compaction"?'),
        ("[compaction]", "compaction", 13, "expected a list"),
        ("default: full", "default: ful", 11, 'Did you mean "full"?'),
        ("to: off", "to: of", 14, 'Did you mean "off"?'),
        ("{lite: ", "{light: ", 5, 'Did you mean "lite"?'),
        (", off: null", "", 5, 'says nothing of "off"'),
        ('"level: full"', '"level: lite"', 4, "cannot tell lite from full"),
        ('"level: full"', "null", 4, "cannot tell full from off"),
        ('"level: full"', '"level"', 5, 'cannot tell full from lite: "level" is part of "level: lite"'),
        ('"level: full"', '" "', 5, "blank"),
        ('"Focus: {value}"', "Focus", 12, "cannot tell"),
        ('"/focus {value}"', "/focus", 7, "needs {value}"),
        ('"/focus {value}"', '"focus {value}"', 7, 'must start with "/"'),
        ('"/focus {value}"', "/focus {value}", 7, "in quotes"),
        ('"/focus {value}"', "{lite: /a, full: /a}", 7, "cannot set both"),
        ("[lite, full, off]", "[lite]", 3, "asserts nothing"),
        ("[lite, full, off]", "[lite, lite, full, off]", 3, "twice"),
        ("[stop focus]", "[]", 14, "asserts nothing"),
        ("- config: defaultMode", "- default: lite", 8, "must come last"),
        ("- config: defaultMode", "- env: FOCUS_MODE", 9, "the variable FOCUS_MODE is listed twice"),
        ("- config: defaultMode", "- {config: a, env: B}", 8, "exactly one of"),
        ("- config: defaultMode", "- config: {field: a, inherit: off}", 8, "also one of the values"),
        ("FOCUS_MODE", "HOME", 9, "real files"),
        ("$XDG_CONFIG_HOME", "$XDG_CONFIG", 10, 'Did you mean "XDG_CONFIG_HOME"?'),
        ("$XDG_CONFIG_HOME", "/etc", 10, "must name a file below"),
        ("$XDG_CONFIG_HOME", "~/../..", 10, "must name a file below"),
        ("$XDG_CONFIG_HOME", "C:\\Users", 10, "must name a file below"),
        ("    survives: [compaction]", "    values: [a]", 13, "already given on line 3"),
        ("    survives", "\tsurvives", 13, "not valid YAML"),
        ("[compaction]", "!!js [compaction]", 13, "tag"),
        ("[lite, full, off]", "[lite, .nan]", 3, "not a finite number"),
    ],
)
def test_an_error_has_a_line_and_an_explanation(load_text, old, new, line, expected):
    message = get_error(load_text, VALID_CONTRACT.replace(old, new, 1))
    assert message.startswith(f":{line}: ")
    assert expected in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# nothing yet\n", "asserts nothing"),
        ("settings: {}", "asserts nothing"),
        ("settings: {a: {values: [x, y], sources: [{env: A}]}}", '"observe" is missing'),
        ("settings: {a: {values: [x, y], observe: {}, sources: [{env: A}]}}", "asserts nothing"),
        ('settings: {a: {values: [x, y], observe: {prompt: "{value}"}, sources: [{default: x}]}}', "asserts nothing"),
        ("scenarios: {a: [restart]}", "asserts nothing"),
        ("scenarios: {a: [{say: x, command: /y}]}", "scenarios.a[0]: a step needs exactly one verb"),
        ("- a list", "expected keys with values"),
        ("host: a\n---\nhost: b", "not valid YAML"),
        ("host: 主机".encode("gbk"), "Save it as UTF-8"),
        (b"#" * (MAX_BYTES + 1), "larger than the limit of 256 KiB"),
        ("config: {a: " + "[" * 45 + "]" * 45 + "}", "levels deep"),
        ("config: " + "[" * 100_000, "levels deep"),
        ("config: &a {b: *a}", "contains itself"),
        (
            "config:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "expands to more than 50,000",
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_an_invalid_contract_is_rejected(load_text, content, expected):
    assert expected in get_error(load_text, content)


def test_a_missing_file_is_a_contract_error(tmp_path):
    with pytest.raises(ContractError, match="cannot be read"):
        load_contract(tmp_path / "absent.yml")


def test_bands_are_sampled_at_their_middle_and_edges(load_text):
    text = 'settings: {a: {bands: {%s}, observe: {prompt: "at {value}"}, sources: [{env: A}]}}'
    setting = load_text(text % "low: {from: 0, to: 0.25}, high: {above: 0.25, below: 1}").settings["a"]
    assert setting.samples == [0.12, 0, 0.25, 0.62, 0.26, 0.99]
    assert [setting.get_value_name(number) for number in (0.25, 0.26, 1, True)] == ["low", "high", None, None]
    assert load_text(text % "low: {from: 1, to: 3}, high: {above: 3, to: 10}").settings["a"].samples == [
        2,
        1,
        3,
        6,
        4,
        10,
    ]
    assert "overlaps" in get_error(load_text, text % "low: {from: 0, to: 5}, high: {from: 5, to: 9}")


@pytest.mark.parametrize(
    ("value", "text", "is_found"),
    [
        (0.7, "at 0.70.", True),
        (0.7, "at 0.75", False),
        (1, "at 10", False),
        (1, "at 1.5", False),
        ("full", "at full.", True),
        ("full", "at full-width", False),
        ("文言", "at 文言文", True),
    ],
)
def test_a_placeholder_is_the_whole_value(value, text, is_found):
    assert (find_marker("at {value}", value, text) is not None) == is_found


def test_the_published_schema_is_current():
    assert SCHEMA_FILE.read_text("utf-8") == render_schema(), "run python -m dsh_conformance.contract.schema"


@pytest.mark.parametrize("path", EXAMPLE_CONTRACTS, ids=lambda path: path.parent.name)
def test_the_schema_accepts_the_examples_and_refuses_a_wrong_key(path):
    load_contract(path)
    validator = jsonschema.Draft202012Validator(json.loads(render_schema()))
    document = YAML(typ="safe", pure=True).load(path)
    validator.validate(document)
    assert not validator.is_valid({**document, "setings": {}})


@DETERMINISTIC
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(VALID_CONTRACT)),
            st.integers(0, 12),
            st.text("{}[]:,-&*!|>'\"#%\\<\n\t 0x.é", max_size=4),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_a_damaged_contract_is_read_or_refused_with_a_message(load_text, edits):
    text = VALID_CONTRACT
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    try:
        contract = load_text(text)
    except ContractError as error:
        assert "conformance.yml" in str(error)
    else:
        assert load_text(json.dumps(msgspec.to_builtins(contract))) == contract


_SCALARS = (
    st.none() | st.booleans() | st.integers(-9, 10**12) | st.floats(-1e6, 1e6) | st.sampled_from(["off", "1", ""])
)
_WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=6)


@DETERMINISTIC
@given(st.recursive(_SCALARS | _WORDS, lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner), max_leaves=8))
def test_json_reads_as_itself(load_text, value):
    assert load_text(json.dumps({"config": {"field": value}}, ensure_ascii=False)).config == {"field": value}


@DETERMINISTIC
@given(st.floats(-1e6, 1e6) | st.integers(-(10**9), 10**9))
def test_a_number_is_found_in_its_own_spelling(number):
    assert find_marker("at {value}.", number, f"at {format_value(number)}.") == 0


def test_the_documented_contracts_are_valid(load_text):
    page = (EXAMPLES.parent / "docs/contracts.md").read_text("utf-8")
    blocks = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert [len(load_text(block).settings) for block in blocks] == [1, 1, 1]
