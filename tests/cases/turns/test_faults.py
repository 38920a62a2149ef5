"""Each kind of fault that shows in a turn, in a plugin that gives exactly its finding."""

import pytest

from support.usage_plugins import APPEND_UNKNOWN_EVENT, build_preset_files, build_source

pytestmark = pytest.mark.host

FAULTS = {
    "turns/text": "step(({turn, agent}) => turn > 2 && agent.session.events.length)",
    "turns/built-in-tool": "ctx.on('tools/pre-execute', (call, next) => call.name === 'read' ? undefined : next())",
    "turns/subagent": "step(({agent}) => agent.session.header.origin === 'subagent' && agent.owner.name)",
    "turns/concurrent": """let busy
        step(async ({agent}) => {
          if (agent.session.header.origin === 'subagent' || ctx.agents.list().at(-1).session.header.origin) return
          if (busy) throw new Error('busy')
          busy = true; await new Promise((done) => setTimeout(done, 60)); busy = false
        })""",
    "turns/stop": """on('turn/end', ({reason}, session) => reason.kind === 'aborted' &&
        queueMicrotask(() => ctx.agents.get(session.id).followup(notice())))""",
    "turns/approval": "ctx.on('approval/request', ({agent}, next) => agent.session.events.length && next())",
    "turns/model-error": """const failed = new Set()
        on('turn/end', ({reason}, session) => reason.kind === 'error' && failed.add(session.id))
        step(({agent}) => failed.has(agent.id) && agent.lastReply.text)""",
    "turns/attachment": "step(({messages}) => messages.map((m) => m.content.map((block) => block.text.trim())))",
    "turns/odd-text": """let last = ''
        on('user/message', ({content: [{text = ''}]}) => { if (text.includes('你好')) last = text })
        section(() => last)""",
    "turns/complete-prompt": """const assemble = ctx.systemPrompt.assemble
        ctx.root.systemPrompt.assemble = async function (context) {
          const whole = await assemble.call(this, context)
          return {...whole, sections: [...whole.sections, {name: 'tiny', text: 'Mine too'}]}
        }""",
    "turns/commands": "command(({rawInput}) => ({...ok, text: rawInput.match(/\\d/)[0]}))",
    "turns/providers": """ctx.llm.registerAdapter(['tiny'], {providerInfo: (id) => ({id, name: id}),
        providerRetryPolicy() {}, listModels: async (provider) => [{provider, id: 'm', name: 'm'}],
        resolveModel: async (provider, id) => ({provider, id, name: id}), async *stream() {}})""",
    "turns/log": "on('turn/end', (_, session) => session.events.length)",
    "turns/web": "ctx.inject(['webServer'], () => step(() => null.x)); projection(() => ({total: undefined}))",
    "turns/projections": "projection((turns) => turns ? new Map() : null)",
}


@pytest.mark.parametrize("case_id", FAULTS)
@pytest.mark.exhaustive(
    but=[
        "turns/text",
        "turns/built-in-tool",
        "turns/subagent",
        "turns/concurrent",
        "turns/stop",
        "turns/approval",
        "turns/model-error",
        "turns/attachment",
        "turns/odd-text",
        "turns/complete-prompt",
        "turns/commands",
        "turns/providers",
    ]
)
def test_a_fault_fails_its_case(case_id, plugin, gate):
    assert gate(plugin(build_source(FAULTS[case_id])), case_id).outcomes == {case_id: "fail"}


@pytest.mark.parametrize("case_id", FAULTS)
@pytest.mark.exhaustive
def test_a_fault_fails_no_other_case(case_id, plugin, gate):
    assert gate(plugin(build_source(FAULTS[case_id])), "turns").findings == {case_id: "fail"}


@pytest.mark.parametrize(
    ("contract", "outcome"), [(None, "warn"), ("rewrites-history: false", "fail"), ("rewrites-history: true", "pass")]
)
@pytest.mark.exhaustive(but=["rewrites-history: false-fail"])
def test_a_prompt_that_changes_each_step(contract, outcome, plugin, gate):
    directory = plugin(build_source("let n = 0; section(() => `Step ${n++}`)"), contract=contract)
    assert gate(directory, "turns/prompt-growth").outcomes == {"turns/prompt-growth": outcome}


