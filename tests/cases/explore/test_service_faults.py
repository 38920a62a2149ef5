import textwrap

import pytest

from support.plugins import write_plugin

pytestmark = pytest.mark.host

CASE = "explore/services"
PRELUDE = """\
import z from '@deepseek-ai/schemastery'
import { text } from 'node:stream/consumers'
export const inject = ['tools', 'commands']
const addTool = (ctx, name, execute) => ctx.tools.register({ name, description: name, execute,
  parameters: { type: 'object', properties: {} },
  output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] } })
const addCommand = (ctx, name, run) => ctx.commands.register({ name, description: name,
  handler: async () => ({ kind: 'success', text: String(await run()) }) })
"""
HEALTHY = """
    export const Config = z.object({ apiKey: z.string().role('secret'), memoryUrl: z.string().default('') })
    export function apply(ctx, config) {
      addTool(ctx, 'rate', async (_, { signal }) => {
        if (!config.apiKey) throw new Error('Set apiKey')
        const response = await fetch('https://rates.example.test/v1', { signal })
        if (!response.ok) throw new Error(`status ${response.status}`)
        return String((await response.json()).rates.EUR)
      })
      addCommand(ctx, 'ping', async () => {
        if (!(await ctx.get('credentials').resolve('PING_TOKEN'))) return 'No token'
        fetch('http://ping.example.test:8080').catch(() => {})
      })
      ctx.on('agent/pre-step', async ({ signal }, next) => {
        if (!config.memoryUrl) return next()
        const memories = await fetch(config.memoryUrl, { signal }).then((response) => response.json()).catch(() => [])
        memories.forEach(() => {})
        return next()
      })
    }
"""
UNCHECKED_REPLIES = """
    export function apply(ctx) {
      addTool(ctx, 'rate', async (_, { signal }) => {
        const response = await fetch('https://rates.example.test/v1', { signal })
        return String((await response.json()).rates.EUR)
      })
      addTool(ctx, 'stuck', async () => (await fetch('https://stuck.example.test')).text())
    }
"""
UNHANDLED_REFUSAL = """
    import https from 'node:https'
    export function apply(ctx) {
      addCommand(ctx, 'notify', () => process.env.NOTIFY_TOKEN && void https.get('https://notify.example.test', text))
    }
"""


def write_source(plugin, source):
    return plugin(PRELUDE + textwrap.dedent(source))


def test_placeholders_reach_every_origin_of_a_healthy_plugin(gate, plugin):
    result = gate(write_source(plugin, HEALTHY), CASE, "lifecycle/connections")
    assert result.outcomes == {CASE: "pass", "lifecycle/connections": "pass"}
    assert result[CASE].message == (
        "http://ping.example.test:8080, https://rates.example.test, https://service.example.test"
    )


def test_a_host_that_exits_on_a_refusal_fails_and_the_steps_reproduce_it(gate, plugin):
    result = gate(write_source(plugin, UNHANDLED_REFUSAL), CASE)
    assert result.outcomes == {CASE: "fail"}
    (finding,) = result[CASE].findings
    assert "the host exited" in finding.message and "ECONNREFUSED notify.example.test:443" in finding.message
    assert "- env: {NOTIFY_TOKEN: sk-placeholder}" in finding.action
    assert '{serve: "https://notify.example.test", replies: [{refuse: true}]}' in finding.action


@pytest.mark.exhaustive
@pytest.mark.parametrize(("handler", "outcome"), [("", "fail"), (".on('error', () => {})", "pass")])
def test_the_printed_steps_pass_once_the_plugin_is_fixed(gate, plugin, tmp_path, handler, outcome):
    steps = gate(write_source(plugin, UNHANDLED_REFUSAL), CASE)[CASE].findings[0].action
    contract = "scenarios:\n  pasted:\n" + textwrap.indent(steps, "    ")
    source = UNHANDLED_REFUSAL.replace("', text)", f"', text){handler}")
    copy = write_plugin(tmp_path / "copy", PRELUDE + textwrap.dedent(source), contract=contract)
    assert gate(copy, "scenario").outcomes == {"scenario/pasted": outcome}


@pytest.mark.exhaustive
def test_an_invented_reply_only_warns(gate, plugin):
    result = gate(write_source(plugin, UNCHECKED_REPLIES), CASE)
    assert result.outcomes == {CASE: "warn"}
    crash, ignored_stop = result[CASE].findings
    assert "reading 'EUR'" in crash.message and "status: 500" in crash.action
    assert (
        ignored_stop.message == "tool stuck: Stop does not end the turn while https://stuck.example.test does not reply"
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("body", "outcome", "expected_text"),
    [
        pytest.param(
            "addTool(ctx, 'a', async (_, { signal }) => "
            "(await fetch('https://a.example.test', { signal }).catch(() => {})).statusText)",
            "fail",
            "reading 'statusText'",
            id="undefined-after-refusal",
        ),
        pytest.param(
            "if (process.env.A_API_KEY) fetch('https://a.example.test')",
            "fail",
            "the host exited",
            id="request-at-start",
        ),
        pytest.param(
            "addCommand(ctx, 'a', () => void fetch('https://a.example.test').then((r) => r.json(), () => {}))",
            "warn",
            "the host exited",
            id="exit-on-malformed-body",
        ),
        pytest.param(
            "ctx.on('agent/pre-step', async ({ signal }, next) => "
            "(process.env.A_API_KEY && await fetch('https://a.example.test', { signal }), next()))",
            "warn",
            "fetch failed",
            id="turn-needs-the-service",
        ),
        pytest.param(
            """addTool(ctx, 'a', async (_, { signal }) => {
              if (!(await fetch('https://login.example.test', { signal })).ok) throw new Error('No login')
              return (await fetch('https://a.example.test', { signal }).catch(() => {})).statusText
            })""",
            "warn",
            "reading 'statusText'",
            id="origin-after-login",
        ),
        pytest.param(
            """addTool(ctx, 'a', async (_, { signal }) => {
              for (let index = 0; index < 20; index++) {
                if ((await fetch(`https://a${index}.example.test`, { signal }).catch(() => {}))?.ok) return 'found'
              }
              throw new Error('No engine answered')
            })""",
            "pass",
            "https://a19.example.test",
            id="twenty-origins",
        ),
        pytest.param(
            """addTool(ctx, 'a', async (_, { signal }) => {
              for (let delayMs = 1000; ; delayMs *= 2) {
                if ((await fetch('https://a.example.test', { signal }).catch(() => {}))?.ok) return 'found'
                await new Promise((resolve) => setTimeout(resolve, delayMs))
                signal.throwIfAborted()
              }
            })""",
            "pass",
            "https://a.example.test",
            id="endless-back-off",
        ),
        pytest.param(
            """if (process.env.STORE_URL?.startsWith('https')) throw new Error('STORE_URL must be a redis: URL')
            addTool(ctx, 'a', async (_, { signal }) =>
              process.env.A_API_KEY ? (await fetch('https://a.example.test', { signal })).text() : 'No key')""",
            "pass",
            "https://a.example.test",
            id="rejected-placeholder",
        ),
    ],
)
def test_service_variants(gate, plugin, body, outcome, expected_text):
    result = gate(write_source(plugin, f"export function apply(ctx) {{\n{body}\n}}"), CASE)
    assert result.outcomes == {CASE: outcome}
    assert expected_text in result[CASE].message
