"""The plugin as a part of a process that it shares: loading, unloading, and its effect on the rest."""

from functools import partial

from dsh_conformance.engine.case import case
from dsh_conformance.hosts.spec import Isolation

instrumented_case = partial(case, isolation=Isolation.CONVERSATION, explained_by=("lifecycle/idle",))
"""Declares a case that takes an InstrumentedSession. A timer that ends the host can do so during any of them."""
