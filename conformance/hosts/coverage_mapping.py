"""Match what V8 reports for a script with the script's outline, and attribute both to the author's files.

V8 omits the functions inside a function that never ran, and the files that never loaded, so the outline is the total.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from dsh_conformance.hosts.coverage import TOP_LEVEL, Span
from dsh_conformance.packages.outline import Function, Outline, Statement
from dsh_conformance.packages.source_maps import Origin, Position, SourceMap
from dsh_reports.coverage import CoverageByPath, FileCoverage, FunctionRecord

_IDENTIFIER = re.compile(r"[\w$#]{1,80}")


def map_coverage(
    path: str, outline: Outline, masks: Mapping[Span, int], source_map: SourceMap | None
) -> CoverageByPath:
    """Return the coverage of the script `path`, or of the files that `source_map` names. Lines count from 1."""

    def find_origin(start: Position, end: Position | None = None) -> Origin | None:
        return source_map.find_origin(start, end) if source_map else Origin(path, *start, "")

    files: defaultdict[str, FileCoverage] = defaultdict(FileCoverage)
    spans = _match_spans(outline.functions, masks)
    position_counts: Counter[tuple[str, int, int]] = Counter()
    uncovered_end = 0
    for function in outline.functions:
        if origin := find_origin(function.position, function.body_position):
            name_origin = function.name_position and find_origin(function.name_position)
            is_renamed = name_origin and _IDENTIFIER.fullmatch(name_origin.name) and "." not in function.name
            name = name_origin.name if name_origin and is_renamed else function.name
            position_counts[position := origin[:3]] += 1
            size, is_covered = function.end - function.start, function.start in spans
            record = FunctionRecord(origin.line + 1, origin.column, position_counts[position], name, size, is_covered)
            record.is_in_uncovered_function = function.start < uncovered_end
            uncovered_end = max(uncovered_end, 0 if is_covered else function.end)
            files[origin.path].functions.append(record)
    for statement, has_run in _iter_statement_results(outline, masks, spans):
        if origin := find_origin(statement.position):
            lines = files[origin.path].lines
            lines[origin.line + 1] = has_run or lines.get(origin.line + 1, False)
    return dict(files)


def _match_spans(functions: list[Function], masks: Mapping[Span, int]) -> dict[int, Span]:
    """Return V8's span of each function that ran, by the function's start. V8 may start after a modifier."""
    starts_by_end: defaultdict[int, list[int]] = defaultdict(list)
    for start, end in masks:
        starts_by_end[end].append(start)
    return {
        function.start: (start, function.end)
        for function in functions
        for start in starts_by_end.get(function.end, ())
        if function.start <= start < function.body_start
    }


def _iter_statement_results(
    outline: Outline, masks: Mapping[Span, int], spans: Mapping[int, Span]
) -> Iterator[tuple[Statement, bool]]:
    """Yield each statement, and whether it ran according to the mask of the innermost function around it."""
    # Shifting a long integer copies it, and indexing its bytes does not.
    mask_bytes = {span: mask.to_bytes(mask.bit_length() // 8 + 1, "little") for span, mask in masks.items()}
    pending, enclosing = outline.functions[::-1], list[Function]()
    for statement in outline.statements:
        while pending and pending[-1].start < statement.start:
            enclosing.append(pending.pop())
        while enclosing and enclosing[-1].end <= statement.start:
            enclosing.pop()
        span = spans.get(enclosing[-1].start) if enclosing else TOP_LEVEL
        if span is None or span not in mask_bytes:
            yield statement, False
        else:
            index, bit = divmod(statement.start - span[0], 8)
            yield statement, index < len(mask_bytes[span]) and bool(mask_bytes[span][index] >> bit & 1)
