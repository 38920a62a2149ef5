import pytest

from dsh_conformance.contract.root import PLATFORM
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.evaluator import Evaluator
from dsh_conformance.engine.job import Options, create_jobs
from dsh_conformance.engine.known_failures import KnownFailures, set_verdict
from dsh_reports.model import Result
from support.reports import create_run

OTHER_PLATFORM = "linux" if PLATFORM == "windows" else "windows"


@pytest.fixture
def create_known_failures(run_context, plugin):
    def create(entry, option_dependent_ids=(), **options):
        contract = f"known-failures:\n  - {{reason: accepted, {entry}}}" if entry else None
        (job,) = create_jobs(str(plugin(contract=contract)))
        evaluator = Evaluator(JobContext(run_context, job, Options(**options)))
        evaluator.option_dependent_ids.update(option_dependent_ids)
        return KnownFailures(evaluator)

    return create


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("outcome", "expected"),
    {"fail": "known", "warn": "known", "pass": "fail", "skip": "fail", "error": "error", "blocked": "blocked"}.items(),
)
def test_the_outcome_of_a_listed_case(create_known_failures, outcome, expected, strict):
    result = Result("tarball/mount", outcome)
    assert create_known_failures("case: tarball/mount", strict=strict).apply(result).outcome == expected
    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("condition", "applies"),
    [
        ("host: 0.2.1-rc.2", True),
        ("host: 0.1.5-rc.1", False),
        (f"platform: {PLATFORM}", True),
        (f"host: 0.2.1-rc.2, platform: {OTHER_PLATFORM}", False),
    ],
)
def test_an_entry_applies_only_to_its_host_and_platform(create_known_failures, condition, applies):
    known_failures = create_known_failures(f"case: tarball/mount, {condition}")
    outcomes = [known_failures.apply(Result("tarball/mount", outcome)).outcome for outcome in ("fail", "pass")]
    assert outcomes == (["known", "fail"] if applies else ["fail", "pass"])
    assert not list(known_failures.find_invalid_entries())


def test_a_case_that_waits_for_an_option_is_not_stale(create_known_failures):
    skipped = Result("tarball/mount", "skip", "pass `--call-tools` to try it")
    assert create_known_failures("case: tarball/mount", ["tarball/mount"]).apply(skipped).outcome == "skip"


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("case: tarball/muont", 'Did you mean "tarball/mount"?'),
        ("case: tarball", "not a case id"),
        ("case: scenario/gone", "scenario/gone"),
        ("case: tarball/mount, host: 0.2.x", "not an exact host version"),
    ],
)
def test_an_entry_that_can_never_match_fails(create_known_failures, entry, expected):
    (result,) = create_known_failures(entry).find_invalid_entries()
    assert (result.outcome, result.findings[0].location) == ("fail", "conformance.yml:2")
    assert expected in result.message


@pytest.mark.parametrize(("strict", "expected"), [(False, "warn"), (True, "fail")])
def test_strict_makes_warnings_fail(create_known_failures, strict, expected):
    assert create_known_failures("", strict=strict).apply(Result("tarball/stray", "warn")).outcome == expected


@pytest.mark.parametrize(("selected", "verdict"), [(["turns/text", "turns/x"], "pass"), (["turns/x"], "error")])
def test_what_a_known_failure_blocks_is_listed_and_never_passes_alone(selected, verdict):
    run = create_run(
        "dial", "0.2.1-rc.2", Result("turns/text", "known"), Result("turns/x", "blocked", blocked_by="turns/text")
    )
    set_verdict(run, selected)
    assert (run.verdict, run.not_exercised) == (verdict, ["blocked by a known failure: turns/x"])


def test_a_known_failure_does_not_cover_what_another_case_blocks():
    run = create_run(
        "dial", "0.2.1-rc.2", Result("turns/stop", "known"), Result("turns/x", "blocked", blocked_by="turns/y")
    )
    set_verdict(run, ["turns/stop", "turns/x"])
    assert (run.verdict, run.not_exercised) == ("error", [])
