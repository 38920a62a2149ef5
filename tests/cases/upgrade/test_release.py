"""Upgrades from an old release of a small plugin with a config choice, a saved setting and a file of notes."""

from string import Template

import pytest

from dsh_conformance.packages.target import parse_target
from support.plugins import write_plugin

pytestmark = pytest.mark.host

NOTES_SOURCE = Template("""
    import fs from 'node:fs'
    import z from '@deepseek-ai/schemastery'
    export const inject = ['commands', 'systemPrompt']
    export const Config = z.object({ size: z.union($sizes).default('small') })
    const file = (name) => process.env.DSH_HOME + '/' + name
    const read = (name, otherwise) => (fs.existsSync(file(name)) ? fs.readFileSync(file(name), 'utf8') : otherwise)
    export function apply(ctx) {
      const command = (name, run) => ctx.commands.register({
        name, description: name, input: { hint: 'text' },
        handler: ({ rawInput }) => ({ kind: 'success', text: run(rawInput.trim()) ?? 'Done' }),
      })
      ctx.systemPrompt.section({ name: 'tone', order: 700, text: () => 'Tone: ' + read('$tone', 'plain') })
      command('tone', (tone) => { if (['plain', 'warm'].includes(tone)) fs.writeFileSync(file('$tone'), tone) })
      command('note', (note) => fs.appendFileSync(file('$notes'), note + '\\n'))
      command('notes', () => read('$notes', 'None'))
      $more
    }
""")
CONTRACT = """
    settings:
      tone:
        values: [plain, warm]
        observe: {prompt: "Tone: {value}"}
        sources:
          - file: {path: $DSH_HOME/TONE_FILE, save: "/tone {value}"}
          - default: plain
    records:
      write: [{command: /note $record}]
      read: [{command: /notes}, {expect: result, contains: $record}]
"""
COMMAND_SOURCE = """
    export const inject = ['commands']
    export function apply(ctx) {
      ctx.commands.register({ name: 'tiny', description: 'Tiny', handler: () => ({ kind: 'success', text: 'OK' }) })
    }
"""
RELEASE_CASE_IDS = [
    f"upgrade/{name}"
    for name in ("install", "conversations", "use", "row", "config", "duplicate-insert", "settings", "records")
]
WRITE_OLD_STATE = "fs.writeFileSync(file('state'), 'version=1')"
STATE_COMMAND = "command('state', () => void JSON.parse(read('state', '{}')))"


def write_notes(directory, version, *, sizes=("small", "large"), tone="tone", notes="notes", more=""):
    source = NOTES_SOURCE.substitute(sizes=list(sizes), tone=tone, notes=notes, more=more)
    contract = CONTRACT.replace("TONE_FILE", tone)
    return write_plugin(directory / version, source, version=version, contract=contract)


def run_upgrade(gate, old, new, *case_ids, **options):
    return gate(new, *(case_ids or ["upgrade"]), old_release=parse_target(str(old)), **options)


def test_a_compatible_release_passes_every_case(gate, tmp_path):
    new = write_notes(tmp_path, "2.0.0", sizes=("small", "large", "huge"))
    result = run_upgrade(gate, write_notes(tmp_path, "1.0.0"), new)
    assert result.outcomes == dict.fromkeys(RELEASE_CASE_IDS, "pass") | {"upgrade/host": "skip"}
    assert result["upgrade/install"].message == "over tiny@1.0.0"
    assert result["upgrade/config"].message == "2 choices"


def test_a_dropped_choice_and_moved_files_are_each_reported(gate, tmp_path):
    new = write_notes(tmp_path, "2.0.0", sizes=("small", "big"), tone="tone-2", notes="notes-2")
    case_ids = ("upgrade/config", "upgrade/settings", "upgrade/records")
    result = run_upgrade(gate, write_notes(tmp_path, "1.0.0"), new, *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "fail")
    assert [finding.action for finding in result["upgrade/config"].findings] == [
        'configure {"size": "large"} with tiny@1.0.0, install tiny@2.0.0'
    ]
    assert '"Tone: warm"' in result["upgrade/settings"].message


@pytest.mark.parametrize(
    ("more", "case_id", "expected"),
    [
        ("JSON.parse(read('state', '{}'))", "upgrade/install", {"upgrade/install": "fail", "upgrade/use": "blocked"}),
        (STATE_COMMAND, "upgrade/use", {"upgrade/use": "fail"}),
    ],
    ids=["at-start", "in-command"],
)
def test_a_release_that_cannot_read_the_old_state_fails(gate, tmp_path, more, case_id, expected):
    old = write_notes(tmp_path, "1.0.0", more=WRITE_OLD_STATE)
    result = run_upgrade(gate, old, write_notes(tmp_path, "2.0.0", more=more), "upgrade/use")
    assert result.outcomes == expected
    assert "is not valid JSON" in result[case_id].message
    assert result[case_id].findings[0].location == "index.js:16"