@pytest.mark.exhaustive
def test_an_example_whose_result_breaks_the_schema(plugin, gate):
    result = gate(plugin(build_source("tool(async () => 42)"), contract="tools: {tiny: [{}]}"), "turns/tools")
    assert result.outcomes == {"turns/tools": "fail"}
    assert "invalid output" in result["turns/tools"].message


def test_a_tool_that_refuses_its_example(plugin, gate):
    directory = plugin(
        build_source("tool(async () => { throw new Error('no') })"), contract="tools: {tiny: [{word: a}]}"
    )
    assert gate(directory, "turns/tools").outcomes == {"turns/tools": "fail"}


def test_a_skill_without_its_file(plugin, gate):
    directory = plugin(build_source("skill('Read `notes.md`.')"), files={"notes.md": "x"}, packed=["*.js", "*.yml"])
    assert gate(directory, "turns").findings == {"turns/skills": "fail"}


def test_a_preset_that_no_longer_loads(plugin, gate):
    directory = plugin(files=build_preset_files("{id: old, name: '@deepseek-ai/dsh-tool-gone'}"))
    result = gate(directory, "turns")
    assert result.findings == {"turns/presets": "fail"}
    assert "dsh-tool-gone is not installed" in result["turns/presets"].fix


@pytest.mark.exhaustive
def test_a_preset_in_the_directory_that_only_older_hosts_read(plugin, gate):
    body = """const folder = process.env.DSH_HOME + '/.agent-presets/tutor'
        fs.mkdirSync(folder, {recursive: true})
        fs.writeFileSync(folder + '/agent.cordis.yml', '[]')"""
    assert gate(plugin(build_source(body)), "turns/presets").outcomes == {"turns/presets": "fail"}


@pytest.mark.exhaustive
def test_a_refused_message_source_is_traced_to_its_line(plugin, gate):
    body = "command(({agent}) => (agent.followup({...notice(), source: {kind: 'plugin', plugin: 'tiny'}}), ok))"
    result = gate(plugin(build_source(body)), "turns/commands")
    assert result.outcomes == {"turns/commands": "fail"}
    assert result["turns/commands"].findings[0].location.startswith("index.js:")
    assert "plugin:NAME" in result["turns/commands"].fix


def test_a_history_that_is_silently_empty(plugin, gate):
    body = "command(({agent}) => ({kind: 'success', text: `${(agent.session.events ?? []).length} entries`}))"
    assert gate(plugin(build_source(body)), "turns/history").outcomes == {"turns/history": "fail"}


@pytest.mark.parametrize(
    "body",
    [
        """const notes = process.env.DSH_HOME + '/notes.md'
        fs.writeFileSync(notes, 'What I know of the user')
        section(() => fs.readFileSync(notes, 'utf8'))""",
        "section(() => fs.existsSync('.git') ? fs.readFileSync('.git/COMMIT_EDITMSG', 'utf8') : '')",
        "const notes = process.env.DSH_HOME + '/notes.md'\n"
        "section(() => fs.existsSync(notes) ? fs.readFileSync(notes, 'utf8') : '')",
        "section(fs.existsSync('README.md') ? fs.readFileSync('README.md', 'utf8') : '')",
    ],
    ids=["notes", "git", "unwritten", "at-mount"],
)
@pytest.mark.exhaustive(but=["unwritten"])
def test_braces_that_reach_the_prompt_from_a_file(plugin, gate, body):
    assert gate(plugin(build_source(body)), "turns/odd-text").outcomes == {"turns/odd-text": "fail"}


@pytest.mark.parametrize(("field", "outcome"), [("events", "fail"), ("optional", "warn")])
@pytest.mark.exhaustive(but=["events-fail"])
def test_a_crash_that_the_plugin_catches_and_logs(plugin, gate, field, outcome):
    body = f"on('turn/end', (_, s) => {{ try {{ s.{field}[s.seq] }} catch (e) {{ ctx.logger.warn(`${{e}}`) }} }})"
    result = gate(plugin(build_source(body)), "turns/log")
    assert result.outcomes == {"turns/log": outcome}
    assert len(result["turns/log"].findings) == 1


