"""Timers whose work grows with the history, and timers that only look as if it did."""

import pytest

pytestmark = pytest.mark.host

PLUGIN = """
    import fs from 'node:fs'
    export const inject = ['sessionQuery', 'commands']
    export function apply(ctx) {
      const [ledger, activeTimes] = [ctx.get('dshHomePath')('ledger.jsonl'), new Map()]
      fs.appendFileSync(ledger, '')
      ctx.on('session/event', (session, event) => {
        activeTimes.set(session.id, Date.now())
        if (event.type === 'user/message') fs.appendFileSync(ledger, `${JSON.stringify(event)}\\n`)
      })
      const listIds = async () => (await ctx.sessionQuery.listSessions()).map(({ header }) => header.id)
      const readLogs = (ids) => Promise.all(ids.map((id) => ctx.sessionQuery.readSession(id)))
      const timers = []
      ctx.effect(() => () => timers.forEach(clearTimeout))
      %s
    }
"""

FAULTY = """timers.push(setInterval(async () => readLogs(await listIds()), 5000))
      const poll = () => timers.push(setTimeout(() => (fs.readFileSync(ledger), poll()), 2000))
      poll()
      const start = () => timers.push(setInterval(() => ctx.gone.ping(), 600_000))
      ctx.commands.register({ name: 'watch', description: 'Watch', handler: () => (start(), { kind: 'success' }) })"""

HEALTHY = """timers.push(setInterval(async () => (await listIds(), fs.statSync(ledger)), 5000))
      timers.push(setInterval(() => fs.readFileSync(import.meta.filename), 5000))
      timers.push(setInterval(async () => readLogs(await listIds()), 3600_000))
      const isRecent = (id) => Date.now() - activeTimes.get(id) < 600_000
      timers.push(setInterval(() => readLogs([...activeTimes.keys()].filter(isRecent)), 5000))"""


def test_polling_of_the_history_warns_and_a_timer_that_use_starts_may_not_throw(gate, plugin):
    result = gate(plugin(PLUGIN % FAULTY), "explore/idle-work")
    assert result.outcomes == {"explore/idle-work": "fail"}
    failure, *warnings = result["explore/idle-work"].findings
    assert (failure.location, "/watch" in failure.action) == ("index.js:17", True)
    assert {finding.location: finding.message for finding in warnings} == {
        "index.js:14": "while nothing changes, a timer reads the log of every conversation again every 5 s",
        "index.js:15": "while nothing changes, a timer reads or rewrites a growing file in full every 2 s",
    }


def test_cheap_polling_rare_jobs_and_reads_of_recent_conversations_pass(gate, plugin):
    assert gate(plugin(PLUGIN % HEALTHY), "explore/idle-work").outcomes == {"explore/idle-work": "pass"}
