"""What every format says about a report as a whole: the matrix, the counts and what to publish."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from dsh_reports.model import HOST_INCOMPATIBILITY, FunctionCoverage, Outcome, Report, Result, Run

PUBLISH_DIRECTORY = "publish/"
VERDICT_TITLES = {"pass": "Conforms", "fail": "Does not conform", "error": "Could not judge"}
_MECHANISM_NAMES = {
    "landlock": "by Landlock and seccomp",
    "sandbox-exec": "by sandbox-exec",
    "in-process": "only by in-process guards",
}


def build_matrix(report: Report) -> tuple[list[str], list[tuple[str, list[int | None]]]]:
    """Return the hosts, and a row for each plugin. A cell is an index into `report.runs`, or None."""
    has_platforms = len({run.platform for run in report.runs}) > 1
    run_hosts = [f"{run.host} {run.platform}" if has_platforms else run.host for run in report.runs]
    rows: dict[tuple[str, str, int], dict[str, int]] = {}
    occurrences: Counter[tuple[str, str, str]] = Counter()
    for index, (run, host) in enumerate(zip(report.runs, run_hosts, strict=True)):
        # Two installs of one host version each get a row, so that neither hides the other.
        occurrences[run.title, run.target, host] += 1
        rows.setdefault((run.title, run.target, occurrences[run.title, run.target, host]), {})[host] = index
    hosts, titles = list(dict.fromkeys(run_hosts)), Counter(title for title, _, _ in rows)
    return hosts, [
        (title if titles[title] == 1 else f"{title} ({target})", [cells.get(host) for host in hosts])
        for (title, target, _), cells in rows.items()
    ]


def describe_claim_mismatch(run: Run, report: Report | None = None) -> str:
    """Describe how the manifest's host range contradicts `run`. `report` has the runs on other hosts."""
    results = [result for result in run.results if result.case != "tarball/version"]
    outcomes = {result.outcome for result in results}
    if run.claimed:
        # A known failure counts only if it blocks other cases.
        blocker_ids = {result.blocked_by for result in results}
        failures = (r for r in results if r.outcome == "fail" or (r.outcome == "known" and r.case in blocker_ids))
        passing_ids = _list_passing_ids_on_other_hosts(run, report.runs if report else [])
        return "claimed but broken" if any(r.case in passing_ids or _is_incompatibility(r) for r in failures) else ""
    passed_ids = (result.case for result in results if result.outcome == "pass")
    was_used = any(case_id == "tarball/mount" or not case_id.startswith("tarball/") for case_id in passed_ids)
    return "works but refused" if run.claimed is False and was_used and outcomes <= {"pass", "warn", "skip"} else ""


def _is_incompatibility(result: Result) -> bool:
    return any(finding.code == HOST_INCOMPATIBILITY and finding.level == "fail" for finding in result.findings)


def _list_passing_ids_on_other_hosts(run: Run, runs: list[Run]) -> set[str]:
    """Only runs on the same platform count, because another platform could explain the difference too."""
    key = (run.plugin.sha256, run.platform)
    peers = (other for other in runs if other.host != run.host and (other.plugin.sha256, other.platform) == key)
    return {result.case for peer in peers for result in peer.list_results("pass") if run.plugin.sha256}


def format_cell(index: int | None, report: Report) -> str:
    if index is None:
        return "-"
    run = report.runs[index]
    known_count = len(run.list_results("known"))
    parts = [run.verdict, f"{known_count} known" if known_count else "", describe_claim_mismatch(run, report)]
    return ", ".join(filter(None, parts))


def format_counts(run: Run) -> str:
    counts = Counter(result.outcome for result in run.results)
    return ", ".join(f"{counts[name]} {name}" for name in get_args(Outcome) if counts[name]) or "no case ran"


def get_coverage_by_side(run: Run) -> dict[str, FunctionCoverage]:
    """Return the coverage of the server and of the client, if it was measured and that side has a function."""
    sides = {"server": run.coverage.server, "client": run.coverage.client} if run.coverage else {}
    return {side: coverage for side, coverage in sides.items() if coverage.functions > 0}


def format_function_coverage(coverage: FunctionCoverage) -> str:
    """The percentage is rounded down, so 100% means every function."""
    return f"{coverage.covered * 100 // coverage.functions}% ({coverage.covered}/{coverage.functions})"


def format_coverage(run: Run) -> str:
    """Such as "function coverage: server 75% (3/4), client 50% (1/2)". Empty if there is none."""
    parts = [f"{side} {format_function_coverage(coverage)}" for side, coverage in get_coverage_by_side(run).items()]
    return f"function coverage: {', '.join(parts)}" if parts else ""


def format_heading(run: Run) -> str:
    return f"{run.title} on DSH {run.host}"


def describe_confinement(run: Run) -> str:
    """Return "" if no host ran the plugin."""
    if not (confinement := run.confinement):
        return ""
    reason = f", because {confinement.reason}" if confinement.reason else ""
    limits = f". Not refused: {'; '.join(confinement.limits)}." if confinement.limits else ""
    return f"{_MECHANISM_NAMES[confinement.mechanism]}{reason}{limits}"


def list_limitations(report: Report) -> list[str]:
    """Return the reasons why the report does not cover the whole gate."""
    limitations = [f"Only these ran: {', '.join(report.only)}."] if report.only else []
    return limitations + ([f"This is shard {report.shard.index} of {report.shard.count}."] if report.shard else [])


def get_publishable_tarballs(report: Report) -> dict[str, str]:
    """The path and SHA-256 of each tarball that passed."""
    plugins = (run.plugin for run in report.runs)
    return {plugin.tarball: plugin.sha256 for plugin in plugins if plugin.tarball.startswith(PUBLISH_DIRECTORY)}


def list_fields(result: Result, max_findings: int = 5) -> Iterator[tuple[str, str]]:
    """Return the label and the text of each line that describes `result`."""
    findings = [] if result.outcome == "error" else result.findings
    lines = [] if findings else [("saw", result.message)]
    for finding in findings[:max_findings]:
        lines += [("did", finding.action), ("saw", finding.message), ("where", finding.location)]
        # The author wrote a scenario's steps, and needs to see how each went.
        if result.case.startswith("scenario/"):
            lines.append(("so far", "\n".join(finding.transcript[-20:])))
    if len(findings) > max_findings:
        lines.append(("", f"... and {len(findings) - max_findings} more in the report"))
    lines += [("known", result.reason), ("fix", "" if result.outcome == "error" else result.fix)]
    return ((label, text) for label, text in [*lines, ("rerun", result.rerun)] if text)