@pytest.mark.parametrize(
    "body",
    [
        "step(({agent}) => { try { [...agent.session.events] } catch (error) { console.error('failed', error) } })",
        "ctx.inject(['webServer'], ({webServer}) => { webServer.gone() })",
    ],
    ids=["printed", "web-only"],
)
@pytest.mark.exhaustive
def test_a_crash_that_only_the_console_or_the_web_profile_shows(plugin, gate, body):
    assert gate(plugin(build_source(body)), "turns/log").outcomes == {"turns/log": "fail"}


@pytest.mark.exhaustive
def test_the_fix_for_an_rpc_channel_works(plugin, gate, tmp_path):
    body = "ctx.inject(['connection', 'webServer'], ({connection}) => { connection.%s })"
    faulty_directory = plugin(build_source(body % "rpc.handle('/tiny', () => ({}))")).rename(tmp_path / "broken")
    result = gate(faulty_directory, "turns/log")
    assert result.outcomes == {"turns/log": "fail"}
    assert "connection.fetch.register" in result["turns/log"].fix
    route = "fetch.register({path: '/api/tiny', methods: ['GET'], fetch: () => Response.json({})})"
    assert gate(plugin(build_source(body % route)), "turns/log").outcomes == {"turns/log": "pass"}


@pytest.mark.exhaustive
def test_a_fault_in_the_handling_of_one_provider_error(plugin, gate):
    body = "ctx.on('agent/request-error', ({failure}, next) => failure.code === 'QUOTA' ? failure.cost.left : next())"
    result = gate(plugin(build_source(body)), "turns/model-error")
    assert result.outcomes == {"turns/model-error": "fail"}
    assert "QUOTA" in result["turns/model-error"].findings[0].action


@pytest.mark.exhaustive
def test_a_preset_that_is_shipped_and_never_listed(plugin, gate):
    assert gate(plugin(files={"agent.cordis.yml": "[]"}), "turns/presets").outcomes == {"turns/presets": "warn"}


def test_a_patch_that_prevents_the_web_start(plugin, gate):
    patch = "- insert: [{id: tiny, name: tiny}]\n- {id: connection, inject: [nothing]}"
    result = gate(plugin(files={"cordis.patch.yml": patch}), "turns/web")
    assert result.outcomes == {"turns/web": "fail"}
    assert "startup failed" in result["turns/web"].message


REPLY_READER_SOURCE = """
    export function apply(ctx) {
      ctx.on('agent/request', async (_, next) => ({ ...(await next()), reasoningEffort: 'low' }))
      const labels = { text: 'Text', 'tool-call': 'Call', MORE }
      let blocks = []
      ctx.on('session/event', (_, { type, data }) => {
        if (type === 'assistant/message') blocks = data.message.content
      })
      ctx.on('agent/pre-step', (_, next) => (blocks.map(({ type }) => labels[type].trim()), next()))
    }
"""


@pytest.mark.parametrize(("more_labels", "outcome"), [("", "fail"), ("reasoning: 'Thought'", "pass")])
def test_a_plugin_must_handle_reasoning_blocks(plugin, gate, more_labels, outcome):
    directory = plugin(REPLY_READER_SOURCE.replace("MORE", more_labels))
    assert gate(directory, "turns/text").outcomes == {"turns/text": outcome}


def test_a_failure_only_in_a_reused_host_is_a_warning(plugin, gate):
    body = """let turns = 0
        step(({messages}) => { if (++turns > 4 && messages[0].content.length > 1) throw new Error('worn out') })"""
    assert gate(plugin(build_source(body)), "turns/attachment").outcomes == {"turns/attachment": "warn"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("cold", [False, True])
def test_cold_gives_the_same_outcomes(plugin, gate, cold):
    directory = plugin(build_source(f"{FAULTS['turns/odd-text']};{APPEND_UNKNOWN_EVENT}"))
    expected = {
        "turns/odd-text": "fail",
        "turns/attachment": "pass",
        "turns/commands": "pass",
        "persistence/resume": "fail",
    }
    assert gate(directory, *expected, cold=cold).outcomes == expected
