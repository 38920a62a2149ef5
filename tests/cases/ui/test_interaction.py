"""Controls, special views, readability and layout, with no scenario."""

import json
import zipfile

import pytest

from dsh_conformance.steps.demo import read_built_in_demo
from support.clients import build_client_source, build_store_source, write_client, write_form_client

pytestmark = pytest.mark.host

CASE_IDS = ("ui/controls", "ui/situations", "ui/readability", "ui/layout")
TOOL_STATEMENTS = """
      ctx.tools.register({ name: 'tiny', description: 'Counts words.',
        parameters: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
        output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
        execute: async ({ text = '' }) => String(text.split(' ').length) })
      ctx.commands.register({ name: 'tiny', description: 'Greets.', handler: () => ({ kind: 'success', text: 'Hi' }) })
"""
FAULTY_BODY = """
    fill('conversation.input.dock', () => {
      const [depth, setDepth] = useState(0), [items, setItems] = useState([])
      return h('div', null,
        button('Board', () => document.querySelector('[data-pane=conversation]')?.append('No cards')),
        button('Export', () => post('export', {})),
        button('Sync', () => post('synchronize', {})),
        button('More', () => setDepth(1)),
        depth > 0 && button('Details', () => setDepth(2)),
        depth > 1 && h('p', { style: { color: '#111' } }, 'Three cards are overdue'),
        depth > 1 && button('Delete all', () => confirm('Really?') && setItems(items.cards.slice(1))))
    })
    fill('conversation.input.right', (props) => (props.session?.sessionId ? button('Rewrite') : null))
    fill('tool.call.toolview', ({ block }) => h('p', null, block.output.summary))
    ctx.effect(() => {
      const css = '@media (max-width: 600px) { [data-composer-card] { display: none !important } }'
      const style = document.head.appendChild(Object.assign(document.createElement('style'), { textContent: css }))
      return () => style.remove()
    })
"""
HEALTHY_BODY = """
    const { createPortal } = require('react-dom')
    const panel = { background: '#fff', color: '#000', padding: 8 }
    fill('settings.section', () => {
      const [values, bind, setValues] = useStore()
      const [status, setStatus] = useState(''), [query, setQuery] = useState(''), [tab, setTab] = useState('Form')
      const [rules, setRules] = useState(['First rule', 'Second rule']), [doomed, setDoomed] = useState(null)
      const save = async () => setStatus((await (await post('store', values)).json()).error ?? 'Saved')
      const dialog = h('div', { style: { position: 'fixed', inset: 0, zIndex: 9999, background: '#0008' } },
        h('div', { role: 'dialog', 'aria-label': 'Delete', style: panel }, 'Delete this rule?',
          button('Yes', () => (setRules(rules.filter((rule) => rule !== doomed)), setDoomed(null))),
          button('Cancel', () => setDoomed(null))))
      return values && h('div', null, ...['Form', 'Rules'].map((name) => button(name, () => setTab(name))),
        tab === 'Form' && h('div', null,
          h('input', bind('Greeting', 'greeting')), h('input', bind('Retries', 'retries', 'number')),
          h('input', bind('Sound', 'sound', 'checkbox')), h('input', bind('Code', 'code')),
          h('select', bind('Tone', 'tone', null), h('option', null, 'warm'), h('option', null, 'dry')),
          button('Save', save), button('Copy', () => navigator.clipboard.writeText(values.greeting)),
          button('Reset', () => confirm('Reset?') && setValues({ ...values, greeting: 'Hello' })),
          h('p', { role: 'status' }, status)),
        tab === 'Rules' && h('div', null,
          h('input', { 'aria-label': 'Search rules', value: query, onChange: (event) => setQuery(event.target.value) }),
          ...rules.map((rule) => h('p', null, rule, button('Delete', () => setDoomed(rule)))),
          h('a', { href: 'https://docs.invalid/rules', style: { color: 'inherit' } }, 'Manual'),
          h('p', { style: { color: '#fff', background: 'linear-gradient(#036, #025)' } }, 'White on a gradient')),
        doomed && createPortal(dialog, document.body))
    }, { label: () => 'Tiny' })
    ctx.effect(() => () => document.querySelector('#zen')?.remove())
    const zen = Object.assign(document.createElement('style'),
      { id: 'zen', textContent: '[data-slot=sidebar] > * { display: none !important }' })
    fill('conversation.input.left', () => button('Zen',
      () => (zen.isConnected ? zen.remove() : document.head.append(zen))))
    fill('conversation.input.right', (props) => (props.session?.sessionId ?? props.sessionId) && null)
    fill('settings.plugin.item', () => 'For an older host')
    fill('conversation.approval.detail', ({ callId }) => h('p', null, callId && 'One call'), { priority: -1 })
    // The class Qg_5Eq_exits is only mentioned in this comment.
"""


