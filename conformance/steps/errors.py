"""How a step fails."""


class ExpectationError(Exception):
    """A step could not be performed, or its expectation does not hold."""


class InvalidStepError(Exception):
    """A step has a mistake that shows only when it runs."""


class HostLimitError(ExpectationError):
    """The host declined a step, which says nothing about the plugin."""
