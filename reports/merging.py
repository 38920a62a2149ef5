"""Merge the reports of shards, hosts or platforms."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from dsh_reports.model import Report, create_report
from dsh_reports.overview import format_heading


def merge_reports(reports: list[Report]) -> Report:
    """One report, which passes only if each part does and none is missing. Raises ValueError if parts overlap."""
    key_sets = ({(format_heading(r), r.target, r.platform, *report.only) for r in report.runs} for report in reports)
    keys = Counter([*keys for keys in key_sets])
    if duplicate := next((key for key, count in keys.items() if count > 1), None):
        raise ValueError(f"{duplicate[0]} is in more than one of the reports")
    errors = [report.error or "a report has no run" for report in reports if report.error or not report.runs]
    runs = sorted((run for report in reports for run in report.runs), key=lambda run: run.target)
    merged_report = create_report(runs, "\n".join(dict.fromkeys([*errors, *_find_missing_shards(reports)])))
    merged_report.only = list(dict.fromkeys(entry for report in reports for entry in report.only))
    return merged_report


def _find_missing_shards(reports: list[Report]) -> Iterator[str]:
    shards: defaultdict[tuple[int, int, str], set[int]] = defaultdict(set)
    targets: defaultdict[tuple[int, int, str], set[str]] = defaultdict(set)
    for report in reports:
        if report.shard and report.runs:
            key = (report.shard.count, report.shard.plugins, report.runs[0].platform)
            shards[key].add(report.shard.index)
            targets[key] |= {run.target for run in report.runs}
    for key, indexes in shards.items():
        count, plugin_count, platform = key
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in indexes]:
            yield f"missing on {platform}: shard {', '.join(missing)}"
        elif len(targets[key]) != plugin_count:
            yield f"the shards on {platform} cover {len(targets[key])} of {plugin_count} plugins"
