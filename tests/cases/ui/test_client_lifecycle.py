"""Late registration, required config, the second load, the clipboard, and errors from blocked requests."""

import socket

import pytest

from support.clients import (
    BODY_LINE,
    DOCK_ENTRY,
    REQUIRED_CONFIG_CLIENT,
    REQUIRED_CONFIG_SOURCE,
    SMALL_DEMO,
    build_client_source,
    write_client,
)
from support.plugins import write_files

pytestmark = pytest.mark.host

SLOW_ROUTE = """
    export const inject = ['connection']
    export function apply(ctx) {
      ctx.connection.fetch.register({ path: '/api/tiny/data', methods: ['GET'], requestBody: 'buffered',
        fetch: () => new Promise((resolve) => setTimeout(() => resolve(Response.json({})), 1500)) })
    }
"""
THROWING_ROUTE = """
    export const inject = ['connection']
    export function apply(ctx) {
      ctx.connection.fetch.register({ path: '/api/tiny/data', methods: ['GET'], requestBody: 'buffered',
        fetch: async (request) => Response.json(request.session.id) })
    }
"""


@pytest.mark.exhaustive
def test_late_surfaces_are_inspected_and_restored(gate, tmp_path):
    body = """
        const add = (id) => fill('conversation.input.dock', () => h('p', null, id), { id })
        const tick = (count) => count ? setTimeout(tick, 250, count - 1) : add('chain')
        tick(6)
        setTimeout(add, 6000, 'timeout')
        let tickCount = 0
        const interval = setInterval(() => ++tickCount === 4 && (clearInterval(interval), add('interval')), 700)
        setTimeout(() => fetch('/api/tiny/data').then(() => add('fetch')), 1200)
    """
    result = gate(
        write_client(tmp_path / "plugin", build_client_source(body), source=SLOW_ROUTE), "ui/render", "ui/unload"
    )
    assert result.outcomes == {"ui/render": "pass", "ui/unload": "pass"}
    expected = {f"conversation.input.dock/{name}" for name in ("chain", "timeout", "interval", "fetch")}
    assert set(result["ui/render"].message.split(", ")) == expected


@pytest.mark.exhaustive
def test_a_surface_that_registers_only_once_fails_at_the_timeout(gate, tmp_path):
    body = f"if (!window.hasLoaded) setTimeout(() => {DOCK_ENTRY}, 1500)\nwindow.hasLoaded = true"
    result = gate(write_client(tmp_path / "plugin", build_client_source(body)), "ui/unload")
    assert result.outcomes == {"ui/unload": "fail"}
    assert result["ui/unload"].message == "conversation.input.dock/tiny is not registered again"


def test_the_cause_of_a_failed_second_load_is_the_only_finding(gate, tmp_path):
    body = """
        ctx.inject(['locale'], (scope) => {
          scope.locale.register('tiny', { en: { title: 'Tiny' } })
          for (const id of ['a', 'b']) fill('conversation.input.dock', () => h('p', null, id), { id })
        })
    """
    result = gate(write_client(tmp_path / "plugin", build_client_source(body)), "ui/unload")
    assert result.outcomes == {"ui/unload": "fail"}
    (finding,) = result["ui/unload"].findings
    cause, symptom = finding.message.splitlines()
    assert cause.startswith("the second load fails: Error: ")
    assert finding.location == f"client.js:{BODY_LINE + 1}"
    assert symptom == (
        "As a result, 2 surfaces are not registered again: conversation.input.dock/a, conversation.input.dock/b"
    )


@pytest.mark.exhaustive
def test_the_web_ui_gets_generated_config(gate, tmp_path):
    directory = write_client(tmp_path / "plugin", REQUIRED_CONFIG_CLIENT, source=REQUIRED_CONFIG_SOURCE)
    result = gate(directory, "ui/render")
    assert result.outcomes == {"ui/render": "pass"}
    assert result["ui/render"].message == "conversation.input.dock/configured"


@pytest.mark.exhaustive
def test_a_row_that_only_the_web_profile_enables_gets_generated_config(gate, tmp_path):
    directory = write_client(tmp_path / "plugin", REQUIRED_CONFIG_CLIENT)
    patch = """
- insert:
    - {id: tiny, name: tiny}
    - {id: second, name: ./second/index.js, disabled: !!js "!process.argv.includes('web')"}
"""
    write_files(directory, {"cordis.patch.yml": patch})
    manifest = {"name": "second", "type": "module"}
    write_files(directory / "second", {"index.js": REQUIRED_CONFIG_SOURCE, "package.json": manifest})
    result = gate(directory, "ui/render")
    assert (result.outcomes, result.run.profile) == ({"ui/render": "pass"}, "base")
    assert result["ui/render"].message == "conversation.input.dock/configured"


@pytest.mark.exhaustive
def test_the_page_can_write_and_read_the_clipboard(gate, tmp_path):
    body = """
        fill('conversation.input.dock', () => {
          const [text, setText] = React.useState('')
          const copy = () => navigator.clipboard.writeText('sample').then(() => navigator.clipboard.readText())
          return h('button', { onClick: () => copy().then(setText) }, text ? `Pasted ${text}` : 'Copy it')
        })
    """
    steps = "[{open: conversation.input.dock}, {click: Copy it}, {expect: page, contains: Pasted sample}]"
    contract = f"{SMALL_DEMO}scenarios:\n  copy: {steps}\n"
    result = gate(write_client(tmp_path / "plugin", build_client_source(body), contract=contract), "scenario/copy")
    assert result.outcomes == {"scenario/copy": "pass"}


@pytest.mark.exhaustive
def test_only_errors_that_result_from_a_blocked_request_are_warnings(gate, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"""
            const url = 'http://127.0.0.1:{server.getsockname()[1]}/data'
            Promise.reject(new Error('could not fetch the settings'))
            fetch(url).catch(() => null).then((response) => response.status)
            fetch(url)
            fetch(url).catch(() => {{ throw new Error('offline') }})
            fetch(url).catch((cause) => setTimeout(() => {{ throw new Error('later', {{ cause }}) }}, 100))
            new Promise((_, reject) => {{ const request = new XMLHttpRequest(); request.open('GET', url); \
              request.onerror = () => reject(new Error('no answer')); request.send() }})
            fetch(url).catch(() => console.error('unavailable'))
        """
        result = gate(write_client(tmp_path / "plugin", build_client_source(body)), "ui/errors")
    assert result.outcomes == {"ui/errors": "fail"}
    levels = {finding.location: finding.level for finding in result["ui/errors"].findings}
    expected_levels = ["fail", "fail", "warn", "warn", "warn", "warn"]
    assert levels == {f"client.js:{line}": level for line, level in enumerate(expected_levels, BODY_LINE + 1)}


@pytest.mark.exhaustive
def test_a_route_handler_that_throws_for_the_client_fails(gate, tmp_path):
    client = build_client_source(f"fetch('/api/tiny/data')\n{DOCK_ENTRY}")
    result = gate(write_client(tmp_path / "plugin", client, source=THROWING_ROUTE), "ui/errors")
    assert result.outcomes == {"ui/errors": "fail"}
    assert {finding.location for finding in result["ui/errors"].findings} == {"index.js:4"}
