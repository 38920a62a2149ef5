"""Run a plan under pytest, isolated from the user's own pytest settings."""

import os
from pathlib import Path

import psutil
lazy import pytest

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.engine.context import RunContext
from dsh_conformance.engine.job import Plan
from dsh_conformance.runner.job_queue import JobQueue
from dsh_conformance.runner.reporter import Progress, Reporter
from dsh_reports.model import Report, create_report
lazy from dsh_conformance.runner.collection import Collection
lazy from dsh_conformance.runner.controller import XdistController

_CONFIG_FILE = Path(__file__).resolve().with_name("pytest.ini")
_UNUSED_PLUGINS = ("cacheprovider", "terminal", "faulthandler", "doctest", "junitxml", "logging", "tmpdir", "stepwise")
_BYTES_PER_WORKER = 1500 << 20


def isolate_pytest() -> list[str]:
    """Drop pytest's environment variables, and return the arguments that disable its other settings."""
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    arguments = [f"--config-file={_CONFIG_FILE}", f"--rootdir={_CONFIG_FILE.parent}", "--noconftest", "--assert=plain"]
    return [*arguments, "--capture=no", "--disable-plugin-autoload", *(f"-pno:{name}" for name in _UNUSED_PLUGINS)]


def run_plan(
    plan: Plan, progress: Progress, worker_count: int | None = None, remotes: tuple[str, ...] = ()
) -> tuple[Report, list[str]]:
    """Return the report, and a usage error for each target that is not a plugin."""
    if worker_count is None:
        # Each worker needs a core, and memory for its hosts and a browser.
        capacity = min(os.cpu_count() or 1, psutil.virtual_memory().available // _BYTES_PER_WORKER)
        worker_count = 0 if remotes else max(1, capacity)
    local_count = min(len({job.target for job in plan.jobs}), worker_count)
    reporter = Reporter(plan, progress)
    case_ids_by_job = reporter.case_ids_by_job
    with RunContext(REGISTRY) as shared:
        if local_count > 1 or remotes:
            controller = XdistController(shared, reporter, local_count, remotes)
            pytest.main([*isolate_pytest(), *controller.build_arguments()], [reporter, controller])
        else:
            queue = JobQueue(shared, plan, case_ids_by_job)
            # Packing and installing overlap with the lazy import of pytest.
            queue.start_job(next(index for index, case_ids in enumerate(case_ids_by_job) if case_ids))
            pytest.main(isolate_pytest(), [reporter, Collection(queue)])
    if reporter.stopped_by:
        raise reporter.stopped_by
    for index, case_ids in enumerate(case_ids_by_job):
        reason = "no worker ran this job" if case_ids else "--only selects no case"
        reporter.abort_job(index, next(iter(case_ids), "run"), reason)
    return create_report([reporter.runs[index] for index in range(len(plan.jobs))]), reporter.usage_errors
