"""Tools, commands, switches and providers are used with no contract, and each failure is a scenario."""

import textwrap

import pytest

from dsh_conformance.contract import ContractError
from support.notebook import build_notebook
from support.plugins import write_plugin
from support.usage_plugins import build_source

pytestmark = pytest.mark.host

CASE_IDS = [f"explore/{name}" for name in ("tools", "commands", "web", "providers", "config", "later-turns")]
NO_CRASHES = "- {expect: crashes, absent: true}"
CASE_IDS_BY_FAULT = {
    **dict.fromkeys(("optional argument", "enum value", "returned id", "real image"), "explore/tools"),
    **dict.fromkeys(("later tool", "stored braces", "host exit", "endless loop"), "explore/tools"),
    **dict.fromkeys(("missing operand", "second subcommand"), "explore/commands"),
    "switched tool": "explore/config",
    "web tool": "explore/web",
    "provider": "explore/providers",
    "new conversation": "explore/later-turns",
}


def list_reproductions(result, case_id):
    return [finding.action.splitlines() for finding in result[case_id].findings]


def test_a_healthy_plugin_passes_and_all_of_it_runs(plugin, gate):
    case_ids = [*CASE_IDS, "turns/log", "lifecycle/connections"]
    result = gate(plugin(build_notebook()), *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "pass")
    # Only the handler of a successful fetch needs a service.
    assert result.run.coverage.server.functions - result.run.coverage.server.covered == 1
    assert [text.partition(":")[0] for text in result.run.not_exercised if text.startswith("tool ")] == ["tool lookup"]


def test_each_cause_is_reported_once_with_the_fewest_steps(plugin, gate):
    directory = plugin(build_notebook("enum value", "returned id", "second subcommand"))
    result = gate(directory, "explore/tools", "explore/commands")
    assert result.outcomes == {"explore/tools": "fail", "explore/commands": "fail"}
    invalid_output, crash = list_reproductions(result, "explore/tools")
    assert invalid_output == ["- {say: Use the tool., model: [{call: note, with: {action: count}}]}", NO_CRASHES]
    assert ["call: note_add" in crash[0], "(?<id>" in crash[1], crash[2:]] == [
        True,
        True,
        ['- {say: Use the tool., model: [{call: note, with: {action: show, id: "$id"}}]}', NO_CRASHES],
    ]
    assert list_reproductions(result, "explore/commands") == [
        ["- {command: /notes mode full, may-fail: true}", NO_CRASHES]
    ]


def test_faults_that_need_a_switch_a_profile_a_model_or_stored_data(plugin, gate):
    faults = ("switched tool", "web tool", "provider", "new conversation")
    case_ids = [CASE_IDS_BY_FAULT[fault] for fault in faults]
    result = gate(plugin(build_notebook(*faults)), *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "fail")
    assert list_reproductions(result, "explore/config")[0][0] == "- config: {sharing: true}"
    assert list_reproductions(result, "explore/web")[0][-1] == '- request: "/"'
    assert list_reproductions(result, "explore/providers")[0][0] == "- use-model: notebook/small"


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", CASE_IDS_BY_FAULT)
def test_the_printed_steps_fail_until_the_plugin_is_fixed(fault, plugin, gate, tmp_path):
    case_id = CASE_IDS_BY_FAULT[fault]
    (finding,) = gate(plugin(build_notebook(fault)), case_id)[case_id].findings
    contract = f"scenarios:\n  pasted:\n{textwrap.indent(finding.action, '    ')}\n"
    faulty = write_plugin(tmp_path / "faulty", build_notebook(fault), contract=contract)
    fixed = write_plugin(tmp_path / "fixed", build_notebook(), contract=contract)
    pasted = gate(faulty, "scenario")["scenario/pasted"]
    assert (finding.level, pasted.outcome, pasted.message) == ("fail", "fail", finding.message)
    assert gate(fixed, "scenario").outcomes == {"scenario/pasted": "pass"}


@pytest.mark.exhaustive
def test_a_prompt_that_changes_only_once_data_is_stored(plugin, gate):
    result = gate(plugin(build_notebook("changing prompt")), "turns/prompt-growth", "explore/later-turns")
    assert result.outcomes == {"turns/prompt-growth": "pass", "explore/later-turns": "warn"}


@pytest.mark.exhaustive
def test_excluded_tools_and_subcommands_are_not_used(plugin, gate):
    contract = "explore: {exclude: {tools: [measure, share], commands: [/notes mode]}}"
    directory = plugin(build_notebook("real image", "switched tool", "second subcommand"), contract=contract)
    assert gate(directory, *CASE_IDS).outcomes == dict.fromkeys(CASE_IDS, "pass")


@pytest.mark.exhaustive
def test_an_unknown_exclusion_is_an_error(plugin, gate):
    with pytest.raises(ContractError, match=r'no tool "mesure"\. Did you mean "measure"'):
        gate(plugin(build_notebook(), contract="explore: {exclude: {tools: [mesure]}}"), "explore/tools")


@pytest.mark.exhaustive
def test_a_switch_of_a_plugin_without_a_schema(plugin, gate):
    body = "const DEFAULTS = {extra: false}; if ({...DEFAULTS, ...arguments[1]}.extra) tool(async () => missing())"
    result = gate(plugin(build_source(body)), "explore/config")
    assert list_reproductions(result, "explore/config")[0][0] == "- config: {extra: true}"


@pytest.mark.exhaustive
def test_a_listener_that_crashes_on_a_tool_of_the_host(plugin, gate):
    body = "ctx.on('tools/pre-execute', (call, next) => (call.name === 'write' && call.args.file_path, next()))"
    (steps,) = list_reproductions(gate(plugin(build_source(body)), "explore/tools"), "explore/tools")
    assert "call: write" in steps[0]


@pytest.mark.exhaustive
def test_a_route_that_only_a_switch_adds(plugin, gate):
    body = """const config = arguments[1] ?? {}
        ctx.inject(['webServer'], (scope) => {
          const route = (path, handler) => scope.effect(() => scope.webServer.register({kind: 'exact', path, handler}))
          route('/tiny/status', (_, response) => response.end('{}'))
          if (config.extra === true) route('/tiny/extra', (_, response) => (setImmediate(missing), response.end('{}')))
        })
        function missing() { null.close() }"""
    (steps,) = list_reproductions(gate(plugin(build_source(body)), "explore/config"), "explore/config")
    assert (steps[0], "/tiny/extra" in steps[1]) == ("- config: {extra: true}", True)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "body",
    [
        "tool((_, {signal}) => new Promise((_, reject) => signal.addEventListener('abort', reject)))",
        "tool(() => new Promise(() => {}))",
        """let isSpent; tool(async () => String((isSpent = true)))
        step(() => { if (isSpent) throw new Error('The budget is spent.') })""",
        """ctx.commands.register({name: 'server', description: 'x', input: {hint: 'status|restart'},
          handler: ({rawInput}) => (rawInput.includes('restart') && setTimeout(() => process.exit(0), 50), ok)})""",
    ],
    ids=["waits until Stop", "ignores Stop", "ends later turns", "restarts the host"],
)
def test_what_a_plugin_does_on_purpose_is_no_failure(body, plugin, gate):
    result = gate(plugin(build_source(body)), *CASE_IDS, "persistence/resume", "persistence/kill", "lifecycle/restart")
    assert (result.findings, result.run.verdict) == ({}, "pass")
