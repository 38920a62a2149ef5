"""The jobs of one process. They run one at a time, and each pytest item takes one event."""

import gc
from collections.abc import Callable, Generator
from pathlib import Path

from msgspec import Struct

from dsh_conformance.engine.context import RunContext
from dsh_conformance.engine.job import Job, Options, Plan
from dsh_conformance.runner.jobs import CaseFinished, create_aborted_run, run_job
from dsh_conformance.system.errors import UsageError, describe_internal_error
from dsh_conformance.system.printing import redact
from dsh_reports.model import Result, Run

FetchJob = Callable[[Job, Options], tuple[Job, Options]]
"""Copies a job's files to this machine, and returns the job and the options with the new paths."""


class JobEvent(Struct):
    """What the reporter receives, possibly from another process or machine."""

    job_index: int
    results: list[Result] = []
    run: Run | None = None
    """Set when the job has ended."""
    is_usage_error: bool = False
    files: dict[str, bytes] = {}
    """The run's tarball and artifacts, from a machine that does not share the staging directory."""


class JobQueue:
    def __init__(
        self,
        shared: RunContext,
        plan: Plan,
        case_ids_by_job: list[list[str]],
        thread_count: int = 0,
        fetch_job: FetchJob | None = None,
    ) -> None:
        self.case_ids_by_job = case_ids_by_job
        self._shared, self._plan, self._thread_count, self._fetch_job = shared, plan, thread_count, fetch_job
        self._current: tuple[Job, Generator[CaseFinished]] | None = None
        self._results: list[Result] = []
        self._ended_indexes: set[int] = set()

    def start_job(self, job_index: int) -> Generator[CaseFinished]:
        if not self._current:
            job, options = self._plan.jobs[job_index], self._plan.options
            if self._fetch_job:
                job, options = self._fetch_job(job, options)
            self._current = job, run_job(job, options, self._shared, self._thread_count)
            next(self._current[1])
        return self._current[1]

    def get_next_event(self, job_index: int, case_id: str) -> JobEvent:
        """Evaluate the job's next case, `case_id`. An exception ends only this job."""
        if job_index in self._ended_indexes:
            return JobEvent(job_index)
        job = self._plan.jobs[job_index]
        try:
            finished = next(self.start_job(job_index))
            event = JobEvent(job_index, finished.results, finished.run)
        except Exception as error:
            message = str(error) if isinstance(error, UsageError | OSError) else describe_internal_error(error)
            result = Result(case_id, "error", message)
            run = create_aborted_run(job, [*self._results, result])
            event = JobEvent(job_index, [result], run, isinstance(error, UsageError))
        self._results += event.results
        if event.run:
            event.files = self._take_files(event.run) if self._fetch_job else {}
            self._end_job(job_index)
        return redact(event)

    def _take_files(self, run: Run) -> dict[str, bytes]:
        files = {path: Path(self._plan.options.output_directory, path) for path in run.list_files()}
        contents = {path: file.read_bytes() for path, file in files.items() if file.is_file()}
        for file in files.values():
            file.unlink(missing_ok=True)
        return contents

    def _end_job(self, job_index: int) -> None:
        self._ended_indexes.add(job_index)
        current, self._current, self._results = self._current, None, []
        if not current:
            return
        current[1].close()
        next_jobs = self._plan.jobs[job_index + 1 : job_index + 2]
        if next_jobs and next_jobs[0].target != self._plan.jobs[job_index].target:
            self._shared.discard_package(current[0].target)
            # Records refer to each other, so reference counting alone does not free them.
            gc.collect()
