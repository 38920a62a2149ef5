"""Verdicts that depend on the whole run: contracts, known failures, host claims and secrets."""

import subprocess

import psutil
import pytest

from dsh_conformance.contract import ContractError, patterns
from dsh_conformance.engine.job import create_jobs
from dsh_conformance.hosts import newer_hosts
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.system.platforms import get_npm_command
from support.gate import read_report, run_cli

pytestmark = pytest.mark.host


def build_source(body, inject=("commands",)):
    return f"""
        export const inject = {list(inject)}
        export function apply(ctx, config) {{
          const command = (name, handler, description = 'x') => ctx.commands.register({{name, description, handler}})
          const reply = (text) => ({{kind: 'success', text}})
          const tool = (name, execute) => ctx.tools.register({{name, description: 'x', execute,
            parameters: {{type: 'object', properties: {{}}}},
            output: {{schema: {{type: 'string'}}, render: (_, text) => [{{type: 'text', text}}]}}}})
          {body}
        }}"""


HELLO_SOURCE = build_source("command('hello', () => reply('Hello'))")


def get_outcomes(directory):
    return {result["case"]: result["outcome"] for result in read_report(directory)["runs"][0]["results"]}


def test_a_tarball_is_held_to_the_contract_of_its_checkout(plugin):
    contract = "scenarios: {greeting: [{command: /hello}, {expect: result, contains: Goodbye}]}"
    directory = plugin(HELLO_SOURCE, contract=contract, packed=["index.js", "cordis.patch.yml"])
    subprocess.run([*get_npm_command(), "pack"], cwd=directory, check=True, capture_output=True)
    assert run_cli("check", "./tiny-1.0.0.tgz", "--only", "scenario", cwd=directory).returncode == 1
    assert get_outcomes(directory) == {"scenario/greeting": "fail"}
    assert read_report(directory)["runs"][0]["contract"] == "conformance.yml"


def test_a_plugin_that_never_mounted_is_not_offered_for_publishing(plugin):
    contract = "known-failures: [{case: tarball/mount, reason: tracked}]"
    directory = plugin("export function apply() { throw new Error('cannot load') }", contract=contract)
    process = run_cli("check", cwd=directory)
    assert (process.returncode, get_outcomes(directory)["tarball/mount"]) == (3, "known")
    assert "the plugin never mounted" in process.stdout
    assert not (directory / "conformance-report/publish").exists()


def test_a_known_failure_does_not_hide_another_failure(gate, plugin):
    source = "export function apply() { throw new Error('cannot load') }\nconst load = () => import('./extra.js')"
    contract = "known-failures: [{case: tarball/files, reason: tracked}]"
    directory = plugin(source, files={"extra.js": ""}, packed=["index.js", "cordis.patch.yml"], contract=contract)
    result = gate(directory, "tarball/files", "tarball/mount")
    assert result.outcomes == {"tarball/files": "known", "tarball/mount": "fail"}


def test_scenarios_that_assert_nothing_do_not_pass(gate, plugin):
    contract = """
        scenarios:
          unknown-tool: [{say: Go, model: [{call: no_such_tool}]}, {expect: logs, absent: true}]
          missing-snapshot: [{command: /hello}, {expect: result, snapshot: greeting}]
          host-tool: [{say: Go, model: [{call: glob, with: {pattern: "*.md"}}]}, {expect: result, contains: AGENTS}]
          shell:
            - {say: Go, approve: true, model: [{call: bash, with: {command: echo sample, description: Print}}]}
            - {expect: result, contains: sample}
    """
    result = gate(plugin(HELLO_SOURCE, contract=contract), "scenario")
    outcomes = [result.outcome for result in result.run.results]
    assert outcomes[:3] == ["fail", "error", "pass"]
    assert 'calls the tool "no_such_tool"' in result["scenario/unknown-tool"].message
    assert outcomes[3] == "pass" or (outcomes[3] == "error" and "no sandbox" in result["scenario/shell"].message)


