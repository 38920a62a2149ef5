"""Plugins for the cases that use a plugin in conversations."""

SIDE_EFFECT_CASE_IDS = tuple(
    f"lifecycle/{name}" for name in ("restart", "uninstall", "orphans", "writes", "connections")
)
CONVERSATION_CASE_IDS = tuple(f"persistence/{name}" for name in ("resume", "kill", "removed", "fork", "compact"))
APPEND_UNKNOWN_EVENT = "command(({agent}) => (agent.session.append('tiny/state', {}), ok))"


def build_source(body):
    """Return a module whose `apply` runs `body`, with one helper for each kind of contribution."""
    return f"""
        import fs from 'node:fs'
        import os from 'node:os'
        import {{ spawn }} from 'node:child_process'
        import {{ fileURLToPath }} from 'node:url'
        import {{ createUserMessage, LlmAdapter }} from '@deepseek-ai/dsh-llm'
        import * as sessions from '@deepseek-ai/dsh-session'
        export const inject = ['agents', 'commands', 'llm', 'sessionProjections', 'skills', 'systemPrompt', 'tools']
        export function apply(ctx) {{
          const ok = {{kind: 'success'}}
          const command = (handler) => ctx.commands.register({{name: 'tiny', description: 'x', handler}})
          const section = (text, more) => ctx.systemPrompt.section({{name: 'tiny', order: 1, text, ...more}})
          const on = (type, act) => ctx.on('session/event', (session, e) => e.type === type && act(e.data, session))
          const step = (act) => ctx.on('agent/pre-step', async (input, next) => (await act(input), next()))
          const notice = () => createUserMessage({{content: [{{type: 'text', text: 'Hi'}}], source: {{kind: 'tiny'}}}})
          const tool = (execute) => ctx.tools.register({{name: 'tiny', description: 'x', execute,
            parameters: {{type: 'object', properties: {{word: {{type: 'string'}}}}}},
            output: {{schema: {{type: 'string'}}, render: (_, text) => [{{type: 'text', text}}]}}}})
          const skill = (content) => ctx.skills.register({{name: 'tiny', description: 'x', source: 'runtime', content,
            resourceBase: {{kind: 'directory', path: fileURLToPath(new URL('.', import.meta.url))}}}})
          const projection = (view) => ctx.sessionProjections.register({{key: 'tiny', stateVersion: 1,
            stateSchema: {{parse: (v) => v}}, init: () => 0, apply: (n, e) => n + (e.type === 'turn/end'),
            wire: {{viewSchema: {{parse: (v) => v}}, view}}}})
          const file = ctx.get('dshHomePath')('tiny.json')
          {body}
        }}"""


def build_preset_files(row):
    """Return the `files` of a plugin that adds a preset with `row`."""
    return {
        "cordis.patch.yml": f"""
            - insert:
              - {{id: tiny, name: tiny}}
              - id: tiny-preset
                name: '@deepseek-ai/dsh-agent-preset'
                config: {{id: tiny, plugins: [{row}]}}"""
    }
