from pathlib import Path

import pytest

from dsh_reports.formats import markdown, page
from dsh_reports.model import HOST_INCOMPATIBILITY, Finding, Result, create_report, get_verdict
from dsh_reports.overview import build_matrix, describe_claim_mismatch
from dsh_reports.terminal import format_summary
from support.reports import create_run

OLD_HOST, NEW_HOST = "0.1.5-rc.1", "0.2.1-rc.2"
BROKEN = "claimed but broken"
REMOVED_API = Finding("session.events is not iterable", code=HOST_INCOMPATIBILITY)
REMOVED_API_WARNING = Finding("session.events is read", level="warn", code=HOST_INCOMPATIBILITY)
DEFECT = Finding("name is not defined")
BLOCKED = Result("turns/reply", "blocked", blocked_by="tarball/mount")


def create_mount_result(outcome, *findings):
    return Result("tarball/mount", outcome, findings=list(findings))


@pytest.mark.parametrize(
    ("claimed", "results", "expected"),
    [
        (True, [create_mount_result("fail", DEFECT, REMOVED_API)], BROKEN),
        (True, [create_mount_result("known", REMOVED_API), BLOCKED], BROKEN),
        (True, [create_mount_result("known", REMOVED_API)], ""),
        (True, [create_mount_result("fail", DEFECT)], ""),
        (True, [create_mount_result("known", DEFECT), BLOCKED], ""),
        (True, [create_mount_result("fail", DEFECT, REMOVED_API_WARNING)], ""),
        (True, [create_mount_result("pass")], ""),
        (True, [create_mount_result("error")], ""),
        (None, [create_mount_result("fail", REMOVED_API)], ""),
        (False, [Result("tarball/version", "fail"), create_mount_result("pass")], "works but refused"),
        (False, [Result("tarball/version", "fail"), create_mount_result("fail", REMOVED_API)], ""),
        (False, [Result("tarball/version", "fail"), Result("tarball/pack", "pass")], ""),
    ],
)
def test_the_claim_is_compared_with_the_results(claimed, results, expected):
    assert describe_claim_mismatch(create_run("dial", NEW_HOST, *results, claimed=claimed)) == expected


@pytest.mark.parametrize(
    ("difference", "expected"),
    [
        ({}, BROKEN),
        ({"outcome": "fail"}, ""),
        ({"outcome": "skip"}, ""),
        ({"case": "tarball/pack"}, ""),
        ({"host": NEW_HOST}, ""),
        ({"platform": "windows"}, ""),
        ({"sha256": "cd" * 32}, ""),
    ],
)
def test_a_failure_is_specific_to_a_host_if_the_same_tarball_passes_on_another(difference, expected):
    run = create_run("dial", NEW_HOST, create_mount_result("fail", DEFECT), claimed=True)
    result = Result(difference.get("case", "tarball/mount"), difference.get("outcome", "pass"))
    other = create_run("dial", difference.get("host", OLD_HOST), result, claimed=True)
    other.platform = difference.get("platform", run.platform)
    other.plugin.sha256 = difference.get("sha256", run.plugin.sha256)
    report = create_report([other, run])
    assert describe_claim_mismatch(run, report) == expected
    for text in (format_summary(report), markdown.render(report, Path()), page.render(report, Path())):
        assert (BROKEN in text) == bool(expected)


def test_no_run_hides_another_in_the_matrix():
    runs = [create_run("dial", "0.2.1-rc.2") for _ in range(3)]
    runs[2].platform = "windows"
    hosts, rows = build_matrix(create_report(runs))
    assert hosts == ["0.2.1-rc.2 linux", "0.2.1-rc.2 windows"]
    assert [cells for _, cells in rows] == [[0, 2], [1, None]]


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ("pass warn skip", "pass"),
        ("pass error fail", "fail"),
        ("pass error", "error"),
        ("pass blocked", "error"),
        ("skip", "error"),
        ("", "error"),
    ],
)
def test_verdicts(outcomes, verdict):
    assert get_verdict([Result("a/b", outcome) for outcome in outcomes.split()]) == verdict