@pytest.mark.exhaustive
def test_a_start_that_fails_without_the_upgrade_too_only_warns(gate, tmp_path):
    more = f"JSON.parse(read('state', '{{}}')); {WRITE_OLD_STATE}"
    old, new = (write_notes(tmp_path, version, more=more) for version in ("1.0.0", "2.0.0"))
    result = run_upgrade(gate, old, new, "upgrade/install")
    assert result.outcomes == {"upgrade/install": "warn"}
    assert result["upgrade/install"].message.endswith("A restart of tiny@1.0.0 without the upgrade fails too.")


@pytest.mark.exhaustive
def test_a_command_that_fails_in_a_fresh_install_too_is_not_an_upgrade_failure(gate, tmp_path):
    new = write_notes(tmp_path, "2.0.0", more="command('state', () => void JSON.parse('version=1'))")
    assert run_upgrade(gate, write_notes(tmp_path, "1.0.0"), new, "upgrade/use").outcomes == {"upgrade/use": "pass"}


def test_a_release_that_throws_on_old_messages_fails(gate, tmp_path):
    source = """
        import { createUserMessage } from '@deepseek-ai/dsh-llm'
        export function apply(ctx) {
          ctx.on('agent/pre-step', async ({ agent }, next) => {
            const sources = agent.session.snapshotEvents().map((event) => event.data?.source)
            for (const source of sources) if (source?.kind === 'plugin:tiny') source.FIELD.trim()
            const step = await next()
            const source = { kind: 'plugin:tiny', FIELD: 'hint' }
            const hint = createUserMessage({ content: [{ type: 'text', text: 'A hint' }], source })
            return step.messages?.length ? { ...step, messages: [...step.messages, hint] } : step
          })
        }
    """
    old, new = (write_plugin(tmp_path / field, source.replace("FIELD", field)) for field in ("label", "topic"))
    result = run_upgrade(gate, old, new, "upgrade/conversations")
    assert result.outcomes == {"upgrade/conversations": "fail"}
    assert "reading 'trim'" in result["upgrade/conversations"].message


def test_a_renamed_row_fails_and_a_readme_that_inserts_it_again_warns(gate, tmp_path):
    files = {
        "cordis.patch.yml": "- insert:\n    - {id: tiny-two, name: tiny}\n",
        "README.md": "Add this to your profile:\n\n```yaml\n- insert:\n    - {id: tiny, name: tiny}\n```\n",
    }
    old = write_plugin(tmp_path / "old", COMMAND_SOURCE)
    new = write_plugin(tmp_path / "new", COMMAND_SOURCE, files=files)
    result = run_upgrade(gate, old, new, "upgrade/row", "upgrade/duplicate-insert")
    assert result.outcomes == {"upgrade/row": "fail", "upgrade/duplicate-insert": "warn"}
    assert '"tiny" (tiny) has become "tiny-two" (tiny)' in result["upgrade/row"].message
    assert "tiny is loaded twice" in result["upgrade/duplicate-insert"].message
    assert result["upgrade/duplicate-insert"].findings[0].location == "README.md:4"


@pytest.mark.exhaustive
def test_one_package_replaces_another_that_shares_its_row_id(gate, tmp_path):
    old, new = (
        write_plugin(tmp_path / scope, COMMAND_SOURCE, name=f"@{scope}/tiny") for scope in ("community", "port")
    )
    case_ids = ("upgrade/install", "upgrade/conversations", "upgrade/row")
    result = run_upgrade(gate, old, new, *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "pass")
    assert result["upgrade/install"].message == "in place of @community/tiny@1.0.0"
    assert "still names @community/tiny" in result["upgrade/row"].message


def test_a_release_that_becomes_a_bundle_duplicates_the_users_row(gate, tmp_path):
    old = write_plugin(tmp_path / "old", COMMAND_SOURCE, dsh=None)
    new = write_plugin(tmp_path / "new", COMMAND_SOURCE, version="2.0.0")
    result = run_upgrade(gate, old, new, "upgrade/duplicate-insert", host="0.1.5-rc.1")
    assert result.outcomes == {"upgrade/duplicate-insert": "fail"}
    assert "duplicate loader entry id: tiny" in result["upgrade/duplicate-insert"].message


def test_without_options_both_groups_skip_and_their_known_failures_stay_valid(gate, plugin):
    contract = "known-failures: [{case: upgrade/row, reason: Renamed.}, {case: coinstall/use, reason: Shared file.}]"
    result = gate(plugin(contract=contract), "upgrade", "coinstall")
    assert {(item.outcome, item.message) for item in result.run.results} == {
        ("skip", "no old release is given with --from"),
        ("skip", "no older host is given with --host"),
        ("skip", "no other plugin is given with --with"),
    }
