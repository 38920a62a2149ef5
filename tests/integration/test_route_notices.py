from contextlib import closing

import pytest

from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.job import Options, create_jobs
from dsh_conformance.fixtures.install import create_spec
from dsh_conformance.hosts.web_client import send_web_request


@pytest.mark.host
@pytest.mark.exhaustive
@pytest.mark.parametrize("prefix", ["", "link:"])
def test_a_host_without_instrumentation_reports_post_and_rpc_handlers(run_context, plugin, tmp_path, prefix):
    source = """
        export const inject = ['webServer', 'connection']
        export function apply(ctx) {
          const fetch = async (request) => Response.json((await request.json()).name.trim())
          ctx.connection.fetch.register({ path: '/api/tiny/items', methods: ['POST'], requestBody: 'buffered', fetch })
          ctx.root.connection.rpc.handle('/tiny', (endpoint) => { throw new Error(`cannot ${endpoint}`) })
        }
    """
    (job,) = create_jobs(f"{prefix}{plugin(source)}", ())
    rpc_request = {"type": "client-request", "rpcId": "1", "method": "list", "payload": {}}
    with (
        closing(JobContext(run_context, job, Options(output_directory=str(tmp_path / "out")))) as context,
        context.acquire_session(create_spec(context, "web")) as session,
    ):
        host = session.host
        assert send_web_request(host, "POST", "/api/tiny/items", {}).status == 400
        assert send_web_request(host, "POST", "/tiny/list", rpc_request).status == 500
        host.assert_alive()
        errors = [(n.message, host.home.find_plugin_location(n.stack)) for n in host.notices if n.kind == "route-error"]
    assert errors == [
        ("POST /api/tiny/items: Cannot read properties of undefined (reading 'trim')", "index.js:3"),
        ("POST /tiny/list: cannot list", "index.js:5"),
    ]
