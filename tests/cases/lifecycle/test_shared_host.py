"""Healthy code that resembles each fault, and the sharing of one host between cases."""

import pytest

from dsh_conformance.cases.registry import list_group_cases

pytestmark = pytest.mark.host

CASE_IDS = [
    case.id
    for case in [*list_group_cases("lifecycle"), *list_group_cases("config")]
    if not case.check.__module__.endswith("side_effects")
]

HEALTHY = """
    import { spawn } from 'node:child_process'
    import { watch } from 'node:fs'
    import { createServer, get } from 'node:http'
    import { setTimeout as sleep } from 'node:timers/promises'
    import { promisify } from 'node:util'
    import z from '@deepseek-ai/schemastery'

    export const inject = ['systemPrompt', 'timer']
    export const Config = z.object({
      endpoint: z.string().default(''),
      cloud: z.boolean().default(false),
      key: z.string().required(),
      tone: z.union(['dry', 'warm']).default('dry').volatile(),
    })

    export async function apply(ctx, config) {
      if (config.endpoint) new URL(config.endpoint)
      if (config.cloud) throw new Error('cloud needs an account')
      await promisify(setTimeout)(1)
      ctx.systemPrompt.section({ name: 'tiny', order: 1, text: () => `Be ${config.tone.get()}.` })

      const timer = setInterval(() => {}, 1000)
      ctx.effect(() => () => clearInterval(timer))
      ctx.setInterval(() => {}, 1000)
      setTimeout(() => {}, 50)
      const stop = new AbortController()
      ctx.effect(() => () => stop.abort())
      ;(async () => { for (;;) await sleep(5000, null, { signal: stop.signal }) })().catch(() => {})
      watch('.', { signal: stop.signal }, () => {})

      const child = spawn('node', ['-e', 'process.stdin.resume()']).on('error', () => {})
      child.stdin.on('error', () => {})
      ctx.on('session/event', () => void child.stdin.write('.'))
      ctx.effect(() => () => child.kill())

      const server = createServer((_, response) => response.end())
      server.once('error', () => server.listen(0, '127.0.0.1'))
      await new Promise((resolve) => server.listen(47123, '127.0.0.1', resolve))
      ctx.effect(() => () => server.close())
      const port = server.address().port
      await new Promise((resolve, reject) => get({ host: '127.0.0.1', port }, resolve).on('error', reject))

      const original = globalThis.fetch.bind(globalThis)
      globalThis.fetch = (...request) => original(...request)
      process.env.TINY = '1'
      ctx.effect(() => () => { globalThis.fetch = original; delete process.env.TINY })

      for (const name of ['agent/session-start', 'agent/created', 'agent/tiny', 'memory/saved']) ctx.on(name, () => {})
      ctx.emit('agent/tiny')
      ctx.inject(['commands'], ({ commands }) => {
        commands.register({ name: 'tiny', description: 'Answers', handler: () => ({ kind: 'success', text: 'Hi' }) })
      })
      ctx.inject(['webServer'], (web) => {
        const handler = (_, response) => response.writeHead(401).end()
        web.effect(() => web.webServer.register({ kind: 'exact', path: '/tiny', handler }))
      })
    }
"""
PATCH = "- insert: [{id: tiny, name: tiny, config: {key: abc}}]"


def test_a_healthy_plugin_passes_every_case(gate, plugin):
    result = gate(plugin(HEALTHY, files={"cordis.patch.yml": PATCH}), *CASE_IDS)
    assert result.outcomes == dict.fromkeys(CASE_IDS, "pass")


@pytest.mark.parametrize("cold", [False, True])
@pytest.mark.exhaustive(but=["False"])
def test_one_fault_is_one_failure_whether_or_not_the_host_is_reused(gate, plugin, cold):
    source = """
        import z from '@deepseek-ai/schemastery'
        export const Config = z.object({ loud: z.boolean().default(false) })
        let started
        export function apply() {
          if (started) throw new Error('twice')
          started = true
        }
    """
    result = gate(plugin(source), "lifecycle/unload", "lifecycle/idle", "config/valid", cold=cold)
    assert result.outcomes == {"lifecycle/unload": "fail", "lifecycle/idle": "pass", "config/valid": "pass"}


def test_a_failure_only_in_the_reused_host_warns(gate, plugin):
    """lifecycle/unload enables the plugin three times, and so does lifecycle/no-commands in a new host."""
    source = """
        let enableCount = 0
        export function apply(ctx) {
          if (++enableCount > 3) ctx.get('absent').start()
          ctx.inject(['commands'], () => {})
        }
    """
    result = gate(plugin(source), "lifecycle/unload", "lifecycle/no-commands")
    assert result.outcomes == {"lifecycle/unload": "pass", "lifecycle/no-commands": "warn"}
    assert result["lifecycle/no-commands"].message.endswith("only in a reused host process, and not in a new one.")
    assert result["lifecycle/no-commands"].findings[0].location == "index.js:3"


@pytest.mark.exhaustive
def test_a_plugin_that_cannot_be_enabled_in_a_running_host_fails_only_the_unload_case(gate, plugin):
    source = """
        export const inject = ['agents']
        export function apply(ctx) {
          if (ctx.agents.list().length) throw new Error('too late')
        }
    """
    result = gate(plugin(source), "lifecycle/unload", "lifecycle/globals", "lifecycle/idle")
    assert result.outcomes == {"lifecycle/unload": "fail", "lifecycle/globals": "skip", "lifecycle/idle": "pass"}
    assert result["lifecycle/unload"].message == 'row "tiny" failed: too late'


@pytest.mark.exhaustive
def test_a_plugin_that_the_host_requires_is_not_disabled(gate, plugin):
    patch = """
        - {id: system-prompt, disabled: true}
        - insert: [{id: tiny, name: tiny}]
    """
    directory = plugin("export { default } from '@deepseek-ai/dsh-system-prompt'", files={"cordis.patch.yml": patch})
    result = gate(directory, "lifecycle/unload", "lifecycle/idle")
    assert result.outcomes == {"lifecycle/unload": "skip", "lifecycle/idle": "pass"}


@pytest.mark.exhaustive
def test_an_older_host_can_disable_a_plugin_too(gate, plugin):
    assert gate(plugin(), "lifecycle/unload", host="0.1.5-rc.1").outcomes == {"lifecycle/unload": "pass"}


@pytest.mark.exhaustive
def test_a_plugin_that_ends_a_web_host_is_checked_in_the_base_profile(gate, plugin):
    source = """
        export function apply(ctx) {
          ctx.inject(['webServer'], () => void setImmediate(() => null.x))
        }
    """
    result = gate(plugin(source), "turns/web", "lifecycle/routes", "lifecycle/unload")
    assert result.outcomes == {"turns/web": "fail", "lifecycle/routes": "blocked", "lifecycle/unload": "pass"}


@pytest.mark.exhaustive
@pytest.mark.usefixtures("writable_tmp_path")
def test_a_plugin_that_works_only_in_its_first_host_is_one_failure(gate, plugin, tmp_path):
    source = f"""
        import {{ mkdirSync }} from 'node:fs'
        export function apply() {{ mkdirSync({str(tmp_path / "lock")!r}) }}
    """
    result = gate(plugin(source), "lifecycle/events", "lifecycle/idle", "config/valid")
    assert result.outcomes == {"lifecycle/events": "blocked", "lifecycle/idle": "fail", "config/valid": "blocked"}
