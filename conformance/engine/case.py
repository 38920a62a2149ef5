"""A case: one requirement, and the function that looks for a violation of it."""

from collections.abc import Callable, Generator, Hashable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol

from dsh_conformance.contract import Contract
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import Isolation
from dsh_reports.model import Finding, Level


class Control(Enum):
    """What shows that the plugin, and not the host or the machine, caused a failure."""

    PLUGIN_FREE_HOST = "The case is repeated without the plugin. If it fails there too, the outcome is `error`."
    PLUGIN_FREE_RECORD = "The observation is compared with the same one on a host without the plugin."
    BEFORE_ENABLING = "The host is compared with itself before the plugin was enabled."
    NORMAL_USE = "The same plugin works in the same host until the case changes one condition."
    ATTRIBUTION = "None is needed: the observation is of the plugin's own code, rows, processes or files."
    CONTRACT = "None: the contract or a baseline gives the expected result."
    PACKAGE = "None: the case is about the package, before any of its code runs in a host."
    BEFORE_UPGRADE = "The result is compared with the old release, the older host or a fresh install."
    EACH_PLUGIN_ALONE = "The result is compared with each plugin alone."


@dataclass(frozen=True)
class SimulatedFailure:
    """A failure that was provoked by a shortcut, such as a reload in place of a restart.

    The evaluator confirms it by calling `replay` with a session of PROCESS isolation.
    """

    finding: Finding
    replay: Callable[[Session], Iterable[Finding]]
    unconfirmed_note: str = ""
    """Explains the warning if the failure is not confirmed. The default blames the reused process."""


Findings = Generator[Finding | SimulatedFailure, None, str | None]
"""What a case yields. It may return a detail to show when it passes, or raise Skip."""


@dataclass(frozen=True)
class Case:
    id: str
    statement: str
    why: str
    fix: str
    """Shown for a finding that has no fix of its own."""
    control: Control
    check: Callable[..., Findings]
    """Its parameters are injected by their annotations: see `engine.fixture`."""
    level: Level = "fail"
    """The most severe level that its findings can have."""
    is_advice: bool = False
    """Its warnings come from reading the source or from a style rule, so reports list them after the others."""
    isolation: Isolation | Callable[[Contract, str], Isolation] = Isolation.PROCESS
    """Of its session parameter. A function gets the contract and `name`."""
    disturbs_host: bool = False
    """It may leave its session dirty, so it runs after the other cases that share the session."""
    skip_if: Callable[..., str | None] | None = None
    """Returns why the case does not apply. It is injected like `check`, and runs before a session is acquired."""
    depends_on: tuple[str, ...] = ("tarball/mount",)
    """If one of these cases fails, this one is blocked."""
    explained_by: tuple[str, ...] = ()
    """If this case fails and one of these does too, there is one cause and this case is blocked."""
    after: tuple[Hashable, ...] = ()
    """Fixtures that it calls only in some runs. Those that another case has planned run first."""
    is_reported_last: bool = False
    """It waits for most other work, and would hold up the live progress."""
    needs_whole_run: bool = False
    """It is not scheduled, and runs after every other case has been evaluated. Its rerun command has no --only."""
    list_names: Callable[[Contract], Iterable[str]] | None = None
    """Makes one case GROUP/NAME for each name. A parameter `name` receives it."""

    @property
    def group(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    def get_isolation(self, contract: Contract) -> Isolation:
        return self.isolation if isinstance(self.isolation, Isolation) else self.isolation(contract, self.name)


class CaseRegistry(Protocol):
    def list_cases(self) -> list[Case]: ...
    def find_case(self, case_id: str) -> Case: ...
    def get_sort_key(self, case: Case) -> tuple[int, int]: ...


def case(
    id: str, statement: str, *, why: str, fix: str, control: Control, **options: Any
) -> Callable[[Callable[..., Findings]], Case]:
    """Declare the decorated function as a case. `options` are the other fields of Case."""
    return lambda check: Case(id, statement, why, fix, control, check, **options)
