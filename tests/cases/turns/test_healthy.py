"""Code that resembles each fault passes every case."""

import pytest

from dsh_conformance.cases.registry import list_group_cases
from support.usage_plugins import CONVERSATION_CASE_IDS, SIDE_EFFECT_CASE_IDS, build_preset_files, build_source

pytestmark = pytest.mark.host

HEALTHY_BODY = """
    let last = ''
    on('user/message', ({content: [{text = ''}]}) => { if (text.includes('你好')) last = text })
    fs.writeFileSync(file + '.md', 'What I know of the user')
    section(() => last + fs.readFileSync(file + '.md', 'utf8'), {interpolate: false})
    command(({agent, rawInput}) => rawInput ? {kind: 'error', text: 'Usage: /tiny'} : (agent.inject(notice()), ok))
    ctx.on('tools/pre-execute', (call, next) => next())
    ctx.on('approval/request', ({toolName}, next) => toolName === 'bash' ? 'rejected' : next())
    tool(async ({word}) => { if (!word) throw new Error('Give a word.'); return word })
    skill('Read `notes.md`, then write `plan.md`.')
    projection((turns) => ({turns, last: null}))
    ctx.llm.registerAdapter(['tiny'], new (class extends LlmAdapter {
      async listModels() { throw new Error('Set TINY_KEY first.') }
    })())
    ctx.inject(['nothing'], () => {})
    console.warn('tiny: no key is set')
    ctx.on('agent/request-error', ({failure}, next) => (failure.code === 'QUOTA' && ctx.logger.info('Top up'), next()))
    step(({agent: {session}}) => 'events' in session ? session.events.length : session.events ?? session.seq)
    fs.writeFileSync(file, '{}')
    fs.writeFileSync(process.env.XDG_CONFIG_HOME + '/tiny.json', '{}')
    ctx.effect(() => {
      const child = spawn('node', ['-e', 'process.stdin.resume()'], {stdio: ['pipe', 'ignore', 'ignore']})
      return () => child.stdin.end()
    })
"""


def test_a_healthy_plugin_passes_every_case(plugin, gate):
    preset_row = "{id: todo, name: '@deepseek-ai/dsh-tool-todo', config: {allowParallelInProgress: true}}"
    files = {"notes.md": "x", **build_preset_files(preset_row)}
    directory = plugin(build_source(HEALTHY_BODY), files=files, contract="tools: {tiny: [{word: a}]}")
    case_ids = [*(case.id for case in list_group_cases("turns")), *CONVERSATION_CASE_IDS, *SIDE_EFFECT_CASE_IDS]
    result = gate(directory, *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "pass")
    assert result.run.discovered["commands"] == ["/tiny"]
    assert {"tools", "skills", "prompt sections", "projections", "presets", "listeners"} <= result.run.discovered.keys()
