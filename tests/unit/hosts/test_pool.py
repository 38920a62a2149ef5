from dataclasses import replace

import pytest

from dsh_conformance.hosts.pool import HostPool
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.system.errors import Skip
from dsh_conformance.system.temp_scope import TempScope
from support.stub_engine import StubSession


@pytest.fixture
def spec(tmp_path):
    temp_scope = TempScope.create_temporary(tmp_path)
    yield HostSpec(temp_scope, None, "base")
    temp_scope.close()


@pytest.fixture
def pool():
    return HostPool(StubSession)


def use_session(pool, spec, isolation=Isolation.CONVERSATION, **options):
    with pool.acquire_session(spec, isolation, **options) as session:
        return session, session.is_reused


@pytest.mark.parametrize("isolation", [Isolation.CONVERSATION, Isolation.PLUGIN])
def test_an_idle_session_is_reused(pool, spec, isolation):
    first, is_reused = use_session(pool, spec, isolation)
    assert not is_reused
    assert use_session(pool, spec, isolation) == (first, True)
    assert first.calls == ["begin_reuse"]


def test_setup_does_not_count_as_a_use(pool, spec):
    first, _ = use_session(pool, spec, is_setup=True)
    assert use_session(pool, spec) == (first, False)


def test_process_isolation_neither_takes_nor_leaves_a_session(pool, spec):
    shared, _ = use_session(pool, spec)
    isolated, is_reused = use_session(pool, spec, Isolation.PROCESS)
    assert (isolated is shared, is_reused, isolated.calls) == (False, False, ["close"])


def test_another_spec_gets_another_session(pool, spec):
    assert use_session(pool, spec)[0] is not use_session(pool, replace(spec, profile="web"))[0]


def test_a_session_has_one_user_at_a_time(pool, spec):
    with pool.acquire_session(spec, Isolation.CONVERSATION) as first:
        assert use_session(pool, spec)[0] is not first


def test_a_host_that_exited_while_idle_is_replaced(pool, spec):
    first, _ = use_session(pool, spec)
    first.is_alive = False
    assert use_session(pool, spec)[0] is not first
    assert first.calls == ["close"]


@pytest.mark.parametrize(("error", "expected_calls"), [(ValueError(), ["close"]), (Skip("no tool"), [])])
def test_an_exception_discards_the_session_but_a_skip_does_not(pool, spec, error, expected_calls):
    with pytest.raises(type(error)), pool.acquire_session(spec, Isolation.CONVERSATION) as session:
        raise error
    assert session.calls == expected_calls


def test_a_discarded_session_keeps_its_home_if_the_spec_says_so(pool, spec):
    spec = replace(spec, keeps_home=True)
    with pool.acquire_session(spec, Isolation.CONVERSATION) as dirty:
        dirty.mark_dirty()
    clean, _ = use_session(pool, spec)
    pool.close_idle_sessions(spec)
    assert (dirty.calls, clean.calls) == (["retire"], [])
    assert pool.take_sessions(spec) == [dirty, clean]
    assert pool.take_sessions(spec) == []


def test_the_pool_forgets_the_sessions_of_a_closed_scope(pool, spec):
    spec = replace(spec, temp_scope=spec.temp_scope.create_child_scope())
    use_session(pool, spec)
    spec.temp_scope.close()
    assert pool.take_sessions(spec) == []
