"""The timeout that the user can set."""

import os
from contextlib import suppress

from dsh_conformance.system.errors import UsageError

TIMEOUT_VARIABLE = "DSH_CONFORMANCE_TIMEOUT"
_DEFAULT_SECONDS = 45
_MAX_SECONDS = 86_400


def get_step_timeout() -> float:
    """Return the seconds that one step in the host or the page may take."""
    raw_text = os.environ.get(TIMEOUT_VARIABLE, "").strip()
    with suppress(ValueError):
        if 1 <= (timeout_seconds := float(raw_text or _DEFAULT_SECONDS)) <= _MAX_SECONDS:
            return timeout_seconds
    raise UsageError(f'{TIMEOUT_VARIABLE}: expected seconds from 1 to {_MAX_SECONDS}, such as 60; got "{raw_text}"')
