"""The steps that each Explorer of a job has run, for the cases that repeat them under other conditions."""

from dataclasses import dataclass

from dsh_conformance.contract.steps import Step
from dsh_conformance.engine.context import JobContext
from dsh_conformance.hosts.spec import HostSpec
from dsh_fakes.agent import Turn


@dataclass(frozen=True)
class ExploredRun:
    """One call of `Explorer.run`."""

    steps: tuple[Step, ...]
    notice_kinds: frozenset[str]
    has_crashed: bool
    turn: Turn | None
    """Of the last `say` or `command` among `steps`."""


@dataclass(frozen=True)
class ExploredSteps:
    spec: HostSpec
    """Of a session in which they can be repeated."""
    label: str
    """Of the spec of the session in which they ran."""
    setup: tuple[Step, ...]
    steps: tuple[Step, ...]
    has_package_writes: bool
    """Whether the plugin's package directory then had a new or changed file."""
    runs: tuple[ExploredRun, ...] = ()
    is_usage: bool = False
    """Whether they ran in a usage session. Those entries have a fixed order."""


def get_exploration_log(context: JobContext) -> list[ExploredSteps]:
    return context.memo.get(ExploredSteps, list)
