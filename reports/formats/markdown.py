"""A summary for a CI job's page or a pull request."""

import re
from collections.abc import Iterator
from pathlib import Path

from dsh_reports import overview
from dsh_reports.formats import SIGNATURE
from dsh_reports.model import Report, Run
from dsh_reports.terminal import format_details
from dsh_reports.text import collapse_whitespace, escape_unprintable

FILE_NAME = "summary.md"

MAX_BYTES = 900_000
"""GitHub drops a step summary of more than 1 MiB."""


def render(report: Report, output_directory: Path) -> str:
    blocks, size = [], 0
    for block in _render_blocks(report):
        if (size := size + len(block.encode()) + 2) > MAX_BYTES:
            blocks.append("The rest is in index.html and report.json.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _render_blocks(report: Report) -> Iterator[str]:
    yield f"<!-- {SIGNATURE} -->"
    yield f"# DSH conformance: {overview.VERDICT_TITLES[report.verdict].lower()}"
    if report.error:
        yield _format_code_block(report.error)
    yield from map(_format_code, overview.list_limitations(report))
    if report.runs:
        yield _render_matrix(report)
    for path, sha256 in overview.get_publishable_tarballs(report).items():
        yield f"To publish: {_format_code(path)}, SHA-256 {_format_code(sha256)}"
    for index, run in sorted(enumerate(report.runs), key=lambda item: item[1].verdict == "pass"):
        yield from _render_run(run, overview.format_cell(index, report))


def _render_matrix(report: Report) -> str:
    hosts, matrix = overview.build_matrix(report)
    rows = [["Plugin", *map(_format_code, hosts)], ["---"] * (len(hosts) + 1)]
    for title, cells in matrix:
        texts = (overview.format_cell(index, report) for index in cells)
        rows.append([_format_code(title), *(text if text in ("-", "pass") else f"**{text}**" for text in texts)])
    return "\n".join("| " + " | ".join(text.replace("|", r"\|") for text in row) + " |" for row in rows)


def _render_run(run: Run, status: str) -> Iterator[str]:
    yield f"## {_format_code(run.title)} on DSH {_format_code(run.host)}: {status}"
    yield "; ".join(filter(None, [overview.format_counts(run), overview.format_coverage(run)]))
    for result in run.list_results("fail", "error", "warn", "known"):
        yield _format_code_block(format_details(result))
    discoveries = [f"{kind}: {', '.join(names)}" for kind, names in run.discovered.items()]
    sections = {"Discovered": discoveries, "Not exercised": run.not_exercised, "Notes": run.notes}
    sections["Confinement"] = [f"confined {overview.describe_confinement(run)}"] if run.confinement else []
    sections["Refused by confinement"] = run.refused
    for label, lines in sections.items():
        if lines:
            yield f"<details><summary>{label}</summary>\n\n" + _format_code_block("\n".join(lines)) + "\n\n</details>"


# Only code is safe: escaped prose would still become a link or a mention on GitHub.
def _format_code(text: str) -> str:
    text = collapse_whitespace(text) or "-"
    return f"{_get_fence(text, 1)} {text} {_get_fence(text, 1)}" if "`" in text else f"`{text}`"


def _format_code_block(text: str) -> str:
    return f"{_get_fence(text, 3)}text\n{escape_unprintable(text)}\n{_get_fence(text, 3)}"


def _get_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(backticks) + 1 for backticks in re.findall("`+", text))])
