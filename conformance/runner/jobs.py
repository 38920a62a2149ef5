"""Run one job, and report its progress as events."""

import shutil
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.contract.root import PLATFORM
from dsh_conformance.engine.artifacts import stage_artifact
from dsh_conformance.engine.context import JobContext, RunContext
from dsh_conformance.engine.evaluator import Evaluator
from dsh_conformance.engine.job import Job, Options, Plan
from dsh_conformance.engine.known_failures import KnownFailures, set_verdict
from dsh_conformance.engine.scheduler import get_default_thread_count, schedule_cases
from dsh_conformance.fixtures.coverage import measure_coverage
from dsh_conformance.hosts.coverage import CoverageCollector
from dsh_conformance.system.errors import UsageError
from dsh_reports.model import Coverage, Plugin, Result, Run


class CaseFinished(Struct):
    results: list[Result] = []
    """The case's result, after those of any unselected cases whose failure explains it."""
    run: Run | None = None
    """Set for the last case of the job."""


def list_case_ids_by_job(plan: Plan) -> list[list[str]]:
    """Raises UsageError for an --only entry that matches no case of any job."""
    only, contracts = plan.options.only, [job.load_contract() for job in plan.jobs]
    case_ids_by_job = [[case.id for case in REGISTRY.select_cases(contract, only)] for contract in contracts]
    matches = {*(case_id, case_id.partition("/")[0]) for case_ids in case_ids_by_job for case_id in case_ids}
    if entry := next((entry for entry in only if entry not in matches), None):
        scenarios = sorted({*contract.scenarios for contract in contracts})
        hint = format_suggestion(entry.rpartition("/")[2], scenarios, "scenarios")
        raise UsageError(f'--only "{entry}" matches no case. {hint}')
    return case_ids_by_job


def run_job(job: Job, options: Options, shared: RunContext, thread_count: int = 0) -> Generator[CaseFinished]:
    """Yield an empty event once the work has started, and then one event for each selected case."""
    with closing(JobContext(shared, job, options)) as context:
        context.coverage = CoverageCollector()
        cases = REGISTRY.select_cases(context.contract, options.only)
        selected_ids = {case.id for case in cases}
        scheduler = schedule_cases(cases, context, thread_count or get_default_thread_count())
        evaluator, run = Evaluator(context, scheduler.wait_for), context.run
        known_failures, reported_ids = KnownFailures(evaluator), set(selected_ids)
        try:
            yield CaseFinished()
            for case in cases:
                result = evaluator.evaluate_case(case)
                unreported = (cause for cause in evaluator.results.values() if cause.case not in reported_ids)
                causes = [cause for cause in unreported if cause.outcome in ("fail", "error")]
                reported_ids |= {cause.case for cause in causes}
                results = [known_failures.apply(result) for result in (*causes, result)]
                results += known_failures.find_invalid_entries() if case is cases[-1] else []
                run.results += results
                if case is cases[-1]:
                    _finish_run(context, evaluator, selected_ids)
                yield CaseFinished(results, run if case is cases[-1] else None)
        finally:
            scheduler.cancel()


def create_aborted_run(job: Job, results: list[Result]) -> Run:
    run = Run(Plugin(), job.version, results=results, target=job.target.raw_text, platform=PLATFORM)
    run.contract = job.contract_name
    set_verdict(run, [])
    return run


def _finish_run(context: JobContext, evaluator: Evaluator, selected_ids: set[str]) -> None:
    run, output_directory = context.run, Path(context.options.output_directory)
    if (pack_result := evaluator.results.get("tarball/pack")) and pack_result.outcome == "pass":
        package = context.package
        path = f"tarballs/{package.name.removeprefix('@').replace('/', '-')}-{package.sha256[:12]}.tgz"
        (output_directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(package.tarball, output_directory / path)
        is_private = bool(package.get_field("private"))
        run.plugin = Plugin(package.name, package.version, package.sha256, path, private=is_private)
    run.platform, run.plugin.source, run.contract = PLATFORM, context.job.target.kind, context.job.contract_name
    if context.coverage and context.coverage.flush_callbacks:
        record = measure_coverage(context)
        details = stage_artifact(context, "coverage", "functions.json", msgspec.json.encode(record.files))
        run.coverage = Coverage(record.summary.server, record.summary.client, details.path)
    set_verdict(run, selected_ids)
