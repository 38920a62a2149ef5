"""Polling, for state that gives no signal when it changes."""

import time
from collections.abc import Callable

_MAX_INTERVAL_SECONDS = 0.2


def wait_until(
    predicate: Callable[[], object], timeout_seconds: float, sleep: Callable[[float], object] = time.sleep
) -> bool:
    """Poll `predicate`. Return False if it is still false after `timeout_seconds`.

    `sleep` waits between two polls, and may raise to end the wait early.
    """
    deadline, interval_seconds = time.monotonic() + timeout_seconds, 0.002
    while not predicate():
        if time.monotonic() >= deadline:
            return False
        sleep(interval_seconds := min(interval_seconds * 2, _MAX_INTERVAL_SECONDS))
    return True
