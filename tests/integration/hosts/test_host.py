"""What Python knows of a host comes from the bridge, never from text that a plugin can print."""

import time

import pytest

from dsh_conformance.hosts.faults import HostExitedError
from dsh_conformance.hosts.web_client import send_web_request
from support.live_host import start_host

IMITATES_THE_HOST = """
    console.log('dsh web: http://127.0.0.1:0/?token=wrong')
    console.error('dsh: fatal uncaught exception: only a log line')
    export const inject = ['commands']
    export function apply(ctx) {
      const command = (name, run) =>
        ctx.commands.register({ name, description: name, handler: () => (run(), { kind: 'success' }) })
      command('reject', () => void Promise.reject(new Error('boom')))
      command('throw', () => process.nextTick(() => { throw new Error('boom') }))
      ctx.effect(() => () => new Promise((resolve) => setTimeout(resolve, 500)))
    }
"""


@pytest.mark.host
@pytest.mark.parametrize("command", ["/reject", "/throw"])
@pytest.mark.exhaustive(but=["/reject"])
def test_only_an_uncaught_error_marks_the_host_as_exiting(run_context, plugin, command):
    with start_host(run_context, plugin(IMITATES_THE_HOST, contract="profiles: [web]"), profile="web") as host:
        assert "token=wrong" not in host.get_web_url()
        assert send_web_request(host, "GET", "/", None).status == 200
        assert not any("token=" in notice.message for notice in host.notices if notice.kind != "print")
        agent = host.agent()
        start_time = time.monotonic()
        agent.wait_until_idle()
        assert time.monotonic() - start_time < 9  # The wait for an exiting host is 10 s.
        with pytest.raises(HostExitedError, match="boom"):
            agent.command(command)


NEVER_RETURNS = """
    export const inject = ['commands']
    export const apply = (ctx) =>
      void ctx.commands.register({ name: 'export', description: 'Export', handler: () => new Promise(() => {}) })
"""


@pytest.mark.host
def test_a_timeout_names_the_command_and_the_limit(run_context, plugin):
    with start_host(run_context, plugin(NEVER_RETURNS)) as host:
        agent = host.agent()
        host.step_timeout_seconds = 1
        with pytest.raises(HostExitedError) as caught:
            agent.command("/export")
    assert str(caught.value) == 'command "/export" timed out after 1 s (DSH_CONFORMANCE_TIMEOUT)'
    assert caught.value.was_killed
