"""Services at hard-coded URLs, and the steps that inject faults."""

import pytest

from support.clients import SMALL_DEMO, build_client_source, write_client

pytestmark = pytest.mark.host

CLIENTS_SOURCE = """
    import { execFile } from 'node:child_process'
    import dns from 'node:dns'
    import http from 'node:http'
    import https from 'node:https'
    import { text } from 'node:stream/consumers'
    import { promisify } from 'node:util'
    import { Worker } from 'node:worker_threads'
    export const inject = ['commands']
    const get = (module, url, options = {}) => new Promise((resolve, reject) =>
      module.get(url, options, (response) => resolve(text(response))).on('error', reject))
    const clients = {
      fetch: async (url) => (await fetch(url)).text(),
      https: (url) => get(https, url),
      http: (url) => get(http, url),
      async pinned(url) {
        const { address } = await dns.promises.lookup(new URL(url).hostname)
        return get(https, url, { hostname: address, servername: new URL(url).hostname })
      },
      worker: (url) => new Promise((resolve, reject) => new Worker(
        `fetch('${url}').then((r) => r.text()).then((t) => require('node:worker_threads').parentPort.postMessage(t))`,
        { eval: true, execArgv: [] }).on('message', resolve).on('error', reject)),
      child: async (url) =>
        (await promisify(execFile)('node', ['-e', `fetch('${url}').then((r) => r.text()).then(console.log)`])).stdout,
    }
    export function apply(ctx) {
      ctx.commands.register({ name: 'get', description: 'Get a URL', input: { hint: 'client url' },
        handler({ rawInput }) {
          const [client, url] = rawInput.trim().split(' ')
          return clients[client](url).then((text) => ({ kind: 'success', text: text.trim() }),
            (error) => ({ kind: 'error', text: (error.cause ?? error).message }))
        } })
    }
"""
CLIENTS_CONTRACT = """
    services:
      rates: {url: https://api.example.test/v1, replies: [{path: /rates, text: seven}]}
      status: {url: https://api.example.test/v1/status, replies: [{path: /v1/status, text: up}]}
      plain: {url: "http://plain.example.test:8080", replies: [{text: plain}]}
    scenarios:
      every-client:
        - command: /get fetch $rates/rates?base=EUR
        - {expect: result, equals: seven}
        - command: /get https https://api.example.test/v1/rates
        - {expect: result, equals: seven}
        - command: /get pinned https://api.example.test/v1/rates
        - {expect: result, equals: seven}
        - command: /get worker https://api.example.test/v1/rates
        - {expect: result, equals: seven}
        - command: /get child https://api.example.test/v1/rates
        - {expect: result, equals: seven}
        - command: /get http http://plain.example.test:8080/x
        - {expect: result, equals: plain}
        - expect: requests
          of: rates
          count: 5
          contains: {path: /v1/rates, query: {base: EUR}, headers: {host: api.example.test}}
      longest-prefix:
        - command: /get fetch https://api.example.test/v1/status
        - {expect: result, equals: up}
        - command: /get fetch https://api.example.test/v10/rates
        - {expect: result, contains: no reply}
        - {expect: requests, of: rates, absent: true}
      refusal:
        - {serve: rates, replies: [{refuse: true}, {text: back}]}
        - command: /get fetch https://api.example.test/v1/rates
        - {expect: error, equals: "connect ECONNREFUSED api.example.test:443"}
        - command: /get fetch https://api.example.test/v1/rates
        - {expect: result, equals: back}
      undeclared-url:
        - {serve: "https://other.example.test", replies: [{text: other}]}
        - command: /get fetch https://other.example.test/a
        - {expect: result, equals: other}
        - {expect: requests, of: "https://other.example.test", count: 1}
      other-addresses-stay-blocked:
        - command: /get fetch https://other.example.test/a
        - {expect: error, contains: blocked by dsh-conformance}
        - command: /get fetch https://api.example.test:8443/v1/rates
        - {expect: error, contains: blocked by dsh-conformance}
"""


