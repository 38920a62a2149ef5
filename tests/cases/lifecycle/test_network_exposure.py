import pytest

pytestmark = pytest.mark.host

ROUTES = """
    export const inject = ['webServer']
    export function apply(ctx) {
      const said = []
      ctx.on('session/event', (_, event) => void said.push(event))
      const route = (kind, path, handler) => ctx.effect(() => ctx.webServer.register({ kind, path, handler }))
      route('prefix', '/tiny', ({ url }, response) => {
        if (url !== '/tiny/log') return void response.writeHead(404).end()
        response.end(JSON.stringify(said))
      })
      route('exact', '/status', (_, response) => response.end('up'))
      route('exact', '/health', (_, response) => response.end('up'))
      route('exact', '/private', (request, response) => {
        response.statusCode = ctx.get('connection').requestRejection(request) ?? 200
        response.end()
      })
    }
"""


@pytest.mark.exhaustive
def test_routes_that_answer_without_a_login(gate, plugin):
    result = gate(plugin(ROUTES, contract="public-routes: [/health]"), "lifecycle/routes")
    assert result.outcomes == {"lifecycle/routes": "fail"}
    assert [(finding.level, finding.message) for finding in result["lifecycle/routes"].findings] == [
        ("fail", "/tiny/log gives the text of a conversation to anyone on this machine"),
        ("warn", "no login is needed for /status"),
    ]


@pytest.mark.parametrize(("on_error", "outcome"), [("", "fail"), (".on('error', () => {})", "warn")])
def test_a_fixed_port(gate, plugin, on_error, outcome):
    source = f"""
        import {{ createServer }} from 'node:net'
        export function apply(ctx) {{
          const server = createServer().listen(47123, '127.0.0.1'){on_error}
          ctx.effect(() => () => server.close())
        }}
    """
    result = gate(plugin(source), "lifecycle/ports")
    assert result.outcomes == {"lifecycle/ports": outcome}
    (finding,) = result["lifecycle/ports"].findings
    assert ("47123" in finding.message, finding.location) == (True, "index.js:3")


def test_a_port_on_every_interface(gate, plugin):
    source = """
        import { createServer } from 'node:net'
        export function apply(ctx) {
          const server = createServer((socket) => socket.destroy()).listen(0)
          ctx.effect(() => () => server.close())
        }
    """
    result = gate(plugin(source), "lifecycle/ports")
    assert result.outcomes == {"lifecycle/ports": "warn"}
    assert "other machines" in result["lifecycle/ports"].message