def test_a_slow_pattern_is_a_contract_error(gate, plugin, monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_TIMEOUT_SECONDS", 0.2)
    contract = "scenarios: {slow: [{command: /hello}, {expect: result, pattern: '^(a|aa)+$'}]}"
    source = build_source("command('hello', () => reply('a'.repeat(80) + '!'))")
    with pytest.raises(ContractError, match=r"the pattern \^\(a\|aa\)\+\$ timed out"):
        gate(plugin(source, contract=contract), "scenario")


@pytest.mark.exhaustive
def test_a_route_that_throws_fails_a_scenario_that_expects_its_status(gate, plugin):
    source = """
        export const inject = ['connection']
        export function apply(ctx) {
          const route = (path, fetch) => ctx.connection.fetch.register({path, methods: ['POST'], fetch,
            requestBody: 'buffered'})
          route('/api/tiny/throws', async (request) => Response.json((await request.json()).name.trim()))
          route('/api/tiny/refuses', async () => new Response('name is required', {status: 400}))
        }"""
    contract = """
        scenarios:
          refuses: [{request: POST /api/tiny/refuses, body: {}}, {expect: error, pattern: "^400"}]
          throws: [{request: POST /api/tiny/throws, body: {}}, {expect: error, pattern: "^400"}]
    """
    result = gate(plugin(source, contract=contract), "scenario")
    assert [result.outcome for result in result.run.results] == ["pass", "fail"]
    assert result["scenario/throws"].findings[0].location == "index.js:5"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("command('quit-smoking', () => undefinedFunction())", "fail"),
        (
            "command('quit', () => (setTimeout(() => process.exit(0), 50), reply('Bye')))",
            "pass",
        ),
    ],
)
def test_every_command_runs_whatever_its_name(gate, plugin, body, expected):
    assert gate(plugin(build_source(body)), "turns/commands")["turns/commands"].outcome == expected


@pytest.mark.parametrize(
    ("statement", "expected"), [("throw new Error('options.format is not a function')", "pass"), ("missing()", "fail")]
)
def test_a_tool_error_is_judged_by_its_class(gate, plugin, statement, expected):
    body = f"console.error('NOTES_URL is not defined (ENOENT), skipping'); tool('tiny', async () => {{ {statement} }})"
    result = gate(plugin(build_source(body, ["tools"])), "explore/tools")
    assert result["explore/tools"].outcome == expected
    assert [finding.location for finding in result["explore/tools"].findings] == ["index.js:8"] * (expected == "fail")


@pytest.mark.parametrize(
    ("host_range", "expected"),
    [
        (">=9.0.0", ("9.1.0", False)),
        ("~9.0.0", ("9.0.0", False)),
        (f">{DEFAULT_HOST} <9.0.0", (DEFAULT_HOST, True)),
        ("^0.1.5 || ^9.0.0", (DEFAULT_HOST, False)),
        (">=0.1.0 <10", (DEFAULT_HOST, False)),
    ],
)
def test_the_newest_claimed_host_is_chosen(plugin, monkeypatch, host_range, expected):
    find_release = newer_hosts.find_release
    monkeypatch.setattr(newer_hosts, "list_published_versions", lambda: [DEFAULT_HOST, "9.0.0", "9.1.0"])
    monkeypatch.setattr(
        newer_hosts,
        "find_release",
        lambda version, *rest: find_release(version, *rest) if version == DEFAULT_HOST else Release(version, ()),
    )
    (job,) = create_jobs(str(plugin(engines={"dsh": host_range})))
    assert (job.version, job.lacks_claimed_host) == expected