def list_messages(result, case_id):
    return [(finding.level, finding.message) for finding in result[case_id].findings]


def test_faults_behind_a_click_a_theme_a_width_and_a_tool_call_are_found(gate, tmp_path):
    source = build_store_source(statements=TOOL_STATEMENTS)
    result = gate(write_form_client(tmp_path / "plugin", FAULTY_BODY, source), *CASE_IDS, "ui/shown")
    assert result.outcomes == dict.fromkeys(CASE_IDS, "fail") | {"ui/shown": "warn"}
    assert list_messages(result, "ui/controls") == [
        (
            "fail",
            "a route handler threw: POST /api/tiny/export: Cannot read properties of undefined (reading 'length')",
        ),
        ("fail", "uncaught: TypeError: Cannot read properties of undefined (reading 'slice')"),
        ("warn", 'conversation.input.dock/tiny: a click on the button "Board" has no effect'),
        ("warn", "the client requests POST /api/tiny/synchronize, which no route serves"),
    ]
    crash = result["ui/controls"].findings[1]
    assert [line for line in crash.action.splitlines() if "click" in line] == [
        "- click: {role: button, name: More}",
        "- click: {role: button, name: Details}",
        "- {click: {role: button, name: Delete all}, answers: [sample], approve: true}",
    ]
    assert crash.location.startswith("client.js:")
    assert result["ui/readability"].message.startswith(
        'in the dark theme, the text "Three cards are overdue" is #111111'
    )
    assert result["ui/layout"].message == "at 400 px, the host's composer has 0 by 0 px on the screen"
    assert "tool.call.toolview/tiny crashed" in result["ui/situations"].message
    assert "it reads the prop `session`" in result["ui/shown"].message
    for case_id in CASE_IDS:
        screenshot, trace = (tmp_path / "out" / artifact.path for artifact in result[case_id].findings[0].artifacts)
        assert screenshot.read_bytes().startswith(b"\x89PNG")
        with zipfile.ZipFile(trace) as archive:
            text = b"".join(map(archive.read, archive.namelist()))
        assert text.count(b"token=") == text.count(b"token=[redacted]") > 0


def test_healthy_forms_dialogs_and_fallbacks_get_no_warning(gate, tmp_path):
    case_ids = (*CASE_IDS, "ui/saving", "ui/shown", "ui/slots", "ui/network", "ui/internals")
    result = gate(write_form_client(tmp_path / "plugin", HEALTHY_BODY), *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "pass")
    assert set(result["ui/saving"].message.split(", ")) == {"Greeting", "Retries", "Sound", "Tone"}
    # Only the surface for an older host never runs.
    assert result.run.coverage.client.covered == result.run.coverage.client.functions - 1
    assert {artifact.label for artifact in result.run.artifacts} == {
        *("settings.section/tiny", "conversation.input.left/tiny", "conversation.approval.detail/tiny")
    }


