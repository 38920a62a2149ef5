"""Routes of every registration API, with and without a login, and the data that they store."""

import textwrap

import pytest

pytestmark = pytest.mark.host

PLUGIN = """
    import fs from 'node:fs'
    import { json } from 'node:stream/consumers'
    import Schema from '@deepseek-ai/schemastery'
    export const inject = ['webServer', 'connection', 'typert']
    export const Config = Schema.object({ apiKey: Schema.string() })
    export function apply(ctx, config) {
      const addOpen = (path, handle, kind = 'exact') => ctx.effect(() => ctx.webServer.register({ kind, path,
        handler: async (request, response) => response.end(JSON.stringify(await handle(request, response) ?? {})) }))
      const addFetch = (path, methods, handle) => ctx.connection.fetch.register({ path, methods,
        requestBody: 'buffered', fetch: async (request) => Response.json(await handle(request)) })
      const addRemote = (service, method, parse) => {
        service.typertRemote = { service, serviceKey: 'tiny', namespace: 'tiny' }
        ctx.provide('tiny', service)
        const codec = { mode: 'strict', typeSymbol: 'tiny#Value', create: () => ({ parse }) }
        const parameters = [{ name: 'options', wire: 'options', source: 'json', codec }]
        const invocations = [{ id: `tiny#tiny/${method}`, service: 'tiny', namespace: 'tiny', method, result: codec,
          invocation: { kind: 'direct' }, parameters }]
        const model = { services: [], events: [], objects: [] }
        ctx.typert.register({ package: 'tiny', face: 'host', schemas: [], model, invocations })
      }
    %s
    }
"""
SETTINGS_PAGE = "// The client registers 'settings.section'."

EXPOSED = """
      const [reasons, notes] = [new Set(), []]
      let [lastResult, subscriptionCount] = [null, 0]
      ctx.on('approval/request', ({ reason }, next) => {
        reasons.add(reason)
        return next().finally(() => reasons.delete(reason))
      }, { prepend: true })
      ctx.on('session/event', (_, event) => void (event.type === 'tool/result' && (lastResult = event)))
      addOpen('/approvals', () => [...reasons])
      addOpen('/last', () => lastResult)
      addOpen('/debug', () => config)
      addOpen('/notes', () => notes)
      addFetch('/api/tiny/notes', ['POST'], async (request) => notes.push((await request.json()).title))
      addOpen('/subscription', ({ method }) => ({ count: (subscriptionCount += method === 'POST') }))
"""

THROWING = """
      addFetch('/api/tiny/layout', ['GET', 'PUT'], async (request) =>
        request.method === 'GET' ? { columns: null } : { count: (await request.json()).columns.length })
      const tasks = new Map()
      ctx.effect(() => ctx.root.connection.rpc.handle('/tiny', async (endpoint, payload) => {
        if (endpoint === 'tasks.add') {
          const id = crypto.randomUUID()
          tasks.set(id, payload.title)
          return { ok: true, value: { id } }
        }
        if (endpoint === 'tasks.change' && tasks.has(payload.id)) {
          if (payload.action === 'rename') tasks.set(payload.id, payload.title)
          if (payload.action === 'archive') archiveTask(payload.id)
        }
        return { ok: true, value: null }
      }))
"""

