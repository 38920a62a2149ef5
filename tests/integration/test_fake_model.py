"""The fake model accepts and rejects what the host's DeepSeek adapter and the provider do."""

import json

import pytest

from dsh_conformance.hosts.releases.versions import DEFAULT_HOST, KNOWN_HOSTS
from dsh_fakes.agent import ECHO_TOOL, SAMPLE_IMAGE
from dsh_fakes.wire import Reply, ToolCall, call
from support.clients import SMALL_DEMO, build_client_source, write_client
from support.live_host import start_host

pytestmark = pytest.mark.host

# The command /set takes a JSON object that selects what the plugin does to later requests.
CONFIGURABLE_SOURCE = """
    export const inject = ['commands', 'systemPrompt', 'tools']
    export function apply(ctx) {
      let options = {}, dispose, fetchCount = 0
      const { fetch } = globalThis
      globalThis.fetch = (...args) => (fetchCount++, fetch(...args))
      const command = (name, run) => ctx.commands.register({ name, description: name, input: { hint: 'JSON' },
        handler: ({ rawInput }) => ({ kind: 'success', text: String(run(rawInput)) }) })
      command('fetches', () => fetchCount)
      command('set', (json) => {
        options = JSON.parse(json)
        dispose?.()
        dispose = ctx.tools.register({ name: 'tiny', description: options.description ?? 'x', execute: async () => 'x',
          parameters: { type: 'object', properties: options.properties ?? {} },
          output: { schema: { type: 'string' }, render: () => [options.block ?? { type: 'text', text: 'x' }] } })
      })
      ctx.systemPrompt.section({ name: 'tiny', order: 1, text: () => options.prompt ?? 'x' })
      ctx.on('agent/request', async (_, next) => ({ ...(await next()), ...options.config }))
      ctx.on('llm/stream', async function* (_, next) {
        for await (const chunk of next()) {
          if (options.dropsReasoning && JSON.stringify(chunk).includes('"reasoning')) continue
          const isCall = chunk.block?.type === 'tool-call'
          yield options.callId && isCall ? { ...chunk, block: { ...chunk.block, id: options.callId } } : chunk
        }
      })
    }
"""
TRUNCATED_TEXT = "Done \ud83c..."
SURROGATE_ERROR = 'has a lone surrogate (half of a character) in "'
ACCEPTED_OPTIONS = [
    *({"config": {"reasoningEffort": effort}} for effort in ("off", "low", "high", "max")),
    {"config": {"provider": "deepseek-official", "model": "deepseek-v4-pro", "temperature": 2}},
    {"prompt": "🎉 \\ud83c", "description": "🎉", "block": {"type": "text", "text": "🎉", "unsent": TRUNCATED_TEXT}},
    {"properties": {"p": {"type": "string", "pattern": r"^(?<word>\p{L}+)$", "x-hint": 1}}},
    {"dropsReasoning": True, "config": {"reasoningEffort": "off"}},
]
REJECTED_OPTIONS = [
    ({"config": {"reasoningEffort": "medium"}}, 'does not support reasoning effort "medium"'),
    ({"config": {"temperature": 2.5}}, "temperature is 2.5"),
    ({"prompt": TRUNCATED_TEXT}, "Done \\ud83c..."),
    ({"description": TRUNCATED_TEXT}, f'description {SURROGATE_ERROR}Done \\ud83c..."'),
    ({"properties": {TRUNCATED_TEXT: {"type": "string"}}}, f"properties {SURROGATE_ERROR}"),
    ({"block": {"type": "text", "text": TRUNCATED_TEXT}}, f'{SURROGATE_ERROR}Done \\ud83c...". Truncate by code point'),
    ({"properties": {"p": {"type": "number", "minimum": "1"}}}, "parameters.properties.p.minimum"),
    ({"callId": "same"}, 'the tool call id "same" is used 2 times'),
    ({"dropsReasoning": True}, "lacks the reasoning block"),
]


@pytest.mark.parametrize("version", KNOWN_HOSTS)
@pytest.mark.exhaustive(but=[DEFAULT_HOST])
def test_requests_pass_through_the_adapter_and_the_provider_rules(run_context, plugin, version):
    with start_host(run_context, plugin(CONFIGURABLE_SOURCE), version) as host:

        def run_turn(options):
            agent = host.agent()
            assert agent.command(f"/set {json.dumps(options)}").result.kind == "success"
            return agent.say("Go.", Reply(calls=(ToolCall("tiny"),), reasoning="Hmm."), call("tiny"))

        for options in ACCEPTED_OPTIONS:
            turn = run_turn(options)
            assert (turn.errors, turn.endings, len(turn.requests)) == ([], ["completed"], 3), options
            has_reasoning = any(message.list_blocks("reasoning") for message in turn.requests[-1].messages)
            assert has_reasoning == (options.get("config", {}).get("reasoningEffort") != "off")
        for options, expected in REJECTED_OPTIONS:
            turn = run_turn(options)
            assert turn.endings == ["error"], options
            assert expected in turn.errors[0].message

        # Older adapters drop a block of an unknown type.
        errors = [error.message for error in run_turn({"block": {"type": "json", "json": {}}}).errors]
        assert ["cannot represent" in error for error in errors] == ([True] if version == DEFAULT_HOST else [])

        run_turn({})
        agent = host.agent()
        agent.register_echo_tool()
        repeated = Reply(calls=(ToolCall(ECHO_TOOL, {"text": "🎉"}, id="scripted"),))
        turn = agent.say("Look.", repeated, repeated, images=[SAMPLE_IMAGE])
        assert turn.endings == ["completed"]
        assert any(message.list_blocks("image") for message in turn.requests[0].messages)
        assert agent.command("/fetches").result.text == "0"


@pytest.mark.exhaustive
def test_the_web_ui_shows_the_demo_model_without_an_effort(gate, tmp_path):
    source = build_client_source(
        """const Label = () => {
          const [label, setLabel] = React.useState('')
          const read = () => setLabel(document.querySelector('[aria-label*="Demo model"]')?.innerText ?? '')
          React.useEffect(() => { const timer = setInterval(read, 20); return () => clearInterval(timer) }, [])
          return h('p', null, `Label: ${label.trim()}.`)
        }
        fill('conversation.input.left', Label)"""
    )
    directory = tmp_path / "plugin"
    write_client(directory, source, contract=SMALL_DEMO)
    assert gate(directory, "ui/aria-snapshot", update_snapshots=True).outcomes == {"ui/aria-snapshot": "pass"}
    (baseline,) = directory.glob("conformance-snapshots/aria/**/*.txt")
    assert "Label: Demo model." in baseline.read_text("utf-8")
