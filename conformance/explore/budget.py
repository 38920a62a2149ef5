"""The bounds of one exploration."""

import time

STOP_AFTER_SECONDS = 5
"""A command or a tool call that takes longer is stopped, as a user would stop it. That is no failure."""
TIME_LIMIT_SECONDS = 90
"""A backstop. Counts bound the exploration, so that its inputs do not depend on the machine's speed."""


class Deadline:
    def __init__(self, duration_seconds: float = TIME_LIMIT_SECONDS) -> None:
        self._end_time = time.monotonic() + duration_seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self._end_time
