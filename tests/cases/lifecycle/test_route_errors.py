"""A route handler that throws fails, whichever API registered it and whichever status the host sends."""

import re
import socket

import pytest

pytestmark = pytest.mark.host

FAULTY = """
    export const inject = ['webServer', 'connection']
    export function apply(ctx) {
      const add = (route) => ctx.effect(() => ctx.webServer.register(route))
      add({ kind: 'exact', path: '/exact', handler: (request) => request.user.name })
      add({ kind: 'prefix', path: '/prefix', handler: () => Promise.reject('no text') })
      ctx.effect(() => ctx.webServer.registerUpgrade({ path: '/socket', handler() { throw new Error('no upgrade') } }))
      const fetch = async (request) => Response.json(request.session.id)
      ctx.connection.fetch.register({ path: '/api/tiny/status', methods: ['GET'], requestBody: 'buffered', fetch })
      add({ kind: 'exact', path: '/anonymous', handler: ({ headers }, response) => response.end(headers.cookie.at(0)) })
    }
"""

HEALTHY = """
    import { json } from 'node:stream/consumers'
    export function apply(root) {
      root.inject(['webServer', 'connection'], (ctx) => {
        const add = (path, handler) => ctx.effect(() => ctx.webServer.register({ kind: 'exact', path, handler }))
        const addFetch = (path, method, fetch) =>
          ctx.connection.fetch.register({ path, methods: [method], requestBody: 'buffered', fetch })
        add('/refuses', (_, response) => response.writeHead(400).end())
        add('/save', async (request, response) => response.end((await json(request)).name))
        addFetch('/api/tiny/unavailable', 'GET', () => new Response('try later', { status: 500 }))
        addFetch('/api/tiny/save', 'POST', async (request) => Response.json((await request.json()).name))
        addFetch('/api/tiny/upstream', 'GET', () => fetch('http://127.0.0.1:%d').catch(() => { throw Error() }))
      })
    }
"""


def test_a_throw_in_each_kind_of_route_fails(gate, plugin):
    result = gate(plugin(FAULTY), "lifecycle/route-errors")
    assert result.outcomes == {"lifecycle/route-errors": "fail"}
    findings = result["lifecycle/route-errors"].findings
    assert {re.findall(r"GET ([\w/]+)", finding.action)[0]: finding.location for finding in findings} == {
        "/exact": "index.js:4",
        "/prefix": "index.js:3",
        "/socket": "index.js:6",
        "/api/tiny/status": "index.js:7",
        "/anonymous": "index.js:9",
    }
    assert [finding.location for finding in findings if "login: false" in finding.action] == ["index.js:9"]


def test_error_responses_other_methods_and_a_blocked_network_pass(gate, plugin):
    with socket.create_server(("127.0.0.1", 0)) as foreign_server:
        result = gate(plugin(HEALTHY % foreign_server.getsockname()[1]), "lifecycle/route-errors")
    assert result.outcomes == {"lifecycle/route-errors": "pass"}
    assert "/api/tiny/save" in result.run.discovered["routes"]
