"""The records cases, with a plugin that keeps notes in one file."""

import pytest

pytestmark = pytest.mark.host

SOURCE = """
    import * as fs from 'node:fs'
    export const inject = ['commands']
    const file = `${process.env.DSH_HOME}/notes`
    const load = () => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '')
    let cache
    export function apply(ctx) {
      ctx.commands.register({
        name: 'note', description: 'Keep a note, or list them', input: { hint: '[text]' },
        handler({ rawInput: line }) {
          if (line.trim()) { WRITE }
          return { kind: 'success', text: load() || 'No notes.' }
        },
      })
    }
"""
CONTRACT = """
    records:
      write: [{command: /note $record}]
      read: [{command: /note}, {expect: result, contains: $record}]
"""
CASE_IDS = ("persistence/records", "persistence/records-crash", "persistence/records-two-hosts")
APPEND = "fs.appendFileSync(file, line)"
UPDATE_CACHE = "(cache = (cache ?? load()) + line)"


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (APPEND, "pass pass pass"),
        (f"{APPEND}; process.on('exit', () => fs.rmSync(file))", "fail blocked blocked"),
        (f"fs.writeFileSync(file, {UPDATE_CACHE})", "pass fail fail"),
        ("fs.writeFileSync(file, load() + line)", "pass fail pass"),
        (f"fs.writeFileSync('new', {UPDATE_CACHE}); fs.renameSync('new', file)", "pass pass fail"),
        ("fs.writeFileSync('new', line); fs.renameSync('new', file)", "pass pass skip"),
    ],
    ids=["append", "deleted-on-exit", "cached-in-place", "in-place", "cached", "single-value"],
)
@pytest.mark.exhaustive(but=["append", "deleted-on-exit", "cached-in-place"])
def test_each_way_of_losing_records_has_its_own_case(gate, plugin, write, expected):
    result = gate(plugin(SOURCE.replace("WRITE", write), contract=CONTRACT), *CASE_IDS)
    assert result.outcomes == dict(zip(CASE_IDS, expected.split(), strict=True))
    assert all('to contain "record-' in result[case_id].message for case_id in result.findings)
