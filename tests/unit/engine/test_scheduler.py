import threading
from graphlib import CycleError
from typing import Annotated

import pytest

from dsh_conformance.engine.fixture import fixture
from dsh_conformance.engine.scheduler import Scheduler
from support.stub_engine import SharedSession, create_case, evaluate_cases, get_stub_spec


def run_graph(graph, run, thread_count):
    scheduler = Scheduler(graph, run, thread_count)
    for node in graph:
        scheduler.wait_for(node)


def test_the_longest_chain_runs_first_and_in_order():
    order = []
    run_graph({"single": [], "c": ["b"], "b": ["a"], "a": []}, order.append, 1)
    assert order[:2] == ["a", "b"]
    assert sorted(order[2:]) == ["c", "single"]


def test_independent_nodes_run_in_parallel():
    barrier, finished = threading.Barrier(2, timeout=10), []
    run_graph({"a": [], "b": []}, lambda node: finished.append((barrier.wait(), node)[1]), 2)
    assert sorted(finished) == ["a", "b"]


def test_an_exception_does_not_stop_the_successors():
    order = []
    run_graph({"b": ["a"], "a": []}, lambda node: order.append(node) or 1 / 0, 1)
    assert order == ["a", "b"]


def test_a_cycle_is_rejected_before_anything_runs():
    with pytest.raises(CycleError):
        Scheduler({"a": ["b"], "b": ["a"]}, pytest.fail, 1)


def create_recording_case(case_id, order, **fields):
    def check(session: SharedSession):
        order.append(case_id)
        yield from ()

    return create_case(case_id, check, **fields)


def test_cases_that_share_a_session_run_in_registry_order_and_disturbing_ones_last():
    order = []
    cases = [create_recording_case(f"a/{index}", order, disturbs_host=index == 0) for index in range(4)]
    evaluate_cases(*cases)
    assert order == ["a/1", "a/2", "a/3", "a/0"]


def test_a_fixture_runs_once_and_only_if_a_selected_case_declares_it():
    calls = []
    used, unused = fixture()(lambda: calls.append("used") or 7), fixture()(lambda: calls.append("unused"))

    def check_used(value: Annotated[int, used]):
        yield from ()
        return str(value)

    def check_unused(value: Annotated[None, unused]):
        yield from ()

    cases = [create_case("a/1", check_used), create_case("a/2", check_used), create_case("a/3", check_unused)]
    results = evaluate_cases(*cases, selected=cases[:2])
    assert ([result.message for result in results.values()], calls) == (["7", "7"], ["used"])


def test_a_fixture_can_wait_for_every_case_of_a_session_even_if_it_is_not_selected():
    order = []
    after_use = fixture(after_cases_of=get_stub_spec)(lambda: order.append("fixture"))

    def check(record: Annotated[None, after_use]):
        yield from ()

    case = create_case("b/1", check)
    evaluate_cases(create_recording_case("a/1", order), case, selected=[case])
    assert order == ["a/1", "fixture"]
