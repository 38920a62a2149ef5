"""An accelerated timer waits for its previous run, and for the work that it guards."""

import pytest

from dsh_conformance.hosts.bridge.records import Activity, PendingWork, Timer
from dsh_conformance.hosts.timers import CAUTIOUS_LIMITS, FAST_LIMITS, has_recent_work, is_blocked

INTERVAL = Timer(id=1, kind="interval", ms=3_600_000, age_seconds=5)
GUARD = Timer(id=2, kind="timeout", ms=30_000, age_seconds=5, owner_id=1)
SLEEP = Timer(id=3, kind="timeout", ms=1000, age_seconds=5, owner_id=1)


@pytest.mark.parametrize(
    ("timer", "other_timers", "work", "expected"),
    [
        (INTERVAL, [], [], False),
        (INTERVAL, [], [PendingWork("promise", 5, owner_id=1)], True),
        (INTERVAL, [], [PendingWork("child", 5, owner_id=1)], True),
        (INTERVAL, [], [PendingWork("child", 5)], False),
        (INTERVAL, [], [PendingWork("socket", 1, owner_id=1)], True),
        (INTERVAL, [], [PendingWork("socket", 5, owner_id=1)], False),
        (INTERVAL, [SLEEP], [], True),
        (GUARD, [], [PendingWork("child", 5, owner_id=1)], True),
        (GUARD, [], [PendingWork("child", 60, owner_id=1)], False),
        (GUARD, [SLEEP], [], True),
        (SLEEP, [GUARD], [PendingWork("promise", 5, owner_id=1)], False),
    ],
)
def test_which_timers_are_blocked(timer, other_timers, work, expected):
    assert is_blocked(timer, Activity([timer, *other_timers], work), FAST_LIMITS, elapsed_seconds=6) is expected


def test_a_timeout_yields_to_a_polling_loop_only_during_startup():
    guard, poll = Timer(1, "timeout", 60_000, age_seconds=5), Timer(2, "timeout", 500, age_seconds=0)
    activity = Activity([guard, poll], [])
    assert [is_blocked(guard, activity, CAUTIOUS_LIMITS, elapsed) for elapsed in (1, 11)] == [True, False]


def test_permanent_work_is_not_waited_for():
    assert [has_recent_work(Activity([], [PendingWork("child", age)]), FAST_LIMITS) for age in (1, 3)] == [True, False]
