import json
import shutil
import textwrap
from base64 import b64decode

import pytest

from dsh_conformance.contract import ContractError
from dsh_conformance.hosts.home import Home
from dsh_fakes.agent import SAMPLE_IMAGE
from support.plugins import EXAMPLES

pytestmark = pytest.mark.host

# `/count` tells how often it has run in this module, in this home, and what it was configured with.
COUNTER = """
    import { appendFileSync, readFileSync } from 'node:fs'
    export const inject = ['commands']
    let runs = 0
    export function apply(ctx, config) {
      const mounted = { word: config?.word ?? null, env: process.env.WORD ?? null }
      ctx.commands.register({ name: 'count', description: 'Counts', handler() {
        appendFileSync(`${process.env.DSH_HOME}/count`, '.')
        const stored = readFileSync(`${process.env.DSH_HOME}/count`).length
        return { kind: 'success', text: JSON.stringify({ runs: ++runs, stored, ...mounted }) }
      } })
      ctx.commands.register({ name: 'boom', description: 'Throws', handler() { throw new Error('boom') } })
    }
"""
UNTOUCHED = "{expect: result, equals: {runs: 1, stored: 1, word: null, env: null}}"


@pytest.fixture
def started_homes(monkeypatch):
    """The homes of the host process_count homes with the plugin."""
    homes, start = [], Home.start

    def record_start(home, *arguments, **options):
        homes.extend([home] if home.plugin_directory else [])
        return start(home, *arguments, **options)

    monkeypatch.setattr(Home, "start", record_start)
    return homes


@pytest.mark.parametrize(("cold", "process_count"), [(False, 1), pytest.param(True, 4, marks=pytest.mark.exhaustive)])
@pytest.mark.exhaustive
def test_scenarios_share_a_process_and_nothing_else(gate, plugin, started_homes, cold, process_count):
    contract = f"""
        scenarios:
          first:
            - config: {{word: one}}
            - env: {{WORD: two}}
            - files: {{AGENTS.md: Changed, new/file.txt: New}}
            - command: /count
            - {{expect: result, contains: {{word: one, env: two}}}}
          second:
            - command: /count
            - {UNTOUCHED}
            - {{expect: file, of: AGENTS.md, absent: Changed}}
            - {{expect: file, of: new, absent: true}}
          third:
            - config: {{word: early}}
            - command: /count
            - {{expect: result, field: word, equals: early}}
            - config: {{other: late}}
            - {{expect: config, equals: {{word: early, other: late}}}}
          fourth: [{{command: /count}}, {UNTOUCHED}]
    """
    result = gate(plugin(COUNTER, contract=contract), "scenario", cold=cold)
    assert list(result.outcomes.values()) == ["pass"] * 4
    assert len(started_homes) == 1 + process_count  # one is tarball/mount's


def test_a_failure_that_only_a_reused_process_shows_is_a_warning(gate, plugin):
    source = COUNTER.replace("++runs", "(process.hidden = (process.hidden ?? 0) + 1)")
    scenario = f"[{{command: /count}}, {UNTOUCHED}]"
    result = gate(plugin(source, contract=f"scenarios: {{a: {scenario}, b: {scenario}}}"), "scenario")
    assert result.outcomes == {"scenario/a": "pass", "scenario/b": "warn"}
    assert "only in a reused host process" in result["scenario/b"].message


@pytest.mark.exhaustive
def test_a_plugin_that_assigns_a_global_gets_a_process_for_each_scenario(gate, plugin):
    source = COUNTER.replace("++runs", "(globalThis.hidden = (globalThis.hidden ?? 0) + 1)")
    scenario = f"[{{command: /count}}, {UNTOUCHED}]"
    result = gate(plugin(source, contract=f"scenarios: {{a: {scenario}, b: {scenario}}}"), "scenario")
    assert result.outcomes == {"scenario/a": "pass", "scenario/b": "pass"}


@pytest.mark.exhaustive
def test_a_plugin_can_save_over_a_leading_config_step_in_a_reused_process(gate, plugin):
    source = """
        import z from '@deepseek-ai/schemastery'
        export const Config = z.object({ word: z.string().volatile(), other: z.string().volatile() })
        export const inject = ['commands', 'settings']
        export function apply(ctx) {
          const handler = async () => (await ctx.settings.update('tiny', { word: 'saved' }), { kind: 'success' })
          ctx.commands.register({ name: 'save', description: 'Saves', handler })
        }
    """
    steps = (
        "{config: {word: a, other: b}}, {command: /save}, {expect: config, equals: {word: saved, other: b}, within: 2}"
    )
    result = gate(plugin(source, contract=f"scenarios: {{a: [{steps}], b: [{steps}]}}"), "scenario")
    assert result.outcomes == {"scenario/a": "pass", "scenario/b": "pass"}


@pytest.mark.exhaustive
def test_a_row_that_did_not_load_is_reported_before_the_step_that_missed_it(gate, plugin):
    source = COUNTER.replace("const mounted", "if (process.env.WORD) throw new Error('bad word')\nconst mounted")
    contract = "scenarios: {a: [{env: {WORD: x}}, {command: /count}, {expect: result}]}"
    result = gate(plugin(source, contract=contract), "scenario")
    assert result.outcomes == {"scenario/a": "fail"}
    assert result["scenario/a"].message == 'row "tiny" failed: bad word\nthe host has no command /count'


