import pytest

from dsh_conformance.packages.target import parse_target
from support.clients import build_client_source, write_client
from support.plugins import write_plugin

pytestmark = pytest.mark.host

COMMAND = "ctx.commands.register({ name: '%s', description: NAME, handler: () => ({ kind: 'success', text: %s }) })"
TOOL = """ctx.tools.register({
  name: '%s', description: NAME, parameters: { type: 'object', properties: {} }, execute: async () => NAME,
  output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
})"""
ROUTE = "ctx.inject(['webServer'], (web) => void web.webServer.register({ kind: 'exact', path: '%s', handler() {} }))"


@pytest.fixture
def coinstall(gate, tmp_path):
    """Run the gate on "apple" with "pear". In `body`, NAME is the plugin's name, and so is {name} in `patch`."""

    def run_gate(body, *case_ids, patch="- insert: [{id: {name}, name: {name}}]"):
        apple, pear = (
            write_plugin(
                tmp_path / name,
                f"export const inject = ['commands', 'tools'], NAME = '{name}'\n"
                f"export function apply(ctx) {{\n{body.replace('{name}', name)}\n}}",
                name=name,
                files={"cordis.patch.yml": patch.replace("{name}", name)},
            )
            for name in ("apple", "pear")
        )
        return gate(apple, *(case_ids or ["coinstall/mount"]), others=(parse_target(str(pear)),))

    return run_gate


@pytest.mark.exhaustive
def test_plugins_with_unique_names_pass(coinstall):
    result = coinstall(f"{COMMAND % ('{name}', 'NAME')}\n{TOOL % '{name}'}", "coinstall")
    assert result.outcomes == {"coinstall/mount": "pass", "coinstall/use": "pass", "coinstall/slots": "skip"}


@pytest.mark.parametrize(
    ("body", "shared"),
    [
        (COMMAND % ("fruit", "NAME"), "the command /fruit"),
        (f"try {{ {TOOL % 'peel'} }} catch {{}}", "the tool peel"),
        (ROUTE % "/fruit", "the route /fruit"),
    ],
    ids=["command", "tool", "route"],
)
@pytest.mark.exhaustive(but=["tool"])
def test_a_conflict_names_both_plugins_and_what_they_share(coinstall, body, shared):
    result = coinstall(body)
    assert result.outcomes == {"coinstall/mount": "fail"}
    assert result["coinstall/mount"].message.startswith(f"apple and pear both have {shared}: ")


@pytest.mark.exhaustive
def test_a_shared_row_id_loses_a_different_plugin_in_each_order(coinstall):
    result = coinstall("", patch="- insert: [{id: fruit, name: {name}}]")
    assert result.outcomes == {"coinstall/mount": "fail"}
    assert [
        (finding.action.split(", start")[0], finding.message) for finding in result["coinstall/mount"].findings
    ] == [
        (
            f"install {first}, then {second}",
            f'apple and pear both have the row "fruit": {first} is not loaded: row "fruit" is {second}',
        )
        for first, second in (("apple", "pear"), ("pear", "apple"))
    ]


@pytest.mark.exhaustive
def test_two_patches_for_one_host_row_overwrite_each_other(coinstall):
    patch = "- insert: [{id: {name}, name: {name}}]\n- {id: system-prompt, config: {personaPrefix: {name}}}"
    result = coinstall("", patch=patch)
    assert result.outcomes == {"coinstall/mount": "fail"}
    assert 'both patch the row "system-prompt", and apple loses its personaPrefix' in result["coinstall/mount"].message


def test_a_command_that_the_other_plugin_breaks_fails(coinstall):
    body = "globalThis.state = { [NAME]: 'ripe' }\n" + COMMAND % ("{name}", "state[NAME].trim()")
    result = coinstall(body, "coinstall/use")
    assert result.outcomes == {"coinstall/use": "fail"}
    assert result["coinstall/use"].message.startswith("apple and pear conflict: Cannot read properties of undefined")


@pytest.mark.exhaustive
def test_another_plugin_that_fails_alone_is_an_error(gate, plugin, tmp_path):
    other = write_plugin(tmp_path / "other", "throw new Error('rotten')", name="pear")
    result = gate(plugin(), "coinstall/mount", others=(parse_target(str(other)),))
    assert result.outcomes == {"coinstall/mount": "error"}
    assert "even alone" in result["coinstall/mount"].message


@pytest.mark.exhaustive
def test_config_generated_for_a_secondary_row_applies_in_both_orders(gate, plugin, tmp_path):
    files = {
        "cordis.patch.yml": "- insert: [{id: pear, name: pear}, {id: pear-store, name: pear/store.js}]",
        "store.js": """
            import z from '@deepseek-ai/schemastery'
            export const Config = z.object({ label: z.string().required() })
            export function apply() {}
        """,
    }
    other = write_plugin(tmp_path / "pear", name="pear", files=files)
    result = gate(plugin(), "coinstall/mount", others=(parse_target(str(other)),))
    assert result.outcomes == {"coinstall/mount": "pass"}


@pytest.mark.parametrize(("entry_id", "expected"), [("{name}", "pass"), ("fruit", "fail")])
def test_two_entries_in_a_slot_need_unique_ids(gate, tmp_path, entry_id, expected):
    body = "fill('conversation.input.dock', () => h('p', null, 'Ripe'), { id: '%s' })"
    apple, pear = (
        write_client(tmp_path / name, build_client_source(body % entry_id.format(name=name), id=name), name=name)
        for name in ("apple", "pear")
    )
    result = gate(apple, "coinstall", others=(parse_target(str(pear)),))
    assert result.outcomes == {"coinstall/mount": "pass", "coinstall/use": "pass", "coinstall/slots": expected}
    prefix = "apple and pear both have the slot entry conversation.input.dock/fruit: "
    assert result["coinstall/slots"].message.startswith(prefix) == (expected == "fail")
