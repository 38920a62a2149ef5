"""What a contract declares either runs or stops the run."""

import tarfile

import pytest
from ruamel.yaml import YAML

from dsh_conformance.contract import ContractError, document, patterns
from dsh_conformance.contract.discovery import find_contract_name
from dsh_conformance.contract.variables import expand_step
from dsh_conformance.engine.job import create_jobs
from dsh_conformance.steps.matchers import find_mismatch
from dsh_conformance.system.errors import UsageError
from support.plugins import EXAMPLES

SCENARIO = "scenarios: {%s: [{command: /hello}, {expect: result, contains: Hello}]}"


@pytest.fixture
def load_step(load_text):
    def load(matchers):
        contract = load_text(f"scenarios:\n  a:\n    - expect: result\n      {matchers.replace('; ', '\n      ')}\n")
        return expand_step(contract.scenarios["a"][0], {})

    return load


@pytest.mark.parametrize("name", ["conformance.yml", "Conformance.yml", "CONFORMANCE.YAML"])
def test_a_contract_is_found_in_any_letter_case(name):
    others = ["conformance.schema.json", "conformance.md", "conformance.ci.yml", "conformance.yml.bak", "config.yml"]
    assert find_contract_name([name, *others, "performance.json"], "plugin") == name
    assert find_contract_name(others, "plugin") is None


@pytest.mark.parametrize(
    "name",
    [
        *(".conformance.yml", "conformance.yml.txt", "conformance.json", "conformence.yml", "conformance.yml.yml"),
        *("dsh-conformance.yaml", "conformance (1).yml", "conformance.ylm", "conformance.yml ", "conformance.toml"),
    ],
)
def test_a_near_miss_is_refused(name):
    with pytest.raises(UsageError, match=r"Rename it to conformance\.yml"):
        find_contract_name([name], "plugin")


def test_two_contracts_are_refused():
    with pytest.raises(UsageError, match="two contracts"):
        find_contract_name(["conformance.yml", "conformance.yaml"], "plugin")


@pytest.mark.parametrize(
    ("packed", "checkout", "expected"),
    [
        (False, {}, ("conformance.yml", ["local"])),
        (True, {}, ("conformance.yml", ["local"])),
        (True, {"version": "2.0.0"}, ("tiny.tgz:conformance.yml", ["packed"])),
        (True, {"name": "other"}, ("tiny.tgz:conformance.yml", ["packed"])),
        (False, {"name": "other"}, ("", [])),
    ],
)
def test_a_tarball_uses_the_contract_of_its_package(plugin, tmp_path, monkeypatch, packed, checkout, expected):
    directory = plugin(contract=SCENARIO % "packed" if packed else None)
    with tarfile.open(tmp_path / "tiny.tgz", "w:gz") as archive:
        archive.add(directory, "package")
    (tmp_path / "tiny.tgz").rename(plugin(contract=SCENARIO % "local", **checkout) / "tiny.tgz")
    monkeypatch.chdir(directory)
    (job,) = create_jobs("tiny.tgz")
    assert (job.contract_name, list(job.load_contract().scenarios)) == expected


def test_profile_names_ignore_letter_case(load_text):
    assert load_text("profiles: [Web, HEADLESS, Desktop, repl]").profiles == ["web", "headless", "web", "repl"]


@pytest.mark.parametrize("name", ["wbe", "webui", "web-ui", "headles", "'web, headless'", "desktp"])
def test_a_near_miss_of_a_profile_is_refused(load_text, name):
    with pytest.raises(ContractError, match=r"conformance\.yml:1: profiles\[0\]: unknown profile .* Did you mean"):
        load_text(f"profiles: [{name}]")


@pytest.mark.parametrize(
    ("matchers", "accepted", "rejected"),
    [
        ("contains: 1.10", "version 1.10", "version 1.19"),
        ("absent: 0x1F", "31", "code 0x1F"),
        ("equals: 007", "007", "7"),
        ("contains: True", "True", "true"),
        ("in-order: [1.0, 1e3]", "1.0 1e3", "1.0 1000.0"),
        ("equals: 1.10", 1.1, 1.19),
        ("contains: {price: 2.50}", {"price": 2.5}, {"price": 2.55}),
        ("equals: '1'", "1", 1),
        ("absent: True", "", "text"),
        ("field: a; equals: null", None, 0),
    ],
)
def test_a_matcher_is_compared_as_typed(load_step, matchers, accepted, rejected):
    assert find_mismatch(load_step(matchers), accepted) is None
    assert find_mismatch(load_step(matchers), rejected)


@pytest.mark.parametrize(
    "matchers",
    [
        *("absent: #ff0000", "contains: null", "contains: [a, ~]", "contains: [{}]", "contains: {color: }"),
        *("pattern: ''", "pattern:", "in-order: []", "in-order: null", "count:", "snapshot: ~", "equals:"),
        *("equals: null", "contains: a; pattern: #b", "absent: False"),
    ],
)
def test_an_empty_or_null_matcher_is_refused(load_step, matchers):
    with pytest.raises(ContractError, match=r"conformance\.yml:\d"):
        load_step(matchers)


def test_an_empty_list_of_tool_examples_is_refused(load_text):
    with pytest.raises(ContractError, match=r"tools\.lookup: has no example"):
        load_text("tools: {lookup: []}")


@pytest.mark.parametrize("pattern", ["(", "a{99999999999}", "((a{999}){999}){999}", "(" * 2000 + ")" * 2000, "(?<a"])
def test_a_bad_pattern_is_a_contract_error(load_step, pattern):
    with pytest.raises(ContractError, match="`pattern`"):
        load_step(f"pattern: '{pattern}'")


def test_a_slow_pattern_times_out(monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(TimeoutError):
        patterns.search_pattern(r"^(a|aa)+$", "a" * 80 + "!")


def describe_node(node):
    value = node.value
    if not isinstance(value, str):
        value = [[*map(describe_node, item)] if isinstance(item, tuple) else describe_node(item) for item in value]
    return node.tag, value, node.start_mark.line if value else None


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/conformance.yml")), ids=lambda path: path.parent.name)
def test_both_yaml_parsers_agree(path):
    parser, content = YAML(typ="safe", pure=True), path.read_bytes()
    assert describe_node(document._compose_with_libyaml(content, parser)) == describe_node(parser.compose(content))


def test_syntax_that_only_yaml_1_2_allows_is_read(load_text):
    assert load_text("config: {a: &名 1, b: *名 }").config == {"a": 1, "b": 1}


def test_secrets_are_found_at_any_depth(load_text):
    contract = load_text(
        """
        env: {TOP_API_KEY: canary-env}
        config: {accounts: [{name: not-a-secret, apiKey: canary-list}]}
        services: {judge: {env: {SERVICE_TOKEN: canary-service}}}
        tools: {get_token: [{audience: not-a-secret, password: canary-tool}]}
        scenarios:
          refresh-token:
            - env: {STEP_API_KEY: canary-step}
            - {fill: API key, with: canary-field}
            - {expect: result, contains: not-a-secret}
        """
    )
    assert contract.secrets == {f"canary-{name}" for name in ("env", "list", "service", "tool", "step", "field")}
