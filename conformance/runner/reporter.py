"""Collect the events of the pytest items into runs."""

from collections import defaultdict
from pathlib import Path
from typing import Protocol

import msgspec
lazy import pytest

from dsh_conformance.engine.job import Job, Plan
from dsh_conformance.runner.job_queue import JobEvent
from dsh_conformance.runner.jobs import create_aborted_run, list_case_ids_by_job
from dsh_conformance.system.errors import InfrastructureError, UsageError
from dsh_reports.model import Result, Run


class Progress(Protocol):
    def on_result(self, job: Job, result: Result) -> None: ...

    def on_run(self, run: Run) -> None: ...


class Reporter:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan, self.progress = plan, progress
        self.case_ids_by_job = list_case_ids_by_job(plan)
        self.runs: dict[int, Run] = {}
        self.usage_errors: list[str] = []
        """Of invalid targets. The other targets are still checked."""
        self.stopped_by: BaseException | None = None
        self._partial_results: defaultdict[int, list[Result]] = defaultdict(list)

    def handle_event(self, event: JobEvent) -> None:
        if event.is_usage_error and len({job.target for job in self.plan.jobs}) == 1:
            self._stop_session(UsageError(event.results[-1].message))
            return
        self._partial_results[event.job_index] += event.results
        for result in event.results:
            self.progress.on_result(self.plan.jobs[event.job_index], result)
        directory = Path(self.plan.options.output_directory)
        for path, content in event.files.items():
            if (file := (directory / path).resolve()).is_relative_to(directory):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        if event.is_usage_error:
            self.usage_errors.append(event.results[-1].message)
        if event.run:
            del self._partial_results[event.job_index]
            self.runs[event.job_index] = event.run
            self.progress.on_run(event.run)

    def abort_job(self, job_index: int, case_id: str, reason: str) -> None:
        """End a job that no worker will finish."""
        if job_index not in self.runs:
            result = Result(case_id, "error", reason)
            run = create_aborted_run(self.plan.jobs[job_index], [*self._partial_results[job_index], result])
            self.handle_event(JobEvent(job_index, [result], run))

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "call":
            return
        if (payload := dict(report.user_properties).get("event")) is None:
            self._stop_session(InfrastructureError(f"dsh-conformance itself failed:\n{report.longreprtext[-1500:]}"))
        else:
            self.handle_event(msgspec.json.decode(str(payload), type=JobEvent))

    def pytest_keyboard_interrupt(self) -> None:
        self.stopped_by = self.stopped_by or KeyboardInterrupt()

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        reason = excinfo.value
        if not isinstance(reason, InfrastructureError | OSError):
            reason = InfrastructureError(f"dsh-conformance itself failed:\n{str(excrepr)[-1500:]}")
        self.stopped_by = self.stopped_by or reason
        return True

    def _stop_session(self, reason: BaseException) -> None:
        self.stopped_by = self.stopped_by or reason
        self._session.shouldstop = "stopped"
