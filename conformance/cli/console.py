"""What `check` and `merge` print."""

import os
from contextlib import suppress
from pathlib import Path

from dsh_conformance.cli.output import OutputDirectory
from dsh_conformance.system.platforms import quote_command
from dsh_conformance.system.printing import print_text, print_workflow_command
from dsh_reports import terminal
from dsh_reports.annotations import format_annotations
from dsh_reports.model import Report, Result, Run
from dsh_reports.overview import get_publishable_tarballs
from dsh_reports.text import collapse_whitespace
lazy from dsh_conformance.engine.job import Job

EXIT_STATUS = {"pass": 0, "fail": 1, "error": 3}

_MAX_PUBLISH_COMMANDS = 5


class LiveProgress:
    """A line for each case of one plugin, or a line for each run of many."""

    def __init__(self, jobs: list[Job], runs: list[Run]) -> None:
        """Finished runs are added to `runs`."""
        self._job_count = len(jobs)
        self._is_one_plugin = len({job.target for job in jobs}) == 1
        self._runs = runs
        self._current_job: Job | None = None

    def on_result(self, job: Job, result: Result) -> None:
        if self._is_one_plugin:
            if job != self._current_job:
                self._current_job = job
                print_text(collapse_whitespace(f"{job.target.raw_text} on DSH {job.version}"))
            if result.outcome not in ("skip", "blocked"):
                print_text(f"  {terminal.format_progress(result)}")

    def on_run(self, run: Run) -> None:
        self._runs.append(run)
        if self._is_one_plugin:
            for line in terminal.format_skipped(run):
                print_text(f"  {line}")
        else:
            total = str(self._job_count)
            print_text(f"[{len(self._runs):>{len(total)}}/{total}] {terminal.format_verdict(run)}")


def print_report(report: Report, output: OutputDirectory) -> None:
    lines = [f"Report: {output.paths_by_format['index.html']}"]
    for name, file in output.paths_by_format.items():
        if (path := file.relative_to(output.directory).as_posix()) != name:
            lines.append(f"{output.directory / name} was not written by this tool and is unchanged; see {path}")
    tarballs = [output.directory.absolute() / path for path in get_publishable_tarballs(report)]
    if len(tarballs) > _MAX_PUBLISH_COMMANDS:
        lines.append(f"The {len(tarballs)} tarballs that passed are in {tarballs[0].parent}")
    else:
        lines += [f"Publish the tested bytes: {_format_publish_command(file)}" for file in tarballs]
    print_text(f"\n{terminal.format_summary(report)}\n" + "\n".join(lines))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for annotation in format_annotations(report, _find_repository_path):
            print_workflow_command(annotation)


def _format_publish_command(file: Path) -> str:
    """npm reads `a/b` as a GitHub repository, so a relative path needs `./`."""
    path = f"./{file.relative_to(Path.cwd()).as_posix()}" if file.is_relative_to(Path.cwd()) else str(file)
    return quote_command(["npm", "publish", path])


def _find_repository_path(run: Run, name: str) -> str | None:
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    with suppress(OSError, ValueError):
        file = Path(run.target, name).resolve(strict=True)
        # A workflow may check the repository out into a subdirectory.
        checkouts = (path for path in file.parents if path.is_relative_to(workspace) and (path / ".git").is_dir())
        return file.relative_to(next(checkouts, workspace)).as_posix()
    return None
