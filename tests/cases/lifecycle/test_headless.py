import pytest

pytestmark = pytest.mark.host

CASE_IDS = ("lifecycle/headless", "lifecycle/stdout")


@pytest.mark.exhaustive
def test_a_timer_that_keeps_the_run_from_ending_is_one_failure(gate, plugin):
    directory = plugin("export function apply() { setInterval(() => {}, 1000) }")
    result = gate(directory, "lifecycle/unload", *CASE_IDS)
    assert result.outcomes == {"lifecycle/unload": "fail", "lifecycle/headless": "blocked", "lifecycle/stdout": "pass"}
    assert result["lifecycle/headless"].message == "same cause as lifecycle/unload"


def test_a_long_timeout_and_a_line_on_stdout(gate, plugin):
    result = gate(
        plugin("export function apply() {\n  setTimeout(() => {}, 600000)\n  console.log('ready')\n}"), *CASE_IDS
    )
    assert result.outcomes == dict.fromkeys(CASE_IDS, "fail")
    assert [result[case].findings[0].location for case in CASE_IDS] == ["index.js:2", "index.js:3"]


@pytest.mark.exhaustive
def test_a_plugin_that_needs_dsh_home(gate, plugin):
    source = "import { join } from 'node:path'\nexport function apply() { join(process.env.DSH_HOME, 'tiny') }"
    result = gate(plugin(source), *CASE_IDS)
    assert result.outcomes == {"lifecycle/headless": "fail", "lifecycle/stdout": "pass"}
    assert result["lifecycle/headless"].findings[0].location == "index.js:2"


@pytest.mark.parametrize(("contract", "outcome"), [(None, "skip"), ("profiles: [web, headless]", "fail")])
@pytest.mark.exhaustive
def test_a_web_only_plugin_skips_unless_the_contract_requires_it(gate, plugin, contract, outcome):
    directory = plugin("export const inject = ['webServer']\nexport function apply() {}", contract=contract)
    assert gate(directory, "lifecycle/headless").outcomes == {"lifecycle/headless": outcome}


@pytest.mark.exhaustive
def test_a_child_process_that_outlives_the_answer(gate, plugin):
    source = """
        import { spawn } from 'node:child_process'
        export function apply() { spawn('node', ['-e', 'process.stdin.resume()']) }
    """
    result = gate(plugin(source), "lifecycle/headless")
    assert result.outcomes == {"lifecycle/headless": "fail"}
    assert result["lifecycle/headless"].findings[0].location == "index.js:2"


@pytest.mark.exhaustive
def test_output_of_a_child_process_on_stdout(gate, plugin):
    source = """
        import { execFileSync } from 'node:child_process'
        export function apply() { execFileSync('node', ['-p', '"ready"'], { stdio: ['ignore', 1, 'ignore'] }) }
    """
    result = gate(plugin(source), *CASE_IDS)
    assert result.outcomes == {"lifecycle/headless": "pass", "lifecycle/stdout": "fail"}
    assert result["lifecycle/stdout"].message.startswith("stdout: expected only the answer")