@pytest.mark.exhaustive
def test_each_situation_is_produced(gate, tmp_path):
    slots = ("tool.call.toolview", "tool.call.images", "conversation.chat.commandview", "conversation.chat.user.images")
    body = "\n".join(f"fill('{slot}', () => h('p', null, 'Shown'), {{ priority: -1 }})" for slot in slots)
    result = gate(
        write_form_client(tmp_path / "plugin", body, build_store_source(statements=TOOL_STATEMENTS)),
        "ui/situations",
        "ui/shown",
    )
    assert result.outcomes == {"ui/situations": "pass", "ui/shown": "pass"}
    assert len(result["ui/situations"].message.split(", ")) == len(slots)


@pytest.mark.exhaustive
def test_an_overlay_that_outlives_its_dialog_fails_and_what_is_excluded_is_not_used(gate, tmp_path):
    body = """
        fill('conversation.input.dock', () => {
          const [state, setState] = useState('closed')
          const overlay = h('div', { className: 'backdrop', style: { position: 'fixed', inset: 0, zIndex: 9999 } },
            state === 'open' && button('Close', () => setState('hidden')))
          return h('div', null, button('Open', () => setState('open')), button('Deploy', () => undefined.deploy()),
            button('Export', () => post('export', {})),
            state !== 'closed' && require('react-dom').createPortal(overlay, document.body))
        })
    """
    contract = "explore: {exclude: {controls: [Deploy], routes: [/api/tiny/export]}}"
    result = gate(write_form_client(tmp_path / "plugin", body, contract=contract), "ui/controls", "ui/layout")
    assert result.outcomes == {"ui/controls": "pass", "ui/layout": "fail"}
    assert result["ui/layout"].message == "at 1280 px, the host's conversation is covered by <div.backdrop>"
    assert result["ui/layout"].findings[0].action.splitlines()[-2] == "- click: {role: button, name: Close}"


@pytest.mark.exhaustive
def test_a_click_that_freezes_the_page_fails(gate, tmp_path):
    body = "fill('conversation.input.dock', () => button('Count', () => { for (;;); }))"
    result = gate(write_form_client(tmp_path / "plugin", body), "ui/controls")
    assert result.outcomes == {"ui/controls": "fail"}
    assert result["ui/controls"].message.startswith("the page did not respond")
    assert result["ui/controls"].findings[0].artifacts[0].label == "screenshot"


@pytest.mark.exhaustive
def test_the_demo_step_shows_every_conversation_and_a_missing_element_lists_the_nearest_names(gate, tmp_path):
    titles = [conversation.title for conversation in read_built_in_demo().conversations]
    steps = ["demo", {"expect": "page", "contains": titles}, {"click": "Expnad"}]
    client = build_client_source("fill('conversation.input.dock', () => h('button', null, 'Expand'))")
    contract = json.dumps({"scenarios": {"typo": steps}})
    result = gate(write_client(tmp_path / "plugin", client, contract=contract), "scenario")
    assert result.outcomes == {"scenario/typo": "fail"}
    assert 'matches "Expnad". The nearest names are Expand, ' in result["scenario/typo"].message
    assert [artifact.path[-3:] for artifact in result["scenario/typo"].findings[0].artifacts] == ["png", "zip"]


@pytest.mark.exhaustive
def test_a_web_manifest_and_a_service_of_an_older_host_are_no_warnings(gate, tmp_path):
    source = """
        export const inject = ['webServer']
        export const apply = (ctx) => void ctx.effect(() => ctx.webServer.register({ kind: 'exact',
          path: '/tiny/manifest.json', handler: (_, response) => response.end('{"start_url": "/"}') }))
    """
    body = "for (const name of ['settingsScope', 'configForms']) ctx.inject([name], () => {})"
    result = gate(write_form_client(tmp_path / "plugin", body, source), "ui/inject", "lifecycle/routes")
    assert result.outcomes == {"lifecycle/routes": "pass", "ui/inject": "pass"}
