"""What was written on an older host must open on a newer one."""

import pytest

from dsh_conformance.hosts.releases.versions import KNOWN_HOSTS
from support.gate import read_report, run_cli

pytestmark = pytest.mark.host

NOTES_SOURCE = """
    import fs from 'node:fs'
    export const inject = ['commands']
    export function apply(ctx) {
      const file = `${process.env.DSH_HOME}/notes-${FILE_SUFFIX}`
      const command = (name, run) => ctx.commands.register({
        name, description: name, input: { hint: 'text' },
        handler: ({ rawInput }) => ({ kind: 'success', text: run(rawInput) ?? 'Done' }),
      })
      command('note', (note) => fs.appendFileSync(file, note))
      command('notes', () => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : 'None'))
    }
"""
CONTRACT = """
    records:
      write: [{command: /note $record}]
      read: [{command: /notes}, {expect: result, contains: $record}]
"""


@pytest.mark.parametrize(
    ("file_suffix", "expected"),
    [("'all'", "pass"), ("fs.statSync(process.execPath).size", "fail")],
    ids=["pass", "fail"],
)
def test_records_must_be_found_on_the_newer_host(gate, plugin, file_suffix, expected):
    target = plugin(NOTES_SOURCE.replace("FILE_SUFFIX", file_suffix), contract=CONTRACT)
    result = gate(target, "upgrade/host", older_hosts=("0.1.5-rc.1",))
    assert result.outcomes == {"upgrade/host": expected}
    assert ('to contain "record-' if expected == "fail" else "from DSH 0.1.5-rc.1") in result["upgrade/host"].message


@pytest.mark.exhaustive
def test_a_healthy_plugin_moves_through_every_known_host(plugin, tmp_path):
    hosts = [f"--host={version}" for version in KNOWN_HOSTS]
    assert run_cli("check", plugin(), *hosts, "--only", "upgrade/host", cwd=tmp_path).returncode == 0
    runs = read_report(tmp_path)["runs"]
    assert [[result["outcome"] for result in run["results"]] for run in runs] == [["pass"], ["pass"]]
    assert all(any("worker that migrates" in note for note in run["notes"]) for run in runs)


@pytest.mark.exhaustive
def test_a_start_that_fails_only_after_the_move_is_attributed_to_the_plugin(gate, plugin):
    source = """
        import fs from 'node:fs'
        export function apply() {
          const file = `${process.env.DSH_HOME}/host`, host = String(fs.statSync(process.execPath).size)
          if (fs.existsSync(file) && fs.readFileSync(file, 'utf8') !== host) throw new Error('unknown host')
          fs.writeFileSync(file, host)
        }
    """
    result = gate(plugin(source), "upgrade/host", older_hosts=("0.1.5-rc.1",))
    assert result.outcomes == {"upgrade/host": "fail"}
    assert "unknown host" in result["upgrade/host"].message
