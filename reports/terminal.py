"""Results as plain lines for a terminal. The public functions escape their text."""

import re
import unicodedata

from dsh_reports import overview
from dsh_reports.model import Outcome, Report, Result, Run
from dsh_reports.text import collapse_whitespace, escape_unprintable

# A CI runner executes `::name::` after any indent, and `##[name]` or `##vso[name]` anywhere in a line.
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#\w*\[)", re.MULTILINE)


def escape_control_characters(text: str) -> str:
    """Escape terminal control characters and CI workflow commands in `text`."""
    return _CI_COMMAND.sub(r"\g<0>\\", escape_unprintable(text))


def _format_field(label: str, text: str) -> str:
    return f"  {label:<9} " + text.replace("\n", "\n" + " " * 12)


def format_progress(result: Result) -> str:
    # The summary has the messages of the other outcomes.
    detail = result.message if result.outcome in ("pass", "skip", "blocked") else result.reason
    line = f"{result.outcome:<7} {collapse_whitespace(result.case):<28} {detail.partition('\n')[0]}"
    return escape_control_characters(line).rstrip()


def format_skipped(run: Run) -> list[str]:
    """A line for each reason, since most of a small plugin's cases do not apply, and one failure can block the rest."""
    cases_by_reason: dict[tuple[Outcome, str], list[str]] = {}
    for result in run.list_results("skip", "blocked"):
        cases_by_reason.setdefault((result.outcome, result.message), []).append(result.case)
    lines = []
    for (outcome, reason), cases in cases_by_reason.items():
        groups = list(dict.fromkeys(case.partition("/")[0] for case in cases))
        group_summary = f"{len(cases)} in {', '.join(groups) if len(groups) < 3 else f'{len(groups)} groups'}"
        lines.append(format_progress(Result(cases[0] if len(cases) == 1 else group_summary, outcome, reason)))
    return lines


def format_verdict(run: Run, report: Report | None = None) -> str:
    line = f"{run.verdict.upper()}: {overview.format_heading(run)} ({overview.format_counts(run)})"
    mismatch = overview.describe_claim_mismatch(run, report)
    parts = filter(None, [line, mismatch, overview.format_coverage(run)])
    return escape_control_characters(collapse_whitespace(", ".join(parts)))


def format_details(result: Result) -> str:
    title = f"{result.outcome.upper()} {collapse_whitespace(result.case)}   {collapse_whitespace(result.statement)}"
    lines = (_format_field(label, text) for label, text in overview.list_fields(result))
    return escape_control_characters("\n".join([title.rstrip(), *lines]))


def _get_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _format_matrix(report: Report) -> str:
    hosts, matrix = overview.build_matrix(report)
    rows = [["plugin", *hosts]]
    rows += [[title, *(overview.format_cell(index, report) for index in cells)] for title, cells in matrix]
    rows = [[escape_control_characters(collapse_whitespace(text)) for text in row] for row in rows]
    widths = [max(map(_get_width, column)) for column in zip(*rows, strict=True)]
    rows = [[text + " " * (widths[index] - _get_width(text)) for index, text in enumerate(row)] for row in rows]
    return "\n".join("   ".join(row).rstrip() for row in rows)


def format_summary(report: Report) -> str:
    blocks = []
    is_one_plugin = len({run.target for run in report.runs}) == 1
    for run in report.runs:
        failures = [format_details(result) for result in run.list_results("warn", "error", "fail")]
        fields = [("note", note) for note in run.notes] + [("not tried", text) for text in run.not_exercised]
        fields += [("refused", text) for text in run.refused]
        fields += [("confined", overview.describe_confinement(run))] if run.confinement else []
        notes = "\n".join(_format_field(label, text) for label, text in fields) if is_one_plugin else ""
        if len(report.runs) == 1:
            blocks += [notes, *failures, format_verdict(run, report)]
        elif failures or notes:
            blocks += [f"== {format_verdict(run, report)}", notes, *failures]
    if len(report.runs) > 1:
        pass_count = sum(run.verdict == "pass" for run in report.runs)
        blocks += [_format_matrix(report), f"{report.verdict.upper()}: {pass_count} of {len(report.runs)} runs pass"]
    if report.error:
        blocks.append(f"ERROR: {overview.VERDICT_TITLES['error']}\n{_format_field('saw', report.error)}")
    blocks.append(collapse_whitespace(" ".join(overview.list_limitations(report))))
    return escape_control_characters("\n\n".join(filter(None, blocks)))
