"""The host must survive a dead child process, an empty PATH and a missing command registry."""

import pytest

pytestmark = pytest.mark.host


def test_a_write_to_a_dead_child(gate, plugin):
    source = """
        import { spawn } from 'node:child_process'
        export function apply(ctx) {
          const child = spawn('node', ['-e', 'process.stdin.resume()']).on('error', () => {})
          ctx.on('session/event', () => void child.stdin.write('.'))
          ctx.effect(() => () => child.kill())
        }
    """
    result = gate(plugin(source), "lifecycle/child-death")
    assert result.outcomes == {"lifecycle/child-death": "fail"}
    assert "EPIPE" in result["lifecycle/child-death"].message


def test_a_program_that_is_not_on_path(gate, plugin):
    source = "import { spawn } from 'node:child_process'\nexport function apply() { spawn('node', ['-v']) }"
    result = gate(plugin(source), "lifecycle/minimal-path", "lifecycle/child-death")
    assert result.outcomes == {"lifecycle/minimal-path": "fail", "lifecycle/child-death": "skip"}
    assert "spawn node ENOENT" in result["lifecycle/minimal-path"].message


@pytest.mark.exhaustive
def test_a_plugin_in_the_web_profile_is_started_again_without_the_command_registry(gate, plugin):
    source = """
        export function apply(ctx) {
          ctx.inject(['webServer'], () => {})
          ctx.on('agent/pre-step', (_, next) => ctx.get('commands').register && next())
        }
    """
    result = gate(plugin(source), "lifecycle/no-commands")
    assert result.outcomes == {"lifecycle/no-commands": "fail"}
    assert result["lifecycle/no-commands"].findings[0].location == "index.js:3"


def test_an_optional_command_registry_that_is_used_regardless(gate, plugin):
    source = """
        export const inject = ['systemPrompt']
        export function apply(ctx) {
          let state
          ctx.inject(['commands'], () => void (state = { text: 'Hello' }))
          ctx.systemPrompt.section({ name: 'tiny', order: 1, text: () => state.text })
        }
    """
    result = gate(plugin(source), "lifecycle/no-commands")
    assert result.outcomes == {"lifecycle/no-commands": "fail"}
    assert result["lifecycle/no-commands"].findings[0].location == "index.js:5"
