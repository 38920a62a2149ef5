"""Healthy clients pass, risks only warn, and every list slot but one can be reached."""

import socket

import pytest

from dsh_conformance.cases.registry import list_group_cases
from support.clients import (
    DOCK_ENTRY,
    INSPECTION_CASE_IDS,
    PASSIVE_CASE_IDS,
    SNAPSHOT_CASE_IDS,
    build_client_source,
    write_client,
)
from support.gate import read_report, run_cli

pytestmark = pytest.mark.host


@pytest.mark.exhaustive
def test_every_list_slot_is_reached_or_reported(gate, tmp_path):
    body = """
        const lists = (nodes) => nodes.flatMap((n) => [...(n.kind === 'list' ? [n.name] : []), ...lists(n.children)])
        const filled = new Set()
        const fillAll = () => lists(ctx.slots.snapshot()).filter((name) => !filled.has(name)).forEach((name) => {
          filled.add(name)
          fill(name, () => h('span', null, 'P'), { label: () => 'Probe' })
        })
        ctx.on('slots/changed', () => queueMicrotask(fillAll))
        fillAll()
    """
    result = gate(write_client(tmp_path / "plugin", build_client_source(body), contract=None), "ui/render", "ui/shown")
    assert result.outcomes == {"ui/render": "pass", "ui/shown": "warn"}
    assert result.run.not_exercised == ["conversation.plan-review.actions/tiny: registered, not shown"]
    assert len(result["ui/render"].message.split(", ")) == len(result.run.discovered["surfaces"]) - 1 == 36


def test_a_client_that_cleans_up_unusual_effects_passes(gate, tmp_path):
    body = """
        ctx.effect(() => {
          const pet = Object.assign(document.createElement('p'), { textContent: 'Pet',
            style: 'position: fixed; top: 0' })
          const style = Object.assign(document.createElement('style'), { textContent: '.tiny {}' })
          const timer = setInterval(() => {}, 50), stop = new AbortController(), onKey = () => {}
          document.body.append(pet), document.head.appendChild(style)
          window.addEventListener('keydown', onKey), document.addEventListener('click', onKey, { signal: stop.signal })
          return () => (pet.remove(), style.remove(), clearInterval(timer),
            stop.abort(), removeEventListener('keydown', onKey))
        })
        ctx.effect(() => {
          let timer
          const poll = () => fetch('favicon.svg').then(() => { if (timer !== null) timer = setTimeout(poll, 400) })
          poll()
          return () => (clearTimeout(timer), timer = null)
        })
        fill('shell.overlay', () => null)
        fill('conversation.input.left', () => 'plain text')
        fill('conversation.input.dock', ({ renderSlot }) => h('div', { style: { overflowX: 'auto' }, tabIndex: 0 },
          h('p', { style: { width: 3000 } }, 'Wide, but it scrolls'), renderSlot('tiny.extra', {})),
          { children: { 'tiny.extra': { kind: 'list', scope: 'session' } } })
        fill('tiny.extra', () => require('react-dom').createPortal(
          h('p', { style: { position: 'fixed', top: 40 } }, 'Far'), document.body))
        for (const until = Date.now() + 20; Date.now() < until; );
    """
    result = gate(write_client(tmp_path / "plugin", build_client_source(body)), *PASSIVE_CASE_IDS)
    assert result.outcomes == dict.fromkeys(INSPECTION_CASE_IDS, "pass") | dict.fromkeys(SNAPSHOT_CASE_IDS, "skip")
    assert set(result["ui/render"].message.split(", ")) == {
        *("body", "conversation.input.left/tiny", "conversation.input.dock/tiny", "tiny.extra/tiny")
    }
    assert result["ui/shown"].message == "mounted, but empty: shell.overlay/tiny"


def test_risks_warn_and_no_request_reaches_another_server(gate, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        body = f"""
            ctx.inject(['anotherPluginsService'], () => {{}})
            fill('another.plugin.toolbar', () => 'Hi')
            fill('conversation.plan-review.actions', () => 'Hi')
            fill('conversation.input.dock', () => h('div', null, h('button'),
              h('p', {{ style: {{ width: 80, whiteSpace: 'nowrap' }} }}, 'Far too long to fit in here')))
            setInterval(() => document.querySelector('.Qg_5Eq_exits'), 5000)
            fetch('http://{address}/track?who=me')
            new WebSocket('ws://{address}/live')
            navigator.sendBeacon('http://{address}/beacon')
            new Worker(URL.createObjectURL(new Blob([`new WebSocket('ws://{address}/worker')`])))
        """
        result = gate(write_client(tmp_path / "plugin", build_client_source(body)), *PASSIVE_CASE_IDS)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    other_outcomes = {"ui/load": "pass", "ui/render": "pass"} | dict.fromkeys(SNAPSHOT_CASE_IDS, "skip")
    assert result.outcomes == dict.fromkeys(INSPECTION_CASE_IDS, "warn") | other_outcomes
    requested = {finding.message.split()[3] for finding in result["ui/network"].findings}
    assert requested >= {f"http://{address}/track", f"ws://{address}/live", f"http://{address}/beacon"}
    assert "button-name" in result["ui/accessibility"].message
    assert result["ui/unload"].message == "a timer that fires every 5000 ms stays active"


def test_no_browser_is_needed_without_a_client(gate, plugin, monkeypatch):
    monkeypatch.setenv("DSH_CONFORMANCE_BROWSER", "no-such-browser")
    result = gate(plugin(), "ui")
    assert result.outcomes == dict.fromkeys((case.id for case in list_group_cases("ui")), "skip")


def test_a_missing_browser_is_never_a_pass(tmp_path):
    directory = write_client(tmp_path / "plugin", build_client_source(DOCK_ENTRY))
    process = run_cli(
        "check", directory, "--only", "ui", cwd=tmp_path, env={"DSH_CONFORMANCE_BROWSER": "no-such-browser"}
    )
    assert process.returncode == 3
    assert "DSH_CONFORMANCE_BROWSER names no-such-browser" in read_report(tmp_path)["runs"][0]["results"][0]["message"]
