"""Coverage survives each way in which a host or the plugin's modules end."""

from contextlib import closing
from dataclasses import replace

import pytest

from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.job import Options, create_jobs
from dsh_conformance.fixtures.coverage import measure_coverage
from dsh_conformance.fixtures.install import create_spec
from dsh_conformance.hosts.coverage import CoverageCollector

pytestmark = pytest.mark.host

SOURCE = """
    export const inject = ['commands']
    const actions = { beforeReload() {}, beforeKill() {}, beforeClose() {}, unmeasured() {}, spin() { for (;;); } }
    export function apply(ctx) {
      ctx.commands.register({ name: 'run', description: 'Run an action.', handler({ rawInput }) {
        rawInput.includes('spin') ? setImmediate(actions.spin) : actions[rawInput.trim()]()
        return { kind: 'success', text: 'ok' }
      } })
    }
"""


@pytest.fixture
def context(run_context, plugin):
    with closing(JobContext(run_context, create_jobs(str(plugin(SOURCE)))[0], Options())) as job_context:
        job_context.coverage = CoverageCollector()
        yield job_context


def list_uncovered_names(context):
    return {function.name for function in measure_coverage(context).summary.server.largest_uncovered}


def test_coverage_survives_a_reload_a_kill_and_a_close(context):
    with context.acquire_session(replace(create_spec(context, "base"), row_ids=("tiny",))) as session:
        session.get_agent().command("/run beforeReload")
        session.reload_plugin()
        session.host.bridge.get_memory_bytes(collect_garbage=True)
        assert session.host.take_coverage_gain() > 0
        session.get_agent().command("/run beforeReload")
        assert session.host.take_coverage_gain() == 0
        session.get_agent().command("/run beforeKill")
        session.stop_host(kill=True)
        session.get_agent("second").command("/run beforeClose")
    assert list_uncovered_names(context) == {"unmeasured", "spin"}


@pytest.mark.exhaustive
def test_an_unmeasured_host_adds_nothing(context):
    with context.acquire_session(replace(create_spec(context, "base"), measures_coverage=False)) as session:
        session.get_agent().command("/run unmeasured")
        assert session.host.take_coverage_gain() == 0
    assert {"unmeasured", "apply"} <= list_uncovered_names(context)


@pytest.mark.exhaustive
def test_a_blocked_host_can_be_killed_and_keeps_what_was_collected(context, monkeypatch):
    with context.acquire_session(create_spec(context, "base")) as session:
        host, agent = session.host, session.get_agent()
        host.take_coverage_gain()
        monkeypatch.setattr("dsh_conformance.hosts.coverage_probe._TIMEOUT_SECONDS", 0.5)
        host._connection.call("runCommand", {"conversationId": agent.id, "line": "/run spin", "images": []})
        assert not host.process.wait(1)
        assert host.take_coverage_gain() == 0
        host.kill()
        assert host.process.exit_code is not None
    assert "apply" not in list_uncovered_names(context)
