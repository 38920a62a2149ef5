"""pytest fixtures for authors' own tests. They load only when asked for: `pytest -p dsh_conformance.testing`."""

from collections.abc import Iterator

import pytest

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.engine.context import JobContext, RunContext
from dsh_conformance.engine.evaluator import Evaluator
from dsh_conformance.engine.job import Job, Options, create_jobs
from dsh_conformance.fixtures.startup import require_mounted
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.host import Host
from dsh_conformance.system.errors import UsageError
from dsh_fakes.agent import FakeAgent
from dsh_fakes.model import FakeModel
from dsh_reports.terminal import format_details


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dsh-conformance")
    group.addoption("--dsh-plugin", metavar="TARGET", help="The plugin to test. Default: pytest's root directory.")
    group.addoption("--dsh-host", action="append", default=[], metavar="VERSION|PATH", help="As for `check --host`.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test runs once on each host that the command line, or else the contract, requires."""
    if "dsh_job" in metafunc.fixturenames:
        target = metafunc.config.getoption("dsh_plugin") or str(metafunc.config.rootpath)
        try:
            jobs = create_jobs(target, tuple(metafunc.config.getoption("dsh_host")))
        except UsageError as error:
            pytest.fail(str(error), pytrace=False)
        metafunc.parametrize("dsh_job", jobs, ids=[job.version for job in jobs], scope="session")


@pytest.fixture(scope="session")
def dsh_run_context() -> Iterator[RunContext]:
    with RunContext(REGISTRY) as run_context:
        yield run_context


@pytest.fixture(scope="session")
def dsh_job_context(dsh_run_context: RunContext, dsh_job: Job) -> JobContext:
    """The plugin, packed and installed once, and seen to mount."""
    context = JobContext(dsh_run_context, dsh_job, Options(output_directory=str(dsh_run_context.temp_scope.root)))
    evaluator = Evaluator(context)
    if (result := evaluator.evaluate_case(REGISTRY.find_case("tarball/mount"))).outcome not in ("pass", "warn"):
        pytest.fail(format_details(evaluator.results.get(result.blocked_by, result)), pytrace=False)
    dsh_run_context.pool.close_sessions(require_mounted(context).first_spec)
    return context


@pytest.fixture
def dsh_home(dsh_job_context: JobContext, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Home]:
    """A temporary user account with the plugin installed. `dsh_home.start()` starts a host in it."""
    with dsh_job_context.acquire_session(require_mounted(dsh_job_context).spec) as session:
        session.home.writable_directories.append(tmp_path_factory.getbasetemp())
        yield session.home


@pytest.fixture
def dsh_model() -> FakeModel:
    """The scripted model of `dsh_host`. `dsh_model.requests` is all that it has received."""
    return FakeModel()


@pytest.fixture
def dsh_host(dsh_home: Home, dsh_model: FakeModel) -> Host:
    """A running host of this test's own."""
    return dsh_home.start(model=dsh_model)


@pytest.fixture
def dsh_agent(dsh_host: Host) -> FakeAgent:
    """A new conversation on `dsh_host`."""
    return dsh_host.agent()
