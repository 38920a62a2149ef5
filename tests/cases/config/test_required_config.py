"""Required config fields get generated values."""

import re

import pytest

pytestmark = pytest.mark.host


def build_source(fields, body=""):
    return f"""
        import z from '@deepseek-ai/schemastery'
        export const Config = z.object({{ {fields} }})
        export function apply(ctx, config) {{
          {body}
        }}
    """


@pytest.mark.parametrize("host", ["0.2.1-rc.2", "0.1.5-rc.1", "0.1.2-rc.1"])
@pytest.mark.exhaustive(but=["0.2.1-rc.2"])
def test_required_fields_are_generated_for_every_home(gate, plugin, host):
    fields = """
        apiKey: z.string().required(), region: z.union(['eu', 'us']).required(), fromEnv: z.string().required(),
        retries: z.natural().min(5).max(9).required(), id: z.string().pattern(/^id-[0-9]{4}$/).required(),
        server: z.object({ baseUrl: z.string().required(), user: z.string().required() }),
        accounts: z.array(z.object({ name: z.string(), token: z.string().required() }))
    """
    body = "new URL(config.server.baseUrl); if (config.server.user !== 'ada' || !config.accounts[0].name) null.x"
    patch = """
        - insert:
            - {id: tiny, name: tiny, config: {fromEnv: !!js process.env.ABSENT, accounts: [{name: work}]}}
            - {id: second, name: tiny/second.js}
    """
    files = {"cordis.patch.yml": patch, "second.js": build_source("level: z.number().required()")}
    directory = plugin(build_source(fields, body), files=files, contract="config: {server: {user: ada}}")
    cases = ["tarball/mount", "lifecycle/unload"]
    result = gate(directory, *cases, host=host)
    assert result.outcomes == dict.fromkeys(cases, "pass")
    main_note, second_note = (note for note in result.run.notes if "generated" in note)
    assert re.findall(r"([\w.]+): [\"\d]", main_note) == [
        *("apiKey", "region", "fromEnv", "retries", "id", "server.baseUrl", "accounts.0.token")
    ]
    assert second_note == 'Row "second" ran with generated values for required config: level: 1.'


KEY = "auth: z.object({ key: z.string().required() })"
VARIANTS = {
    "rejected": (KEY, "throw new Error('Schlüssel falsch')", "error"),
    "parsed": (KEY, "config.auth.key.split(':')[1].trim()", "error"),
    "no value fits": ("auth: z.object({ key: z.string().pattern(/^!{3}$/).required() })", "", "error"),
    "bad default": (f"{KEY}, name: z.string().min(3).default('a')", "", "fail"),
    "unrelated crash": (KEY, "ctx.logger.absent()", "fail"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.exhaustive(but=["rejected"])
def test_only_a_defect_fails_with_generated_values(gate, plugin, variant):
    fields, body, outcome = VARIANTS[variant]
    case_result = gate(plugin(build_source(fields, body)), "tarball/mount")["tarball/mount"]
    assert case_result.outcome == outcome
    assert ("config:\n  auth:\n    key: VALUE" in case_result.message) == (outcome == "error")


@pytest.mark.exhaustive
@pytest.mark.parametrize("variant", ["rejected", "bad default", "unrelated crash"])
def test_a_host_that_exits_gives_the_same_outcome(gate, plugin, variant):
    fields, body, outcome = VARIANTS[variant]
    result = gate(plugin(build_source(fields, body)), "tarball/mount", host="0.1.5-rc.1")
    assert result["tarball/mount"].outcome == outcome
