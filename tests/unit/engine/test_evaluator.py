import pytest

from dsh_conformance.engine.case import Control, SimulatedFailure
from dsh_conformance.engine.context import JobContext
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.system.errors import Blocked, InfrastructureError, Skip
from dsh_reports.model import Finding
from support.stub_engine import SharedSession, create_case, evaluate_cases


def create_constant_case(case_id, *findings, error=None, **fields):
    def check(session: SharedSession):
        yield from findings
        if error:
            raise error

    return create_case(case_id, check, **fields)


def get_outcomes(*cases, **options):
    return [result.outcome for result in evaluate_cases(*cases, **options).values()]


@pytest.mark.parametrize(
    ("findings", "fields", "expected"),
    [
        ([], {}, "pass"),
        ([Finding("risk", level="warn")], {}, "warn"),
        ([Finding("risk", level="warn"), Finding("defect")], {}, "fail"),
        ([Finding("defect")], {"level": "warn"}, "warn"),
        ([], {"error": Skip("no tool")}, "skip"),
        ([], {"error": HostFault(Finding("the host exited"))}, "fail"),
        ([], {"error": InfrastructureError("no git")}, "error"),
        ([], {"error": KeyError("a defect of this tool")}, "error"),
        ([Finding("defect")], {"skip_if": lambda: "no tool"}, "skip"),
    ],
)
def test_the_outcome_of_one_case(findings, fields, expected):
    assert get_outcomes(create_constant_case("a/1", *findings, **fields)) == [expected]


def test_the_fix_of_the_finding_replaces_that_of_the_case():
    cases = create_constant_case("a/1", Finding("x", fix="own fix")), create_constant_case("a/2", Finding("y"))
    assert [result.fix for result in evaluate_cases(*cases).values()] == ["own fix", "default fix"]


def test_a_cause_at_one_source_location_warns_once():
    first, same = (Finding(message, location="a.js:1", level="warn", code="class") for message in ("x", "y"))
    other = Finding("y", location="a.js:1", level="warn")
    cases = [create_constant_case(f"a/{index}", finding) for index, finding in enumerate((first, same, other))]
    assert get_outcomes(*cases) == ["warn", "skip", "warn"]


def check_fails_when_reused(session: SharedSession):
    if session.is_reused:
        yield Finding("stale state")


def test_a_failure_only_in_a_reused_host_warns():
    results = evaluate_cases(create_constant_case("a/1"), create_case("a/2", check_fails_when_reused))
    assert results["a/2"].outcome == "warn"
    assert results["a/2"].message == "stale state\nThis happened only in a reused host process, and not in a new one."


def test_a_failure_that_a_new_host_confirms_fails():
    assert get_outcomes(create_constant_case("a/1"), create_constant_case("a/2", Finding("defect"))) == ["pass", "fail"]


def test_cold_reuses_no_host():
    cases = create_constant_case("a/1"), create_case("a/2", check_fails_when_reused)
    assert get_outcomes(*cases, cold=True) == ["pass", "pass"]


@pytest.mark.parametrize(("replayed", "expected"), [([Finding("real")], ("fail", "real")), ([], ("warn", "simulated"))])
def test_a_simulated_failure_counts_only_if_its_replay_fails(replayed, expected):
    def check(session: SharedSession):
        if session.isolation.name != "PROCESS":
            yield SimulatedFailure(Finding("simulated"), lambda _: replayed)

    result = evaluate_cases(create_case("a/1", check))["a/1"]
    assert (result.outcome, result.message.partition("\n")[0]) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (Finding("boom 1", location="a.js:1"), Finding("boom 2", location="a.js:1"), "blocked"),
        (Finding("boom", location="a.js:1"), Finding("boom", location="a.js:2"), "fail"),
        (Finding("boom", location="a.js:1"), Finding("crash", location="a.js:1"), "fail"),
        (Finding("the host exited with status 1"), Finding("the host exited with status 7"), "fail"),
        (Finding("the turn never ran"), Finding("the turn never ran"), "fail"),
    ],
)
def test_failures_have_the_same_cause_only_at_the_same_source_location(first, second, expected):
    results = evaluate_cases(create_constant_case("a/1", first), create_constant_case("a/2", second))
    assert (results["a/2"].outcome, results["a/2"].blocked_by) == (expected, "a/1" if expected == "blocked" else "")


def test_a_blocked_case_does_not_run_and_names_the_root_cause():
    results = evaluate_cases(
        create_constant_case("a/1", Finding("defect")),
        create_constant_case("a/2", depends_on=("a/1",)),
        create_case("a/3", lambda: pytest.fail("it ran"), depends_on=("a/2",)),
    )
    assert (results["a/3"].outcome, results["a/3"].blocked_by) == ("blocked", "a/1")


@pytest.mark.parametrize(("explanation", "expected"), [([Finding("cause")], "blocked"), ([], "fail")])
def test_a_failure_is_blocked_only_if_the_case_that_explains_it_fails(explanation, expected):
    cases = create_constant_case("a/1", *explanation), create_constant_case("a/2", Finding("x"), explained_by=("a/1",))
    assert get_outcomes(*cases)[1] == expected


@pytest.mark.parametrize(
    ("control", "fails_without_plugin", "expected"),
    [
        (Control.PLUGIN_FREE_HOST, False, "fail"),
        (Control.PLUGIN_FREE_HOST, True, "error"),
        (Control.ATTRIBUTION, True, "fail"),
    ],
)
def test_a_failure_that_the_control_shares_is_an_error(control, fails_without_plugin, expected):
    def check(context: JobContext):
        if fails_without_plugin or not context.is_control:
            yield Finding("defect")

    assert get_outcomes(create_case("a/1", check, control=control)) == [expected]


@pytest.mark.parametrize(("is_confirmed", "expected"), [(True, "blocked"), (False, "pass")])
def test_a_simulated_failure_blocks_a_case_only_if_it_is_confirmed(is_confirmed, expected):
    def check(session: SharedSession):
        if session.isolation is not Isolation.PROCESS:
            raise Blocked("a/1", is_confirmed=lambda: is_confirmed)
        yield from ()

    assert get_outcomes(create_constant_case("a/1", Finding("defect")), create_case("a/2", check)) == ["fail", expected]
