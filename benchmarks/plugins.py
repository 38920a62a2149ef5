"""Plugins of a given size, for the benchmarks to gate."""

import json
from pathlib import Path

HOST_SOURCE = """
import fs from 'node:fs'
import z from '@deepseek-ai/schemastery'
const { tools, settings, broken } = %s
const VALUES = ['low', 'high', 'off']
const names = Array.from({ length: settings }, (_, index) => `s${index}`)
export const inject = ['systemPrompt', 'tools']
export const Config = z.object(Object.fromEntries(names.map((name) => [name, z.union(VALUES).volatile()])))

function saved(name) {
  try { return JSON.parse(fs.readFileSync(`${process.env.XDG_CONFIG_HOME}/${name}.json`, 'utf8')).value } catch {}
}

export function apply(ctx, config) {
  ctx.systemPrompt.section({ name: 'sample', order: 700, text: 'Prefer short answers.' })
  for (let index = 0; index < tools; index++) {
    ctx.tools.register({
      name: `sample_${index}`, description: 'Repeats a word.', execute: async ({ word = '' }) => word,
      parameters: { type: 'object', properties: { word: { type: 'string' } } },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
    })
  }
  const command = (name, handler) => ctx.inject(['commands'], ({ commands }) => {
    commands.register({ name, description: 'A sample.', handler })
  })
  command('sample', () => ({ kind: 'success', text: broken ? null.text : 'Hello.' }))
  for (const name of names) {
    const chosen = new Map()
    const sources = (id) => [chosen.get(id), config[name].get(), process.env[name.toUpperCase()], saved(name), 'low']
    const text = ({ agent }) => `${name} is ${sources(agent?.id).find((value) => VALUES.includes(value))}.`
    ctx.systemPrompt.section({ name, order: 701, text })
    command(name, ({ agent, rawInput }) => {
      const value = rawInput.trim()
      if (value !== 'reset' && !VALUES.includes(value)) return { kind: 'error', text: 'No such value.' }
      chosen.set(agent.id, value)
      return { kind: 'success' }
    })
  }
}
"""

CLIENT_SOURCE = """
window.__ModuleLoader__.load({ id: %s, factory(require) {
  const { createElement } = require('react')
  const slots = ['settings.section', 'settings.plugins.tab', 'conversation.input.dock', 'sidebar.footer.action']
  return { inject: ['slots'], apply(ctx) {
    for (const name of slots) {
      const Sample = () => (%s && name === slots[0] ? null.x : createElement('p', null, 'A sample'))
      ctx.slots.inject(name, () => ctx.slots.register({ name, id: 'sample', label: () => 'Sample' }, Sample))
    }
  } }
} })
"""


def write_plugin(directory: Path, *, tools=1, files=0, settings=0, scenarios=0, client=False, broken=False) -> Path:
    manifest = {"name": directory.name, "version": "1.0.0", "type": "module", "exports": {".": "./index.js"}}
    manifest["dsh"] = {"bundle": {"patch": "./cordis.patch.yml"}}
    contents = {
        "index.js": HOST_SOURCE % json.dumps({"tools": tools, "settings": settings, "broken": broken and not client}),
        "cordis.patch.yml": json.dumps([{"insert": [{"id": directory.name, "name": directory.name}]}]),
        **{f"data/{index // 100}/{index}.txt": str(index) for index in range(files)},
    }
    if client:
        manifest["dsh"]["client"] = {"platform": "web"}
        manifest["exports"] |= {"./client": "./client.js", "./package.json": "./package.json"}
        contents["client.js"] = CLIENT_SOURCE % (json.dumps(directory.name), json.dumps(broken))
    ten_steps = [{"command": "/sample"}, {"expect": "result", "contains": "Hello"}]
    ten_steps += [{"say": "Hello"}, {"expect": "prompt", "contains": "short answers"}] * 4
    contract = {
        "settings": {f"s{index}": _build_setting(f"s{index}") for index in range(settings)},
        "scenarios": {f"n{index}": ten_steps for index in range(scenarios)},
    }
    if settings or scenarios:
        contents["conformance.yml"] = json.dumps(contract)
    for name, text in {**contents, "package.json": json.dumps(manifest)}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")
    return directory


def _build_setting(name: str) -> dict:
    values = ["low", "high", "off"]
    return {
        "values": values,
        "observe": {"prompt": {value: f"{name} is {value}." for value in values}},
        "sources": [
            {"session": {"set": f"/{name} {{value}}", "reset": f"/{name} reset"}},
            {"config": name},
            {"env": name.upper()},
            {"file": {"path": f"$XDG_CONFIG_HOME/{name}.json", "key": "value"}},
            {"default": "low"},
        ],
        "survives": ["compaction", "settings-save"],
    }
