"""Each kind of fault that remains after the plugin was used."""

import socket

import pytest

from support.usage_plugins import CONVERSATION_CASE_IDS, SIDE_EFFECT_CASE_IDS, build_source

pytestmark = pytest.mark.host

FILES = {"more.js": "export function apply() {}"}
FAULTS = {
    "a damaged profile": (
        "command(() => (fs.appendFileSync(ctx.get('profileContext').patchPath, '\\n- id: ['), ok))",
        "lifecycle/restart",
    ),
    "a row written into the user's files": (
        "command(() => (fs.writeFileSync(ctx.get('profileContext').patchPath,"
        " '- insert: [{id: more, name: tiny/more.js}]'), ok))",
        "lifecycle/uninstall",
    ),
    "a child that outlives a crash": (
        "ctx.effect(() => { const child = spawn('node', ['-e', 'setInterval(() => {}, 999)'],"
        " {stdio: 'ignore', detached: true}); return () => child.kill() })",
        "lifecycle/orphans",
    ),
    "a fixed ~/.dsh": (
        "fs.mkdirSync(os.homedir() + '/.dsh', {recursive: true}); fs.writeFileSync(os.homedir() + '/.dsh/a', '')",
        "lifecycle/writes",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_case(fault, plugin, gate):
    body, case_id = FAULTS[fault]
    assert gate(plugin(build_source(body), files=FILES), case_id).outcomes == {case_id: "fail"}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.exhaustive
def test_a_fault_fails_no_other_case(fault, plugin, gate):
    body, case_id = FAULTS[fault]
    result = gate(plugin(build_source(body), files=FILES), *CONVERSATION_CASE_IDS, *SIDE_EFFECT_CASE_IDS)
    assert result.findings == {case_id: "fail"}


@pytest.mark.exhaustive
def test_a_connection_warns(plugin, gate):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        result = gate(plugin(build_source(f"fetch('http://{address}').catch(() => {{}})")), "lifecycle/connections")
    assert result.outcomes == {"lifecycle/connections": "warn"}
    assert address in result["lifecycle/connections"].message


@pytest.mark.exhaustive
def test_a_failed_case_does_not_hide_a_damaged_profile(plugin, gate):
    body = "command(() => { fs.appendFileSync(ctx.get('profileContext').patchPath, '\\n- id: ['); null.x })"
    expected = {"turns/commands": "fail", "lifecycle/restart": "fail"}
    assert gate(plugin(build_source(body)), *expected).outcomes == expected
