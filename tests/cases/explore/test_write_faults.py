import textwrap

import pytest

from support.plugins import write_plugin

pytestmark = pytest.mark.host

CASE = "explore/write-faults"
TEMPLATE = """\
import fs from 'node:fs'
import { rename, writeFile } from 'node:fs/promises'
export const inject = ['commands']
export function apply(ctx) {
  const path = ctx.get('dshHomePath')('notes.json')
  const load = () => (fs.existsSync(path) ? JSON.parse(fs.readFileSync(path, 'utf8')) : [])
  const store = (text) => writeFile(`${path}.tmp`, text).then(() => rename(`${path}.tmp`, path))
  let notes = load(), queue = Promise.resolve(), isSaving = false
  ctx.commands.register({ name: 'note', description: 'Add a note', input: { hint: 'text' },
    async handler({ rawInput }) {
      notes.push(rawInput)
      const text = JSON.stringify(notes)
      try { BODY } catch (error) { return { kind: 'error', text: `Not saved: ${error.code}` } }
      return { kind: 'success', text: 'Saved' }
    } })
}
"""
HEALTHY = "await (queue = queue.catch(() => {}).then(() => store(text)))"
REJECTED_QUEUE = "await (queue = queue.then(() => store(text)))"


@pytest.mark.exhaustive(but=["healthy", "rejected-queue"])
@pytest.mark.parametrize(
    ("body", "outcome", "expected_text"),
    [
        pytest.param(HEALTHY, "pass", "2 failed writes", id="healthy"),
        pytest.param(REJECTED_QUEUE, "fail", "it fails although writes work again", id="rejected-queue"),
        pytest.param("fs.writeFileSync(path, text)", "pass", "1 failed write", id="plain-write"),
        pytest.param("await store(JSON.stringify(notes.slice(-2)))", "pass", "failed write", id="limited-history"),
        pytest.param(
            "if (!isSaving) { isSaving = true; await store(text); isSaving = false }",
            "fail",
            "no longer saves",
            id="flag-stays-set",
        ),
        pytest.param(
            "fs.rmSync(path, { force: true }); fs.writeFileSync(path, text)",
            "fail",
            "earlier data is lost",
            id="delete-before-write",
        ),
        pytest.param(
            "await store(text).catch((error) => { notes = []; throw error })",
            "fail",
            "earlier data is lost",
            id="reset-after-error",
        ),
        pytest.param(
            "if (!isSaving) try { fs.appendFileSync(`${path}.log`, rawInput) } catch { isSaving = true }",
            "pass",
            "1 failed write",
            id="log-is-given-up",
        ),
        pytest.param(
            "await queue; const lock = Promise.withResolvers(); queue = lock.promise; "
            "await store(text); lock.resolve()",
            "fail",
            "although writes work again",
            id="lock-is-not-released",
        ),
        pytest.param("fs.createWriteStream(path).end(text)", "fail", "the host exited", id="stream-without-listener"),
    ],
)
def test_one_failed_write(gate, plugin, body, outcome, expected_text):
    result = gate(plugin(TEMPLATE.replace("BODY", body)), CASE)
    assert result.outcomes == {CASE: outcome}
    assert expected_text in result[CASE].message


@pytest.mark.exhaustive
@pytest.mark.parametrize(("body", "outcome"), [(REJECTED_QUEUE, "fail"), (HEALTHY, "pass")], ids=["faulty", "fixed"])
def test_the_printed_steps_pass_once_the_plugin_is_fixed(gate, plugin, tmp_path, body, outcome):
    steps = gate(plugin(TEMPLATE.replace("BODY", REJECTED_QUEUE)), CASE)[CASE].findings[0].action
    contract = "scenarios:\n  pasted:\n" + textwrap.indent(steps, "    ")
    result = gate(write_plugin(tmp_path / "copy", TEMPLATE.replace("BODY", body), contract=contract), "scenario")
    assert result.outcomes == {"scenario/pasted": outcome}


@pytest.mark.exhaustive
def test_a_tool_that_waits_for_a_lost_lock_fails(gate, plugin):
    source = """
        import { appendFile } from 'node:fs/promises'
        import { setTimeout as sleep } from 'node:timers/promises'
        export const inject = ['tools']
        export function apply(ctx) {
          let isLocked = false
          ctx.tools.register({ name: 'add_note', description: 'Add a note',
            parameters: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
            output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
            async execute({ text }, { signal }) {
              while (isLocked) await sleep(10, null, { signal })
              isLocked = true
              await appendFile(ctx.get('dshHomePath')('notes.txt'), `${text}`)
              isLocked = false
              return 'Saved'
            } })
        }
    """
    result = gate(plugin(source), CASE)
    assert result.outcomes == {CASE: "fail"}
    assert result[CASE].message.startswith("tool add_note: after one failed write, it does not end")
