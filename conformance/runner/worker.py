"""The pytest plugin of an xdist worker, on this machine or another."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec import Struct
from msgspec.structs import replace

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.engine.context import RunContext
from dsh_conformance.engine.job import Plan
from dsh_conformance.runner.collection import Collection
from dsh_conformance.runner.job_queue import JobQueue
from dsh_conformance.runner.transfer import Receiver


class WorkerConfig(Struct):
    plan: Plan
    case_ids_by_job: list[list[str]]
    temp_directory: str = ""
    """For a local worker. The controller removes it, even if the worker is killed."""
    thread_count: int = 0


def get_code_digest() -> str:
    """Return a hash of this package's source, to compare the installs on two machines."""
    files = (file for pattern in ("*.py", "*.js") for file in Path(__file__).parents[1].rglob(pattern))
    return hashlib.sha256("".join(sorted(file.read_text("utf-8") for file in files)).encode()).hexdigest()


def pytest_configure(config: pytest.Config) -> None:
    worker_input: dict[str, Any] = config.workerinput  # type: ignore[attr-defined]
    worker = msgspec.json.decode(worker_input["config"], type=WorkerConfig)
    if worker.temp_directory:
        os.environ |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), worker.temp_directory)
        os.environ.pop("PYTHONSAFEPATH", None)
    shared = RunContext(REGISTRY, Path(worker.temp_directory) if worker.temp_directory else None)
    config.add_cleanup(shared.close)
    plan, receiver = worker.plan, None
    if not worker.temp_directory:
        output_directory = str(shared.temp_scope.create_child_scope().root)
        plan = replace(plan, options=replace(plan.options, output_directory=output_directory))
        receiver = Receiver(worker_input["archives"], shared)
    queue = JobQueue(shared, plan, worker.case_ids_by_job, worker.thread_count, receiver)
    config.pluginmanager.register(Collection(queue))
