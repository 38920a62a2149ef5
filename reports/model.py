"""The result of a run. Every report format is rendered from these types, and report.json is exactly them."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, field

Outcome = Literal["pass", "fail", "warn", "skip", "known", "blocked", "error"]
Verdict = Literal["pass", "fail", "error"]
Level = Literal["fail", "warn"]

HOST_INCOMPATIBILITY = "host-incompatibility"


class Artifact(Struct, frozen=True):
    """A file in the output directory, such as a screenshot or a diff."""

    label: str
    path: str
    """Relative to the output directory, with forward slashes."""


class Finding(Struct, frozen=True):
    """One observed defect (`fail`) or risk (`warn`)."""

    message: str = field(name="saw")
    action: str = field(default="", name="did")
    location: str = field(default="", name="where")
    level: Level = "fail"
    fix: str = ""
    """Replaces the case's usual fix."""
    transcript: tuple[str, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    code: str = ""
    """The kind of defect, where it is known. HOST_INCOMPATIBILITY is the use of an API that this host has removed."""


class Result(Struct):
    """The outcome of one case."""

    case: str
    outcome: Outcome
    message: str = ""
    statement: str = ""
    findings: list[Finding] = []
    fix: str = ""
    rerun: str = ""
    reason: str = ""
    """Why the contract accepts a known failure."""
    duration_seconds: float = field(default=0.0, name="seconds")
    blocked_by: str = ""
    """For a blocked case, the id of the case whose failure or error blocked it."""
    is_advice: bool = field(default=False, name="advice")
    """Whether its warnings come from reading the source or from a style rule, and not from a malfunction."""


class Plugin(Struct):
    """The tarball that was tested."""

    name: str = ""
    version: str = ""
    sha256: str = ""
    tarball: str = ""
    """The stored copy, relative to the output directory. It is under publish/ if it passed the whole gate."""
    source: str = ""
    """The kind of target: folder, tarball, link, git or npm."""
    private: bool = False
    """Whether package.json forbids publishing it."""


class Confinement(Struct, frozen=True):
    """What kept the plugin's code from the rest of the machine."""

    mechanism: Literal["landlock", "sandbox-exec", "in-process"]
    limits: tuple[str, ...] = ()
    """What the mechanism does not refuse on this machine."""
    reason: str = ""
    """For `in-process`: why no mechanism of the operating system applied."""


class UncoveredFunction(Struct, frozen=True):
    """A function that never ran."""

    name: str
    location: str = field(name="where")
    size: int
    """In characters of the shipped code."""


class FunctionCoverage(Struct, frozen=True):
    """How many of the plugin's own functions ran."""

    functions: int = 0
    covered: int = 0
    largest_uncovered: list[UncoveredFunction] = []
    """The largest first. A function inside another that never ran is not listed."""


class Coverage(Struct):
    """Of the code that runs in the host, and of that which runs in the page."""

    server: FunctionCoverage
    client: FunctionCoverage
    details: str = ""
    """The file from which lcov.info is rendered, relative to the output directory."""


class Run(Struct):
    """One plugin on one host."""

    plugin: Plugin
    host: str
    verdict: Verdict = "error"
    results: list[Result] = []
    target: str = ""
    platform: str = ""
    profile: str = ""
    claimed: bool | None = None
    """Whether the plugin's manifest accepts this host. Null if that is not known."""
    discovered: dict[str, list[str]] = {}
    """What the plugin adds to the host, by kind."""
    not_exercised: list[str] = []
    notes: list[str] = []
    artifacts: list[Artifact] = []
    contract: str = ""
    """The contract that was used: a path, or TARGET:NAME for one inside the package. Empty if there was none."""
    coverage: Coverage | None = None
    """Null if no host started with the plugin."""
    confinement: Confinement | None = None
    """Null if the plugin was never started."""
    refused: list[str] = []
    """The first writes, reads, signals and child processes that confinement refused."""

    @property
    def title(self) -> str:
        return f"{self.plugin.name}@{self.plugin.version}" if self.plugin.name else self.target

    def list_results(self, *outcomes: Outcome) -> list[Result]:
        """The results with these outcomes, in that order. Advice comes after the other warnings."""
        results = sorted(self.results, key=lambda result: result.is_advice)
        return [result for outcome in outcomes for result in results if result.outcome == outcome]

    def list_files(self) -> list[str]:
        """Return the paths of the tarball, the artifacts and the coverage, relative to the output directory."""
        paths = [self.plugin.tarball, *(artifact.path for artifact in self.list_artifacts())]
        return [path for path in (*paths, self.coverage and self.coverage.details) if path]

    def list_artifacts(self) -> list[Artifact]:
        findings = (finding for result in self.results for finding in result.findings)
        return [*self.artifacts, *(artifact for finding in findings for artifact in finding.artifacts)]


class Shard(Struct, frozen=True):
    """Which part of a longer list of plugins a report covers."""

    index: int
    count: int
    plugins: int
    """The number of plugins in all shards."""


class Report(Struct, kw_only=True):
    """Everything that one command found."""

    format: Literal[1] = 1
    verdict: Verdict
    runs: list[Run]
    error: str = ""
    """Why the command ended without a verdict."""
    only: list[str] = []
    """The groups and cases that the command was limited to."""
    shard: Shard | None = None


def has_failure(findings: Iterable[Finding]) -> bool:
    return any(finding.level == "fail" for finding in findings)


def get_verdict(results: Sequence[Result]) -> Verdict:
    """A failure takes precedence over an error. A run in which no case ran is never a pass."""
    outcomes = {result.outcome for result in results}
    if "fail" in outcomes:
        return "fail"
    if "error" in outcomes or not outcomes & {"pass", "warn", "known"}:
        return "error"
    known = {result.case for result in results if result.outcome == "known"}
    return "pass" if all(result.blocked_by in known for result in results if result.outcome == "blocked") else "error"


def create_report(runs: list[Run], error: str = "") -> Report:
    verdicts = {"error"} if error else {run.verdict for run in runs}
    verdict: Verdict = "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "error"
    return Report(verdict=verdict, runs=runs, error=error)