def test_a_failure_shows_its_line_both_values_and_the_steps_so_far(gate, plugin):
    contract = """
        scenarios:
          wrong:
            - command: /count
            - {expect: result, field: runs, equals: 2}
            - say: never reached
          throws: [{command: /boom}, {expect: error}]
          unknown: [{command: /cuont}, {expect: error}]
    """
    result = gate(plugin(COUNTER, contract=contract), "scenario")
    assert result.outcomes == {f"scenario/{name}": "fail" for name in ("wrong", "throws", "unknown")}
    (wrong,), (throws,) = result["scenario/wrong"].findings, result["scenario/throws"].findings
    assert (wrong.location, wrong.message) == ("conformance.yml:4", "expected runs of result to equal 2\nactual: 1")
    assert wrong.transcript == (
        "command: /count",
        '  success: {"runs":1,"stored":1,"word":null,"env":null}',
        "{expect: result, field: runs, equals: 2}",
    )
    assert (throws.message, throws.location, throws.action) == (
        "boom",
        "index.js:11",
        "command: /boom   (conformance.yml:6)",
    )
    assert result["scenario/unknown"].message == "the host has no command /cuont"


@pytest.mark.exhaustive
def test_steps_fork_reload_restart_kill_and_compact(gate, plugin):
    long_reply = "word " * 3000
    contract = f"""
        scenarios:
          paces:
            - {{say: Apples, attach: [dot.png], model: [{{reply: {long_reply}}}]}}
            - {{expect: messages, contains: {{text: Apples, attachments: [dot.png]}}}}
            - fork: branch
            - say: Pears
            - {{expect: messages, in-order: [Apples, Pears]}}
            - {{command: /boom, may-fail: true}}
            - {{expect: error, contains: boom}}
            - {{expect: result, unless: error}}
            - switch: empty
            - restart
            - switch: main
            - command: /count
            - reload
            - command: /count
            - {{expect: result, contains: {{runs: 2}}}}
            - env: {{WORD: later}}
            - restart
            - command: /count
            - {{expect: result, contains: {{runs: 1, stored: 3, env: later}}}}
            - kill
            - say: Plums
            - {{expect: messages, contains: Apples, absent: Pears}}
            - compact
            - say: Figs
            - {{expect: messages, contains: Summary, absent: Apples}}
    """
    directory = plugin(COUNTER, contract=contract)
    (directory / "dot.png").write_bytes(b64decode(SAMPLE_IMAGE.data))
    assert gate(directory, "scenario")["scenario/paces"].outcome == "pass"


@pytest.mark.exhaustive
def test_an_expectation_polls_and_throughout_keeps_polling(gate, plugin):
    source = """
        import { writeFileSync } from 'node:fs'
        export const inject = ['commands']
        export function apply(ctx) {
          const handler = () => (setTimeout(() => writeFileSync('late.txt', 'here'), 400), { kind: 'success' })
          ctx.commands.register({ name: 'later', description: 'Writes later', handler })
        }
    """
    contract = """
        scenarios:
          waits: [{command: /later}, {expect: file, of: late.txt, equals: here}]
          watches: [{command: /later}, {expect: file, of: late.txt, absent: true, within: 0, throughout: 20}]
    """
    result = gate(plugin(source, contract=contract), "scenario")
    assert result.outcomes == {"scenario/waits": "pass", "scenario/watches": "fail"}


@pytest.mark.exhaustive
def test_a_snapshot_is_an_error_until_it_is_recorded(gate, plugin):
    contract = "scenarios: {recorded: [{command: /count}, {expect: result, snapshot: answer}]}"
    directory = plugin(COUNTER, contract=contract)
    assert gate(directory, "scenario").outcomes == {"scenario/recorded": "error"}
    assert gate(directory, "scenario", update_snapshots=True).outcomes == {"scenario/recorded": "pass"}
    (baseline,) = directory.rglob("answer.txt")
    baseline.write_text(baseline.read_text("utf-8").replace('"runs":1', '"runs":9'), "utf-8")
    assert '-{"runs":9' in gate(directory, "scenario")["scenario/recorded"].message


def test_steps_cannot_write_outside_the_temporary_home(gate, plugin, tmp_path):
    outside_file = tmp_path / "outside.txt"
    outside_file.write_text("kept", "utf-8")
    path = json.dumps("../" * 30 + outside_file.relative_to(outside_file.anchor).as_posix())
    contract = f"scenarios:\n  escape:\n    - files: {{{path}: null}}\n    - expect: result\n"
    with pytest.raises(ContractError, match=r"conformance\.yml:3: .* is outside the temporary home"):
        gate(plugin(contract=contract), "scenario")
    assert outside_file.read_text("utf-8") == "kept"


def test_a_terminal_bundle_needs_no_declared_prompt_and_may_not_fail_unnoticed(gate, tmp_path):
    contract = """
        terminal: {}
        scenarios:
          unprompted:
            - {type: One, model: [{reply: First}]}
            - {type: Two, model: [{reply: Second}]}
            - {expect: transcript, in-order: [First, Second]}
            - {expect: title, equals: One}
          fails:
            - start: [--no-such-option]
            - {expect: transcript, contains: no-such-option}
            - start: []
    """
    directory = shutil.copytree(EXAMPLES / "repl", tmp_path / "plugin")
    (directory / "conformance.yml").write_text(textwrap.dedent(contract), "utf-8")
    result = gate(directory, "scenario")
    assert result.outcomes == {"scenario/unprompted": "pass", "scenario/fails": "fail"}
    assert result["scenario/fails"].message.startswith("the app exited with status 1")
