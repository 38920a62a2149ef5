"""Which functions and lines of the author's files ran. A run stores this as JSON, so that `merge` can combine runs."""

from msgspec import Struct


class FunctionRecord(Struct, array_like=True):
    line: int
    column: int
    ordinal: int
    """Distinguishes the functions that a source map gives one position."""
    name: str
    size: int
    """In characters of the shipped code."""
    is_covered: bool
    is_in_uncovered_function: bool = False


class FileCoverage(Struct):
    functions: list[FunctionRecord] = []
    lines: dict[int, bool] = {}
    """For each line on which a statement begins, whether one of those statements ran."""


CoverageByPath = dict[str, FileCoverage]


def merge_coverage(target: CoverageByPath, source: CoverageByPath) -> None:
    """Add `source` to `target`. What ran in either has run."""
    for path, file in source.items():
        merged = target.setdefault(path, FileCoverage())
        functions = sorted([*merged.functions, *file.functions], key=lambda function: function.is_covered)
        by_position = {(function.line, function.column, function.ordinal): function for function in functions}
        merged.functions = [by_position[position] for position in sorted(by_position)]
        merged.lines |= {line: has_run or merged.lines.get(line, False) for line, has_run in file.lines.items()}
