"""Start a host with a plugin installed, for tests that drive it directly."""

from contextlib import closing, contextmanager

from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.job import Options, create_jobs
from dsh_conformance.fixtures.install import create_spec
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST


@contextmanager
def start_host(run_context, plugin_directory, version=DEFAULT_HOST, profile="base"):
    (job,) = create_jobs(str(plugin_directory), (version,))
    options = Options(output_directory=str(plugin_directory.parent / "out"))
    with closing(JobContext(run_context, job, options)) as context, create_spec(context, profile).create_home() as home:
        yield home.start()