def test_a_hard_coded_url_is_answered_for_every_client(gate, plugin):
    result = gate(plugin(CLIENTS_SOURCE, contract=CLIENTS_CONTRACT), "scenario")
    assert list(result.outcomes.values()) == ["pass"] * 5


@pytest.mark.exhaustive
def test_a_hard_coded_url_is_answered_for_the_page(gate, tmp_path):
    client = build_client_source("""
        const load = (url) => fetch(url, { method: 'POST', body: '{"base": "EUR"}',
          headers: { authorization: 'Bearer k', 'content-type': 'application/json' } }).then((r) => r.text())
        fill('conversation.input.dock', () => {
          const [text, setText] = React.useState('none')
          const show = (url) => load(url).then(setText, () => setText('offline'))
          return h('p', null, `rate: ${text}`,
            h('button', { onClick: () => setTimeout(() => show('https://api.example.test/v1/rates'), 500) }, 'Load'),
            h('button', { onClick: () => show('https://other.example.test/') }, 'Other'))
        })
    """)
    contract = """
services:
  rates: {url: https://api.example.test/v1, replies: [{text: seven, delay: 0.1}, {refuse: true}]}
scenarios:
  page:
    - say: Hello
    - click: Load
    - {expect: requests, of: rates, contains: {method: POST, body: {base: EUR}, headers: {authorization: Bearer k}}}
    - {expect: page, contains: "rate: seven"}
    - click: Load
    - {expect: page, contains: "rate: offline"}
    - {serve: "https://other.example.test", replies: [{text: eight}]}
    - click: Other
    - {expect: page, contains: "rate: eight"}
"""
    result = gate(write_client(tmp_path / "plugin", client, contract=SMALL_DEMO + contract), "scenario")
    assert result.outcomes == {"scenario/page": "pass"}


WRITERS_SOURCE = """
    import fs from 'node:fs'
    import { writeFile } from 'node:fs/promises'
    import { finished } from 'node:stream/promises'
    import { promisify } from 'node:util'
    export const inject = ['commands']
    export async function apply(ctx) {
      const path = ctx.get('dshHomePath')('data.txt')
      const handle = await fs.promises.open(`${path}.log`, 'a')
      ctx.effect(() => () => handle.close())
      const writers = {
        sync: () => fs.writeFileSync(path, 'new'),
        callback: () => promisify(fs.appendFile)(path, 'new'),
        promise: () => writeFile(path, 'new'),
        stream: () => finished(fs.createWriteStream(path).end('new')),
        handle: () => handle.write('new'),
        descriptor: () => fs.writeSync(handle.fd, 'new'),
        rename: () => writeFile(`${path}.tmp`, 'new').then(() => fs.renameSync(`${path}.tmp`, path)),
      }
      ctx.commands.register({ name: 'write', description: 'Write', input: { hint: 'api' },
        async handler({ rawInput }) {
          try { await writers[rawInput.trim()]() } catch (error) { return { kind: 'error', text: error.code } }
          return { kind: 'success', text: 'written' }
        } })
    }
"""


@pytest.mark.exhaustive
def test_one_write_fails_in_every_api(gate, plugin, short_expect_timeout):
    scenarios = "".join(
        f"""
          {api}:
            - files: {{$DSH_HOME/data.txt: old}}
            - fail-write: {"rename" if api == "rename" else "any"}
            - say: The host writes its log in this turn.
            - command: /write {api}
            - {{expect: error, equals: EIO}}
            - {{expect: file, of: $DSH_HOME/data.txt, equals: old}}
            - command: /write {api}
            - {{expect: result}}"""
        for api in ("sync", "callback", "promise", "stream", "handle", "descriptor", "rename")
    )
    contract = f"""
        scenarios:{scenarios}
          no-such-write: [{{fail-write: write, of: other.txt}}, {{command: /write sync}}, {{expect: result}}]
    """
    result = gate(plugin(WRITERS_SOURCE, contract=contract), "scenario")
    assert list(result.outcomes.values()) == ["pass"] * 7 + ["fail"]
    assert "the plugin made no write that matches" in result["scenario/no-such-write"].findings[0].message
