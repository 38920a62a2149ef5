import * as fs from 'node:fs'
import { dshHomePath } from '@deepseek-ai/dsh-home-paths'

export const inject = ['commands']

const file = dshHomePath('notes.jsonl')
const load = () => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : '')
const store = (line) => fs.appendFileSync(file, line)

export function apply(ctx) {
  ctx.commands.register({
    name: 'note',
    description: 'Keep a note, or list them',
    input: { hint: '[text]' },
    handler({ rawInput }) {
      if (rawInput.trim()) store(`${JSON.stringify({ text: rawInput.trim() })}\n`)
      const notes = load().split('\n').filter(Boolean).map((line) => JSON.parse(line).text)
      return { kind: 'success', text: notes.join(', ') || 'No notes.' }
    },
  })
}
