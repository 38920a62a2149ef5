"""Timers that end an idle host, and healthy timers that acceleration must not break."""

import pytest

pytestmark = pytest.mark.host

JOBS = """
    import { execFile, spawn } from 'node:child_process'
    import { readFile } from 'node:fs'
    import { setTimeout as sleep } from 'node:timers/promises'
    export function apply(ctx) {
      const runChild = (callback) => execFile('node', ['-e', 'setTimeout(() => {}, 200)'], callback)
      function schedule(job) {
        let isRunning = false
        const timer = setInterval(() => {
          if (isRunning) throw new Error('two runs overlap')
          isRunning = true
          return job(() => (isRunning = false))
        }, 3600_000)
        ctx.effect(() => () => clearInterval(timer))
      }
      %s
    }
"""


def test_a_timer_that_throws_after_ten_minutes(gate, plugin):
    source = """
        export function apply(ctx) {
          const timer = setInterval(async () => ctx.gone.ping(), 600000)
          ctx.effect(() => () => clearInterval(timer))
        }
    """
    result = gate(plugin(source), "lifecycle/idle")
    assert result.outcomes == {"lifecycle/idle": "fail"}
    assert result["lifecycle/idle"].findings[0].location == "index.js:2"


@pytest.mark.usefixtures("writable_tmp_path")
@pytest.mark.exhaustive
def test_jobs_that_never_overlap_in_real_time_pass_in_one_host(gate, plugin, tmp_path):
    jobs = f"""
      process.getBuiltinModule('fs').appendFileSync({str(tmp_path / "starts")!r}, '.')
      schedule(async (end) => {{ await new Promise(runChild); end() }})
      schedule(async (end) => {{ await sleep(60_000); await sleep(60_000); end() }})
      schedule((end) => {{ const run = Promise.reject(new Error('handled')); run.catch(end); return run }})
      schedule((end) => void readFile(import.meta.filename, () => setTimeout(end, 10_000)))
      schedule((end) => {{
        const guard = setTimeout(() => {{ throw new Error('the child timed out') }}, 30_000)
        runChild(() => (clearTimeout(guard), end()))
      }})"""
    assert gate(plugin(JOBS % jobs), "lifecycle/idle")["lifecycle/idle"].outcome == "pass"
    # One start mounts the plugin and one idles. A third would be the confirmation of a failure.
    assert (tmp_path / "starts").read_text() == ".."


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("let n = 0; schedule(async (end) => { await new Promise(runChild); end(); if (++n > 1) ctx.a.b() })", "fail"),
        ("schedule((end) => void setTimeout(() => ctx.a.b(), 60_000))", "fail"),
        ("spawn('node', ['-e', 'process.stdin.resume()']); setTimeout(() => ctx.a.b(), 600_000)", "fail"),
        (
            "const guard = setTimeout(() => ctx.a.b(), 60_000);"
            "execFile('node', ['-e', 'setTimeout(() => {}, 6000)'], () => clearTimeout(guard))",
            "warn",
        ),
    ],
    ids=["second run", "nested timeout", "beside a permanent child", "guard of a slow start"],
)
def test_faulty_timers_fail_and_the_timeout_of_a_slow_start_warns(gate, plugin, job, expected):
    case_result = gate(plugin(JOBS % job), "lifecycle/idle")["lifecycle/idle"]
    assert case_result.outcome == expected
    assert [finding.location for finding in case_result.findings] == ["index.js:15"]
    assert ("fired the timer before" in case_result.message) == (expected == "warn")
