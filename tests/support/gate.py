"""Run the gate: in this process through the production runner, or as the command that users type."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from dsh_conformance.engine.job import Options, create_jobs
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.runner.jobs import run_job
from dsh_reports.model import Run
from dsh_reports.terminal import format_details

COMMAND = [sys.executable, "-m", "dsh_conformance"]


@dataclass
class GateResult:
    run: Run

    @property
    def outcomes(self):
        """The outcome of every case that was selected, by case id."""
        return {result.case: result.outcome for result in self.run.results}

    @property
    def findings(self):
        """The outcomes fail, warn and error. Use it only beside an assertion that the case under test ran."""
        return {case: outcome for case, outcome in self.outcomes.items() if outcome in ("fail", "warn", "error")}

    def __getitem__(self, case_id):
        return next(result for result in self.run.results if result.case == case_id)

    def __repr__(self):
        return "\n".join([*(format_details(self[case_id]) for case_id in self.findings), str(self.outcomes)])


def run_gate(run_context, output_directory, target, *only, host=None, older_hosts=(), **options):
    job, *_ = create_jobs(str(target), (host or DEFAULT_HOST, *older_hosts) if host or older_hosts else ())
    *_, last_event = run_job(job, Options(only=only, output_directory=str(output_directory), **options), run_context)
    result = GateResult(last_event.run)
    print(result)
    return result


def run_cli(*arguments, cwd, env=None):
    command, env = [*COMMAND, *map(str, arguments)], {**os.environ, **(env or {})}
    process = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=900)
    print(process.stdout, process.stderr)
    assert "Traceback" not in process.stderr
    return process


def read_report(cwd):
    return json.loads((cwd / "conformance-report/report.json").read_bytes())