HEALTHY = """
      const file = ctx.get('dshHomePath')('tiny.json')
      let [requestCount, shared, said] = [0, '', []]
      addFetch('/api/tiny/settings', ['GET', 'POST'], async (request) => {
        if (request.method === 'POST') fs.writeFileSync(file, await request.text())
        return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file)) : { greeting: 'Hello' }
      })
      let preview = { greeting: 'Hello' }
      addFetch('/api/tiny/preview-settings', ['GET', 'POST'], async (request) =>
        (preview = request.method === 'POST' ? await request.json() : preview))
      addFetch('/api/tiny/tags', ['POST'], async (request) => (await request.json()).entry.at(0).tags.sort())
      addFetch('/api/tiny/lookup', ['POST'], async (request) => {
        const { word } = await request.json()
        fs.writeFileSync(new URL('words.json', import.meta.url), JSON.stringify({ word }))
        return { word }
      })
      const token = crypto.randomUUID()
      ctx.on('session/event', (_, event) => void said.push(event))
      addFetch('/api/tiny/token', ['GET'], () => ({ token, requestCount: ++requestCount, uptime: process.uptime() }))
      addOpen('/remote', ({ url }) =>
        new URL(url, 'http://localhost').searchParams.get('token') === token ? said : { error: 'wrong token' })
      addOpen('/board', async (request) => (shared = request.method === 'POST' ? (await json(request)).text : shared))
      ctx.effect(() => ctx.webServer.register({ kind: 'exact', path: '/events', handler(request, response) {
        const status = ctx.connection.requestRejection(request)
        if (status) return response.writeHead(status).end()
        response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\\n\\n')
      } }))
      addFetch('/api/tiny/restart', ['POST'], () => process.exit(3))
"""
HEALTHY_CASES = ("lifecycle/routes", "explore/routes", "explore/saved-settings", "explore/update")

LOSING = """
      let settings = { greeting: 'Hello' }
      addFetch('/api/tiny/settings', ['GET', 'POST'], async (request) =>
        (settings = request.method === 'POST' ? await request.json() : settings))
      const file = new URL('notes.txt', import.meta.url)
      addFetch('/api/tiny/notes', ['GET', 'POST'], async (request) => {
        if (request.method === 'POST') fs.appendFileSync(file, String((await request.json()).title))
        return fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : ''
      })
"""


def build_source(body):
    return PLUGIN % body.strip("\n").removeprefix("    ")


def get_line(body, text):
    lines = build_source(body).lstrip("\n").splitlines()
    return f"index.js:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def test_private_text_and_state_without_a_login(gate, plugin):
    result = gate(plugin(build_source(EXPOSED)), "lifecycle/routes")
    assert result.outcomes == {"lifecycle/routes": "fail"}
    assert [finding.message for finding in result["lifecycle/routes"].findings] == [
        "/approvals gives the reason of a pending approval to anyone on this machine",
        "/last gives the text of a tool call to anyone on this machine",
        "POST /subscription changes the plugin's state with no login: `count` of GET /subscription went from 0 to 1",
        "/notes gives what the user stored with POST /api/tiny/notes to anyone on this machine",
        "/debug gives a secret of the plugin's config to anyone on this machine",
    ]


def test_a_throw_on_own_output_fails_and_one_on_a_generated_body_warns(gate, plugin):
    result = gate(plugin(build_source(THROWING)), "explore/routes")
    assert result.outcomes == {"explore/routes": "fail"}
    failure, warning = result["explore/routes"].findings
    assert (failure.level, failure.location) == ("fail", get_line(THROWING, "columns.length"))
    assert failure.action.splitlines()[0] == "- {request: PUT /api/tiny/layout, body: {columns: null}, within: 3}"
    assert (warning.level, warning.location) == ("warn", get_line(THROWING, "archiveTask"))
    assert '"$id' in warning.action


def test_settings_in_memory_and_data_in_the_package_directory_are_lost(gate, plugin):
    result = gate(plugin(build_source(LOSING + SETTINGS_PAGE)), "explore/saved-settings", "explore/update")
    assert result.outcomes == {"explore/saved-settings": "fail", "explore/update": "fail"}
    assert 'GET /api/tiny/settings returns "Hello" again' in result["explore/saved-settings"].message
    assert "notes.txt" in result["explore/update"].message


