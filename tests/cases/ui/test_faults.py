"""One broken client for each fault, in the real web UI. Each gives exactly its finding."""

import socket

import pytest

from dsh_conformance.cases.ui import quality
from support.clients import BODY_LINE, DOCK_ENTRY, PASSIVE_CASE_IDS, build_client_source, write_client
from support.gate import read_report, run_cli

pytestmark = pytest.mark.host

BODY_LOCATION = f"client.js:{BODY_LINE}"

FAULTS = {
    "syntax error": (build_client_source("const = 1"), "ui/load", "SyntaxError", BODY_LOCATION),
    "ES module": ("export function apply() {}", "ui/load", "Unexpected token 'export'", "client.js:1"),
    "unknown require": (
        build_client_source(prelude="require('left-pad')"),
        "ui/load",
        'require("left-pad")',
        "client.js:2",
    ),
    "wrong bundle id": (build_client_source(id="old-name"), "ui/load", 'without registering "tiny"', ""),
    "apply throws": (build_client_source("throw new Error('no luck')"), "ui/load", "no luck", BODY_LOCATION),
    "missing service": (build_client_source(inject=["slots", "weather"]), "ui/load", "injects weather", ""),
    "label throws": (
        build_client_source("fill('sidebar.panellist', () => null, { label: () => ctx.words.title })"),
        "ui/load",
        "words",
        BODY_LOCATION,
    ),
    "component throws": (
        build_client_source("fill('settings.section', (props) => props.settings.theme, { label: 'Tiny' })"),
        "ui/render",
        "settings.section/tiny crashes: TypeError",
        BODY_LOCATION,
    ),
    "removed icon": (
        build_client_source("fill('conversation.input.dock', () => h(React.IconGone))"),
        "ui/render",
        "a component is undefined",
        "",
    ),
    "popup fails": (
        build_client_source(
            "ctx.commandUi.register({ name: 'pick', available: () => true, "
            "ui: { kind: 'popupSelect', options: async () => ctx.slots.modes.all, onSelect() {} } })",
            inject=["slots", "commandUi"],
        ),
        "ui/render",
        "command/pick crashes",
        BODY_LOCATION,
    ),
    "rejection in an effect": (
        build_client_source(
            "fill('main', () => (React.useEffect(() => { (async () => { throw new Error('late') })() }, []), 'Hi'))"
        ),
        "ui/errors",
        "uncaught Error: late",
        BODY_LOCATION,
    ),
    "nested inject waits": (
        build_client_source(f"ctx.inject(['comandUi'], () => {{}})\n{DOCK_ENTRY}"),
        "ui/inject",
        'Did you mean "commandUi"?',
        BODY_LOCATION,
    ),
    "nested inject throws": (
        build_client_source(f"ctx.inject(['layout'], () => {{ throw new Error('quietly') }})\n{DOCK_ENTRY}"),
        "ui/inject",
        "quietly",
        BODY_LOCATION,
    ),
    "misspelt slot": (
        build_client_source("fill('conversation.input.dok', () => 'Hi')"),
        "ui/slots",
        'Did you mean "conversation.input.dock"?',
        BODY_LOCATION,
    ),
    "element outlives the plugin": (
        build_client_source("document.body.append(Object.assign(document.createElement('p'), { textContent: 'Pet' }))"),
        "ui/unload",
        '<p> "Pet" stays on the page',
        BODY_LOCATION,
    ),
    "cannot load twice": (
        build_client_source(f"customElements.define('tiny-pet', class extends HTMLElement {{}})\n{DOCK_ENTRY}"),
        "ui/unload",
        "does not load again",
        BODY_LOCATION,
    ),
}


@pytest.mark.parametrize(("client", "case_id", "message", "location"), FAULTS.values(), ids=FAULTS)
@pytest.mark.exhaustive(but=["syntax error"])
def test_a_fault_gives_exactly_its_finding(gate, tmp_path, client, case_id, message, location):
    result = gate(write_client(tmp_path / "plugin", client), *PASSIVE_CASE_IDS)
    assert result.findings == {case_id: "fail"}
    (finding,) = result[case_id].findings
    assert message in finding.message
    assert finding.location == location
    assert "token=" not in repr(result.run)


def test_independent_faults_fail_their_own_cases(gate, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setattr(quality, "_DEFAULT_ADDRESSES", (address,))
        body = f"""
            ctx.inject(['layout'], () => {{ throw new Error('quietly') }})
            fill('conversation.input.dok', () => 'Hi')
            fill('settings.section', (props) => props.settings.theme, {{ label: 'Tiny' }})
            Promise.reject(new Error('late'))
            fetch('http://{address}/api').catch(() => {{}})
        """
        result = gate(write_client(tmp_path / "plugin", build_client_source(body)), *PASSIVE_CASE_IDS)
    case_ids = ["ui/inject", "ui/slots", "ui/render", "ui/errors"]
    assert result.outcomes == {
        **dict.fromkeys([*case_ids, "ui/network"], "fail"),
        **dict.fromkeys(["ui/load", "ui/unload", "ui/shown", "ui/internals"], "pass"),
        **dict.fromkeys(["ui/accessibility", "ui/overflow", "ui/model-snapshot"], "skip"),
        **dict.fromkeys(["ui/aria-snapshot", "ui/pixel-snapshot"], "blocked"),
    }
    for line, case_id in enumerate(case_ids, BODY_LINE):
        assert [finding.location for finding in result[case_id].findings] == [f"client.js:{line}"]
    assert (
        result["ui/network"].message == f"the page requests http://{address}/api, but the host listens on another port"
    )


@pytest.mark.exhaustive
def test_a_client_file_left_out_of_the_tarball_is_one_failure(gate, tmp_path):
    directory = write_client(tmp_path / "plugin", build_client_source(), packed=["index.js", "cordis.patch.yml"])
    result = gate(directory, "ui")
    assert result.findings == {"tarball/files": "fail"}
    assert result["ui/load"].outcome == "blocked"


@pytest.mark.exhaustive
def test_a_crash_beside_one_kind_of_conversation(gate, tmp_path):
    body = """
        fill('conversation.input.dock', ({ sessionId, useSessions }) => {
          const parent = useSessions((state) => state.byId[sessionId]?.parentId)
          return parent ? parent.title.trim() : 'Not a fork'
        })
    """
    result = gate(write_client(tmp_path / "plugin", build_client_source(body), contract=None), *PASSIVE_CASE_IDS)
    assert result.findings == {"ui/render": "fail"}
    assert result["ui/render"].findings[0].action == 'open the conversation "Export invoices in batches"'


@pytest.mark.exhaustive
def test_a_rejection_with_no_stack_is_confirmed_against_the_plugin_free_page(gate, tmp_path):
    result = gate(write_client(tmp_path / "plugin", build_client_source(f"Promise.reject('nope')\n{DOCK_ENTRY}")), "ui")
    assert result.findings == {"ui/errors": "fail"}
    assert result["ui/errors"].message == "uncaught nope"


@pytest.mark.exhaustive
def test_a_frozen_page_fails_at_the_timeout(tmp_path):
    directory = write_client(tmp_path / "plugin", build_client_source("fill('main', () => { for (;;); })"))
    process = run_cli("check", directory, "--only", "ui", cwd=tmp_path, env={"DSH_CONFORMANCE_TIMEOUT": "20"})
    assert process.returncode == 1
    (failed,) = [result for result in read_report(tmp_path)["runs"][0]["results"] if result["outcome"] == "fail"]
    assert (failed["case"], failed["message"]) == ("ui/render", "the page did not respond for 20 s")
    assert failed["findings"][0]["did"] == "open main/tiny"
