"""Write tiny plugins that have a client half."""

import textwrap

from support.plugins import write_plugin

# One short conversation starts faster than the built-in data, and is all that most tests need.
SMALL_DEMO = """\
demo:
  conversations:
    - {title: Tidy the notes, project: notes, at: 2026-01-05 09:00, turns: [{say: Tidy up., model: [{reply: OK}]}]}
"""

_INSPECTION_NAMES = "load inject slots render errors unload shown network internals accessibility overflow"
INSPECTION_CASE_IDS = [f"ui/{name}" for name in _INSPECTION_NAMES.split()]
SNAPSHOT_CASE_IDS = ["ui/aria-snapshot", "ui/pixel-snapshot", "ui/model-snapshot"]
PASSIVE_CASE_IDS = [*INSPECTION_CASE_IDS, *SNAPSHOT_CASE_IDS]
"""The cases of the group that operate no control."""

DOCK_ENTRY = "fill('conversation.input.dock', () => h('p', null, 'All is well'))"
BODY_LINE = 5
"""The line of client.js on which `body` begins."""


def build_client_source(body=DOCK_ENTRY, *, id="tiny", inject=("slots",), prelude=""):
    return (
        f"window.__ModuleLoader__.load({{ id: {id!r}, factory(require) {{\n"
        f"  const React = require('react'), h = React.createElement; {prelude}\n"
        f"  return {{ inject: {list(inject)}, apply(ctx) {{\n"
        "    const fill = (name, component, more) => "
        "ctx.slots.inject(name, () => ctx.slots.register({ name, id: 'tiny', key: 'tiny', ...more }, component))\n"
        f"{textwrap.dedent(body).strip()}\n"
        "  } }\n"
        "} })\n"
    )


def write_client(directory, client, *, contract=SMALL_DEMO, source="export function apply() {}", **manifest):
    return write_plugin(
        directory,
        source,
        files={"client.js": client},
        contract=contract,
        exports={".": "./index.js", "./client": "./client.js", "./package.json": "./package.json"},
        dsh={"bundle": {"patch": "./cordis.patch.yml"}, "client": {"platform": "web"}},
        **manifest,
    )


REQUIRED_CONFIG_SOURCE = """
    import z from '@deepseek-ai/schemastery'
    export const Config = z.object({ region: z.union(['eu', 'us']).required() })
    export function apply(ctx, config) {
      ctx.inject(['connection'], ({ connection }) => connection.fetch.register({ path: '/api/tiny/region',
        methods: ['GET'], requestBody: 'buffered', fetch: async () => Response.json(config.region) }))
    }
"""
REQUIRED_CONFIG_CLIENT = build_client_source("""
    fetch('/api/tiny/region').then((response) => response.json())
      .then((region) => fill('conversation.input.dock', () => h('p', null, region), { id: 'configured' }))
""")
"""It registers its surface only if REQUIRED_CONFIG_SOURCE has loaded."""

STORE_SOURCE = """
    import fs from 'node:fs'
    import path from 'node:path'
    export const inject = ['connection', 'tools', 'commands']
    export function apply(ctx) {
      STATEMENTS
      const file = FILE
      const defaults = { greeting: 'Hello', retries: 3, tone: 'warm', sound: false, size: 'Small', code: 'AB-12' }
      const load = () => ({ ...defaults, ...(fs.existsSync(file) && JSON.parse(fs.readFileSync(file, 'utf8'))) })
      const register = (name, methods, fetch) =>
        ctx.connection.fetch.register({ path: `/api/tiny/${name}`, methods, requestBody: 'buffered', fetch })
      register('store', ['GET', 'POST'], async (request) => {
        const changes = request.method === 'POST' && await request.json()
        if (changes && !/^[A-Z]{2}-[0-9]+$/.test(changes.code ?? 'AB-1')) {
          return Response.json({ error: 'The code must look like AB-12.' }, { status: 400 })
        }
        if (changes) fs.writeFileSync(file, JSON.stringify({ ...load(), ...changes }))
        return Response.json(load())
      })
      register('export', ['POST'], async (request) => Response.json((await request.json()).rows.length))
    }
"""


def build_store_source(file="ctx.get('dshHomePath')('tiny.json')", statements=""):
    """A host half that keeps settings in the JavaScript expression `file`, and validates the field `code`."""
    return STORE_SOURCE.replace("FILE", file).replace("STATEMENTS", statements)


FORM_HELPERS = """
    const { useEffect, useState } = React
    const post = (name, body) => fetch(`api/tiny/${name}`, { method: 'POST', body: JSON.stringify(body) })
    const button = (name, onClick, more) => h('button', { type: 'button', onClick, ...more }, name)
    function useStore() {
      const [values, setValues] = useState(null)
      useEffect(() => void fetch('api/tiny/store').then((response) => response.json()).then(setValues), [])
      const bind = (label, key, type = 'text') => ({ 'aria-label': label, type,
        [type === 'checkbox' ? 'checked' : 'value']: values[key],
        onChange: ({ target }) =>
          setValues({ ...values, [key]: type === 'checkbox' ? target.checked : target.value }) })
      return [values, bind, setValues]
    }
"""
"""For a client of `build_store_source`."""


def write_form_client(directory, body, source=None, contract=""):
    client = build_client_source(textwrap.dedent(FORM_HELPERS) + textwrap.dedent(body))
    contract = f"{SMALL_DEMO}profiles: [web]\n{contract}"
    return write_client(directory, client, source=source or build_store_source(), contract=contract)