@pytest.mark.parametrize(
    ("contract", "exit_code", "outcome"),
    [(None, 3, "error"), ("known-failures: [{case: tarball/version, reason: newer host}]", 0, "known")],
)
def test_a_plugin_for_an_unpublished_host_runs_under_the_exemption(plugin, contract, exit_code, outcome):
    directory = plugin(HELLO_SOURCE, engines={"dsh": ">=99.0.0"}, contract=contract)
    process = run_cli("check", "--only", "tarball/version,tarball/mount", cwd=directory)
    assert (process.returncode, get_outcomes(directory)) == (
        exit_code,
        {"tarball/version": outcome, "tarball/mount": "pass"},
    )
    assert ("claims only hosts newer" in process.stdout) == (exit_code == 3)


def test_no_secret_of_the_contract_reaches_output_or_baselines(plugin):
    contract = """
        config: {accounts: [{apiKey: canaryInList}]}
        services: {judge: {env: {SERVICE_API_KEY: canaryService}}}
        scenarios:
          echo:
            - env: {STEP_API_KEY: canaryStep}
            - command: /hello
            - {expect: result, snapshot: keys}
            - {expect: result, contains: Goodbye}
    """
    values = "[config.accounts[0].apiKey, process.env.SERVICE_API_KEY, process.env.STEP_API_KEY]"
    directory = plugin(build_source(f"command('hello', () => reply({values}.join(' ')))"), contract=contract)
    process = run_cli("check", "--only", "scenario", "--update-snapshots", cwd=directory)
    (baseline,) = directory.glob("conformance-snapshots/**/*.txt")
    assert (process.returncode, baseline.read_text("utf-8")) == (1, "[redacted] [redacted] [redacted]\n")
    reports = [file.read_text("utf-8") for file in directory.glob("conformance-report/*.*")]
    assert not [text for text in (process.stdout, process.stderr, *reports) if "canary" in text]


@pytest.mark.parametrize("name", ["init", "shots"])
def test_no_command_prints_a_secret_from_a_pack_script(plugin, name):
    script = "console.error(`upload failed for ${process.env.DEPLOY_TOKEN}`); process.exit(1)"
    directory = plugin(files={"build.cjs": script}, scripts={"prepack": "node build.cjs"})
    process = run_cli(name, cwd=directory, env={"DEPLOY_TOKEN": "canaryDeploy"})
    assert (process.returncode, "canary" in process.stdout + process.stderr) == (1, False)
    assert "upload failed for [redacted]" in process.stderr


def test_a_plugin_reaches_its_own_pipe_that_psutil_cannot_list(gate, plugin, monkeypatch):
    monkeypatch.setattr(psutil.Process, "net_connections", lambda *_: [])
    source = r"""
        import { once } from 'node:events'
        import net from 'node:net'
        export async function apply() {
          const path = `${process.platform === 'linux' ? '\0' : '\\\\.\\pipe\\'}tiny-${process.pid}`
          const server = net.createServer((socket) => socket.end('ok')).listen(path)
          await once(net.connect(path), 'data')
          server.close()
        }"""
    assert gate(plugin(source), "tarball/mount")["tarball/mount"].outcome == "pass"


def test_the_command_shows_final_outcomes_of_the_selected_cases(plugin, tmp_path):
    contract = """
        known-failures:
          - {case: tarball/files, reason: built later}
          - {case: tarball/mount, reason: not selected}
    """
    directory = plugin(contract=contract, main="absent.js")
    process = run_cli("check", directory, "--only", "tarball/files", cwd=tmp_path)
    assert (process.returncode, process.stdout.splitlines()[1].split()) == (
        0,
        ["known", "tarball/files", "built", "later"],
    )
    plugin(contract=contract, files={".env": "MODE=a"})
    process = run_cli("check", directory, "--only", "tarball/files,tarball/stray", "--strict", cwd=tmp_path)
    stale, strict = read_report(tmp_path)["runs"][0]["results"]
    assert (process.returncode, stale["outcome"], strict["outcome"]) == (1, "fail", "fail")
    assert "stale" in stale["message"]
    assert "--strict" in strict["rerun"]
