import pytest

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.contract import Contract, ContractError


def test_each_minimum_adds_a_case_after_all_others(load_text):
    case_ids = [case.id for case in REGISTRY.select_cases(load_text("coverage: {client: 1, server: 100}"), ())]
    assert case_ids == [
        *(case.id for case in REGISTRY.select_cases(Contract(), ())),
        "coverage/server",
        "coverage/client",
    ]


@pytest.mark.parametrize("value", ["{}", "{server: 0}", "{server: 101}", "{server: 0.8}", "{lines: 80}", "80"])
def test_an_invalid_minimum_is_refused(load_text, value):
    with pytest.raises(ContractError, match=r"conformance\.yml:1: coverage"):
        load_text(f"coverage: {value}")
