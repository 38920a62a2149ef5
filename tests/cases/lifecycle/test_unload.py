"""Disabling and enabling, and state that the whole process shares."""

import pytest

pytestmark = pytest.mark.host

LEAKY = """
    import { spawn } from 'node:child_process'
    import { watch } from 'node:fs'
    import { createServer } from 'node:net'
    export const inject = ['systemPrompt']
    export function apply(ctx) {
      setInterval(() => {}, 60000)
      const poll = () => setTimeout(poll, 70000); poll()
      createServer().listen(0, '127.0.0.1')
      watch('.', () => {})
      spawn('node', ['-e', 'process.stdin.resume()']).on('error', () => {})
      ctx.root.on('session/event', () => {})
      ctx.root.get('systemPrompt').section({ name: 'leaky', order: 1, text: 'Hello' })
    }
"""


@pytest.mark.exhaustive
def test_everything_that_outlives_an_unload_is_named_with_its_line(gate, plugin):
    result = gate(plugin(LEAKY), "lifecycle/unload")
    assert result.outcomes == {"lifecycle/unload": "fail"}
    assert {(f.message.partition(" is still")[0], f.location) for f in result["lifecycle/unload"].findings} == {
        ("a timer of 60000 ms", "index.js:6"),
        ("a timer of 70000 ms", "index.js:7"),
        ("a listening socket", "index.js:8"),
        ("a file watcher", "index.js:9"),
        ("the child process `node -e process.stdin.resume()`", "index.js:10"),
        ('a listener for "session/event"', "index.js:11"),
        ("prompt section leaky", ""),
    }


@pytest.mark.exhaustive
def test_a_route_that_outlives_an_unload(gate, plugin):
    source = """
        export function apply(ctx) {
          ctx.inject(['webServer'], ({ webServer }) => {
            webServer.register({ kind: 'exact', path: '/tiny', handler: (_, response) => response.end() })
          })
        }
    """
    result = gate(plugin(source), "lifecycle/unload")
    assert result.outcomes == {"lifecycle/unload": "fail"}
    assert result["lifecycle/unload"].message.startswith("route /tiny is still there")


@pytest.mark.parametrize(
    ("second_call", "expected_message"),
    [("return", "prompt section once is missing"), ("throw new Error('twice')", 'row "tiny" failed: twice')],
)
@pytest.mark.exhaustive
def test_a_plugin_that_works_only_once(gate, plugin, second_call, expected_message):
    source = f"""
        export const inject = ['systemPrompt']
        let started
        export function apply(ctx) {{
          if (started) {second_call}
          started = true
          ctx.systemPrompt.section({{ name: 'once', order: 1, text: 'Hello' }})
        }}
    """
    result = gate(plugin(source), "lifecycle/unload")
    assert result.outcomes == {"lifecycle/unload": "fail"}
    assert result["lifecycle/unload"].message.startswith(expected_message)


def test_a_leaked_timer_that_lets_the_process_exit_only_warns(gate, plugin):
    source = "export function apply() { setInterval(() => {}, 60000).unref() }"
    assert gate(plugin(source), "lifecycle/unload").outcomes == {"lifecycle/unload": "warn"}


def test_changes_to_the_whole_process(gate, plugin):
    source = """
        const { log } = console
        console.log = (...words) => log('tiny', ...words)
        export function apply() {
          const { fetch } = globalThis
          globalThis.fetch = (...request) => fetch(...request)
          process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0'
          process.on('exit', () => {})
        }
    """
    result = gate(plugin(source), "lifecycle/globals")
    assert result.outcomes == {"lifecycle/globals": "fail"}
    assert {(finding.level, finding.message) for finding in result["lifecycle/globals"].findings} == {
        ("fail", "globalThis.fetch is replaced again at each enable, and never restored"),
        ("warn", "console.log stays replaced after the plugin was unloaded"),
        ("warn", "the plugin sets NODE_TLS_REJECT_UNAUTHORIZED for the host and every other plugin"),
        ("warn", "the variable NODE_TLS_REJECT_UNAUTHORIZED stays changed after the plugin was unloaded"),
        ("warn", 'each enable leaves one more process.on("exit") behind'),
    }


def test_a_listener_that_waits_for_the_manager_passes_and_a_tool_of_each_conversation_warns(gate, plugin):
    source = """
        export function apply(ctx) {
          let isGone = false
          const undo = []
          ctx.effect(() => () => { isGone = true; for (const step of undo) step() })
          const off = ctx.root.on('plugin-manager/changed', () => void (isGone && off()))
          ctx.on('agent/created', ({ agent }) => void undo.push(agent.ctx.get('tools').register({
            name: 'tiny', description: 'x', parameters: { type: 'object' }, execute: async () => '',
            output: { schema: { type: 'string' }, render: () => [] },
          })))
        }
    """
    result = gate(plugin(source), "lifecycle/unload")
    assert result.outcomes == {"lifecycle/unload": "warn"}
    (finding,) = result["lifecycle/unload"].findings
    assert finding.message == "tool tiny is missing in a conversation that was open when the plugin was enabled again"


@pytest.mark.exhaustive
def test_a_timer_that_a_command_starts_fails_and_an_exit_command_is_not_run(gate, plugin):
    source = """
        export const inject = ['commands']
        export function apply(ctx) {
          ctx.commands.register({ name: 'exit', description: 'Ends the host', handler: () => process.exit(0) })
          const handler = () => (setInterval(() => {}, 60000), { kind: 'success', text: 'Polling' })
          ctx.commands.register({ name: 'poll', description: 'Polls', handler })
        }
    """
    result = gate(plugin(source), "lifecycle/unload")
    assert result.outcomes == {"lifecycle/unload": "fail"}
    assert [finding.location for finding in result["lifecycle/unload"].findings] == ["index.js:4"]
