"""With --require-case-coverage, fail unless the tests made every case pass and made every case report a defect."""

import json

import pytest

from dsh_conformance.cases.registry import REGISTRY

_outcomes_by_case = {}


def list_gaps(outcomes_by_case):
    for case in REGISTRY.list_cases():
        outcomes = outcomes_by_case.get(case.id, ())
        yield from (f"{case.id}: no test gave {outcome}" for outcome in ("pass", case.level) if outcome not in outcomes)


def pytest_addoption(parser):
    parser.addoption("--require-case-coverage", action="store_true", help=__doc__)


def pytest_runtest_logreport(report):
    for name, value in report.user_properties if report.when == "call" and report.passed else ():
        for case_id, outcome in json.loads(value).items() if name == "outcomes" else ():
            group = case_id.partition("/")[0]
            family = next((case for case in REGISTRY.list_cases() if case.group == group and case.list_names), None)
            _outcomes_by_case.setdefault(family.id if family else case_id, set()).add(outcome)


def pytest_sessionfinish(session):
    is_required = session.config.getoption("--require-case-coverage") and not hasattr(session.config, "workerinput")
    if is_required and (gaps := list(list_gaps(_outcomes_by_case))):
        session.config.get_terminal_writer().line("\n".join(["", *gaps]), red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
