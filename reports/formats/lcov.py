"""An LCOV tracefile of all runs. A count is 1 for code that ran on any host, and otherwise 0."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from dsh_reports.coverage import CoverageByPath, FileCoverage, merge_coverage
from dsh_reports.formats import SIGNATURE
from dsh_reports.model import Report, Run
from dsh_reports.text import escape_unprintable

FILE_NAME = "coverage/lcov.info"


def render(report: Report, output_directory: Path) -> str:
    coverage: CoverageByPath = {}
    for run in report.runs:
        if run.coverage and run.coverage.details:
            with suppress(OSError, msgspec.DecodeError):
                files = msgspec.json.decode((output_directory / run.coverage.details).read_bytes(), type=CoverageByPath)
                directory = _get_source_directory(run, report)
                merge_coverage(coverage, {posixpath.normpath(posixpath.join(directory, p)): files[p] for p in files})
    # Not every reader accepts a comment, so the signature is the test name, which allows only word characters.
    lines = [f"TN:{re.sub(r'\W', '_', SIGNATURE)}"]
    lines += [*_render_file(path, coverage[path]) for path in sorted(coverage)]
    return "".join(f"{escape_unprintable(line).replace('\n', r'\n')}\n" for line in lines)


def _get_source_directory(run: Run, report: Report) -> str:
    """Return the directory of the plugin's files: for a checkout, relative to the working directory if it is inside."""
    if run.plugin.source not in ("folder", "link"):
        return run.title if len({other.target for other in report.runs}) > 1 else ""
    path = Path(re.sub(r"^(link|file):", "", run.target)).expanduser()
    path = path.parent if path.name == "package.json" else path
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _render_file(path: str, file: FileCoverage) -> Iterator[str]:
    # Readers identify a function by its name.
    name_counts: Counter[str] = Counter()
    functions_by_name = {}
    for function in file.functions:
        name_counts[function.name] += 1
        count = name_counts[function.name]
        functions_by_name[function.name if count == 1 else f"{function.name} {count}"] = function
    yield f"SF:{path}"
    yield from (f"FN:{function.line},{name}" for name, function in functions_by_name.items())
    yield from (f"FNDA:{function.is_covered:d},{name}" for name, function in functions_by_name.items())
    yield from (f"FNF:{len(file.functions)}", f"FNH:{sum(function.is_covered for function in file.functions)}")
    yield from (f"DA:{line},{has_run:d}" for line, has_run in sorted(file.lines.items()))
    yield from (f"LF:{len(file.lines)}", f"LH:{sum(file.lines.values())}", "end_of_record")