def test_tokens_streams_caches_and_deliberate_exits_pass(gate, plugin):
    result = gate(plugin(build_source(HEALTHY), contract="public-routes: [/board]"), *HEALTHY_CASES)
    assert result.outcomes == dict.fromkeys(HEALTHY_CASES, "pass")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("body", "case_ids"),
    [
        (EXPOSED, ["lifecycle/routes"]),
        (THROWING, ["explore/routes"]),
        (LOSING, ["explore/saved-settings", "explore/update"]),
    ],
    ids=["login", "throws", "lost data"],
)
def test_the_printed_steps_fail_as_a_scenario(gate, plugin, body, case_ids):
    result = gate(plugin(build_source(body)), *case_ids)
    actions = [finding.action for case_id in case_ids for finding in result[case_id].findings]
    scenarios = "".join(f"  s{index}:\n{textwrap.indent(action, '    ')}\n" for index, action in enumerate(actions))
    result = gate(plugin(build_source(body), contract=f"scenarios:\n{scenarios}"), "scenario")
    assert list(result.outcomes.values()) == ["fail"] * len(actions)
    assert [
        len(item.findings[0].transcript) >= len(action.splitlines()) - 1
        for item, action in zip(result.run.results, actions, strict=True)
    ] == [True] * len(actions)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("body", "outcome", "message"),
    [
        (
            "addRemote({ run(options) { if (options.mode === 'all') void Promise.reject(new Error('late')) } },"
            "'run', (value) => value)",
            "fail",
            "the host exited",
        ),
        (
            "const file = ctx.get('dshHomePath')('state'); if (fs.existsSync(file)) JSON.parse(fs.readFileSync(file));"
            "addFetch('/api/tiny/state', ['GET'], () => 1);"
            "addFetch('/api/tiny/save', ['POST'], () => (fs.writeFileSync(file, '{'), 1))",
            "warn",
            'row "tiny" failed',
        ),
    ],
    ids=["rejection in a Remote method", "no restart"],
)
def test_a_dead_host_fails_and_a_row_that_does_not_restart_warns(gate, plugin, body, outcome, message):
    result = gate(plugin(build_source(body)), "explore/routes")["explore/routes"]
    assert (result.outcome, message in result.message) == (outcome, True)


@pytest.mark.exhaustive
def test_a_long_poll_and_an_exit_under_any_name_pass(gate, plugin):
    body = """
      addFetch('/api/tiny/poll', ['GET', 'POST'], () => new Promise(() => {}))
      addFetch('/api/tiny/bye', ['DELETE'], () => void process.kill(process.pid))
      addFetch('/api/tiny/items', ['GET', 'POST'], async (request) =>
        request.method === 'GET' ? { items: [] } : (await request['json']()).title.trim())"""
    case_ids = ("lifecycle/route-errors", "explore/routes")
    assert gate(plugin(build_source(body)), *case_ids).outcomes == dict.fromkeys(case_ids, "pass")


@pytest.mark.exhaustive
def test_an_excluded_route_is_never_requested(gate, plugin):
    body = """
      addOpen('/tiny/danger', () => void Promise.reject(new Error('requested')))
      addFetch('/api/tiny/safe', ['GET'], () => 1)"""
    case_ids = ("lifecycle/route-errors", "lifecycle/routes", "explore/routes")
    result = gate(plugin(build_source(body), contract="explore: {exclude: {routes: [/tiny]}}"), *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "pass")


@pytest.mark.exhaustive
def test_what_a_command_stores_in_the_package_directory_is_lost(gate, plugin):
    source = """
        import fs from 'node:fs'
        export const inject = ['commands']
        export function apply(ctx) {
          const file = new URL('motto.txt', import.meta.url)
          ctx.commands.register({ name: 'motto', description: 'Show or set it', input: { hint: '[set <text>]' },
            handler({ rawInput }) {
              const [action, text] = rawInput.trim().split(' ')
              if (action === 'set' && text) fs.writeFileSync(file, text)
              return { kind: 'success', text: fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : 'none' }
            } })
        }
    """
    result = gate(plugin(source), "explore/update")["explore/update"]
    assert (result.outcome, result.findings[0].action.splitlines()[-3]) == ("fail", "- update")
