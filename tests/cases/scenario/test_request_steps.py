import pytest

pytestmark = [pytest.mark.host, pytest.mark.exhaustive]

SOURCE = """
    import { readFileSync } from 'node:fs'
    export const inject = ['webServer', 'connection']
    export function apply(ctx) {
      const reasons = new Set()
      ctx.on('approval/request', ({ reason }, next) => {
        reasons.add(reason)
        return next().finally(() => reasons.delete(reason))
      }, { prepend: true })
      const { version } = JSON.parse(readFileSync(new URL('package.json', import.meta.url)))
      ctx.effect(() => ctx.webServer.register({ kind: 'prefix', path: '/tiny', handler(request, response) {
        if (request.url === '/tiny/poll') return
        const isLoggedIn = !ctx.connection.requestRejection(request)
        const { url, headers } = request
        response.end(JSON.stringify({ isLoggedIn, version, reasons: [...reasons], url, ...headers }))
      } }))
    }
"""
CONTRACT = """
    scenarios:
      options:
        - {request: "/tiny/$CONVERSATION_ID", login: false, headers: {X-Token: abc}}
        - {expect: result, contains: {isLoggedIn: false, x-token: abc, url: /tiny/session-}}
        - {request: /tiny/poll, within: 0.1}
        - {expect: error, contains: no response}
        - {say: Deploy, model: [{call: conformance_echo, with: {ask: true, text: because}}], approve: later}
        - request: /tiny
        - {expect: result, contains: {isLoggedIn: true, reasons: [because], version: 1.0.0}}
        - say: Never mind
        - request: /tiny
        - {expect: result, field: reasons, count: 0}
        - update
        - request: /tiny
        - {expect: result, field: version, equals: 1.0.1}
"""


def test_request_options_a_pending_approval_and_an_update(gate, plugin):
    assert gate(plugin(SOURCE, contract=CONTRACT), "scenario/options").outcomes == {"scenario/options": "pass"}
