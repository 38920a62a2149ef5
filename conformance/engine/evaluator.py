"""The one policy that turns a case's findings into its outcome."""

import re
import time
from collections.abc import Callable
from typing import cast

from msgspec.structs import replace

from dsh_conformance.engine.attempt import Attempt, get_first_attempt, run_attempt, run_replay
from dsh_conformance.engine.case import Case, Control
from dsh_conformance.engine.context import JobContext
from dsh_conformance.hosts.error_fixes import add_fix
from dsh_conformance.hosts.overlay import Profile
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.hosts.spec import Isolation
from dsh_conformance.system.errors import Blocked, InfrastructureError, Skip, UsageError, describe_internal_error
from dsh_conformance.system.platforms import quote_command
from dsh_reports.model import Finding, Outcome, Result, has_failure

_BLOCKING_OUTCOMES: tuple[Outcome, ...] = ("fail", "error", "blocked")
_VARIABLE_TEXT = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d+")
_NETWORK_ADDRESS = re.compile(r"[\w.-]+:\d+$")
_UNCONFIRMED = "This happened only in a reused host process, and not in a new one."
_UNCONFIRMED_FIX = (
    "Look for state that outlives a conversation or a reload of the plugin, such as module-level or global variables. "
    "--cold gives every case a new process."
)


class Evaluator:
    """Evaluates the cases of one job. Call it from one thread: the first case that reports a cause owns it."""

    def __init__(self, context: JobContext, wait_for: Callable[[Case], object] = lambda _: None) -> None:
        """`wait_for` returns once the scheduler has made the case's first attempt."""
        self.context = context
        self._wait_for = wait_for
        self.results: dict[str, Result] = {}
        self.option_dependent_ids: set[str] = set()
        """The skipped cases that another command line would run."""
        self._case_ids_by_cause: dict[tuple[str, ...], str] = {}

    def evaluate_case(self, case: Case) -> Result:
        if case.id not in self.results:
            start_time = time.monotonic()
            self._wait_for(case)
            try:
                result = self._decide(case)
            except Skip as reason:
                self.option_dependent_ids |= {case.id} if reason.depends_on_option else set()
                result = Result(case.id, "skip", str(reason))
            except Blocked as reason:
                blocker = self._find_result([reason.blocker] * (reason.blocker != case.id), _BLOCKING_OUTCOMES)
                result = _block(case, blocker) if blocker else self._create_error(case, str(reason))
            except (InfrastructureError, OSError) as reason:
                result = self._create_error(case, str(reason))
            except UsageError:
                raise
            except Exception as error:
                result = self._create_error(case, describe_internal_error(error))
            result.statement, result.duration_seconds = case.statement, round(time.monotonic() - start_time, 3)
            if result.outcome in ("fail", "warn", "error"):
                result.fix = next((finding.fix for finding in result.findings[:1] if finding.fix), case.fix)
                result.rerun = self.build_rerun_command(case.id)
            self.results[case.id] = result
        return self.results[case.id]

    def _decide(self, case: Case) -> Result:
        context = self.context
        if blocker := self._find_result(case.depends_on, _BLOCKING_OUTCOMES):
            return _block(case, blocker)
        attempt = get_first_attempt(case, context) or run_attempt(case, context, Isolation.PROCESS, is_rerun=True)
        if isinstance(attempt.error, Blocked) and attempt.error.is_confirmed:
            self.evaluate_case(context.shared.registry.find_case(attempt.error.blocker))
            if not attempt.error.is_confirmed():
                attempt = run_attempt(case, context, Isolation.PROCESS, is_rerun=True)
        if attempt.has_failed and not self._find_same_cause(attempt.findings):
            attempt = self._confirm(case, attempt)
        if attempt.error:
            raise attempt.error
        findings = self._prepare_findings(case, attempt.findings)
        if not findings:
            return Result(case.id, "pass", attempt.detail)
        if findings[0].level == "warn":
            return self._create_warning(case, findings)
        if context.temp_scope.is_disk_full() or "ENOSPC: " in findings[0].message:
            raise InfrastructureError(f"the machine has run out of disk space: {findings[0].message}")
        if first_id := self._find_same_cause(findings):
            return Result(case.id, "blocked", f"same cause as {first_id}", blocked_by=first_id)
        # A known failure covers only itself, so it explains no other failure.
        known_ids = context.contract.get_known_failures(context.job.version)
        if blocker := self._find_result([id for id in case.explained_by if id not in known_ids], ("fail",)):
            return _block(case, blocker, f": {findings[0].message}")
        if case.control is Control.PLUGIN_FREE_HOST:
            self._require_control_passes(case)
        self._case_ids_by_cause |= {get_cause(finding): case.id for finding in findings if finding.level == "fail"}
        return Result(case.id, "fail", findings[0].message, findings=findings)

    def _create_warning(self, case: Case, findings: list[Finding]) -> Result:
        """Leave out each finding that an earlier case has reported at the same source location."""
        earlier = {
            (finding.location, finding.code or get_cause(finding)): result.case
            for result in self.results.values()
            for finding in result.findings
            if finding.location
        }
        case_ids = [earlier.get((finding.location, finding.code or get_cause(finding))) for finding in findings]
        if not (findings := [finding for finding, case_id in zip(findings, case_ids, strict=True) if not case_id]):
            return Result(case.id, "skip", f"same cause as {case_ids[0]}")
        return Result(case.id, "warn", findings[0].message, findings=findings, is_advice=case.is_advice)

    def _confirm(self, case: Case, attempt: Attempt) -> Attempt:
        """A failure in a reused or simulated host counts only if a new process shows it too. Otherwise it warns."""
        if not (attempt.is_reused or attempt.replays):
            return attempt
        assert attempt.spec
        replayed = [*run_replay(replay, self.context, attempt.spec).findings for replay in attempt.replays]
        if has_failure(replayed):
            return Attempt([*replayed, *(finding for finding in attempt.findings if finding.level == "warn")])
        rerun = run_attempt(case, self.context, Isolation.PROCESS, is_rerun=True)
        if rerun.has_failed or not isinstance(rerun.error, Skip | None):
            return rerun
        note, fix = (attempt.unconfirmed_note, "") if attempt.unconfirmed_note else (_UNCONFIRMED, _UNCONFIRMED_FIX)
        failures = (finding for finding in attempt.findings if finding.level == "fail")
        unconfirmed = [replace(item, message=f"{item.message}\n{note}", level="warn", fix=fix) for item in failures]
        return Attempt([*unconfirmed, *rerun.findings])

    def _require_control_passes(self, case: Case) -> None:
        control = self.context.get_control(cast(Profile, self.context.run.profile or "base"))
        attempt = get_first_attempt(case, control) or Attempt()
        if not isinstance(attempt.error, Skip | Blocked | None):
            raise attempt.error
        failures = [finding.message for finding in attempt.findings if finding.level == "fail"]
        if failures or isinstance(attempt.error, Blocked):
            reason = next(iter(failures), attempt.error)
            raise InfrastructureError(f"the host fails this case without the plugin too: {reason}")

    def _prepare_findings(self, case: Case, findings: list[Finding]) -> list[Finding]:
        """Return distinct findings with their fixes, the failures first."""
        distinct: dict[tuple[str, ...], Finding] = {}
        for finding in findings:
            finding = add_fix(finding, lambda: self.context.package)
            finding = replace(finding, level="warn") if case.level == "warn" else finding
            # A warning that recurs with other numbers is reported once, unless they are another address.
            warning_key = (*get_cause(finding), *_NETWORK_ADDRESS.findall(finding.message))
            key = warning_key if finding.level == "warn" else (finding.location, finding.message)
            distinct.setdefault(key, finding)
        return sorted(distinct.values(), key=lambda finding: finding.level)

    def _find_same_cause(self, findings: list[Finding]) -> str | None:
        """Return the earlier case that reported every failure in `findings`, at the same source location."""
        failures = [finding for finding in findings if finding.level == "fail"]
        case_ids = [finding.location and self._case_ids_by_cause.get(get_cause(finding)) for finding in failures]
        return case_ids[0] if all(case_ids) else None

    def _find_result(self, case_ids: list[str] | tuple[str, ...], outcomes: tuple[Outcome, ...]) -> Result | None:
        results = (self.evaluate_case(self.context.shared.registry.find_case(case_id)) for case_id in case_ids)
        return next((result for result in results if result.outcome in outcomes), None)

    def _create_error(self, case: Case, message: str) -> Result:
        first_id = self._case_ids_by_cause.setdefault((message,), case.id)
        return Result(case.id, "error", message) if first_id == case.id else _block(case, self.results[first_id])

    def build_rerun_command(self, case_id: str) -> str:
        job = self.context.job
        hosts = [(job.version, job.location), *(job.older_hosts if case_id.startswith("upgrade/") else ())]
        is_default = hosts == [(DEFAULT_HOST, "")] and not self.context.contract.hosts
        arguments = [] if is_default else [*("--host", value) for host in hosts for value in host if value]
        arguments += self.context.options.rerun_arguments
        arguments += [] if self.context.shared.registry.find_case(case_id).needs_whole_run else ["--only", case_id]
        return quote_command(["dsh-conformance", "check", job.target.raw_text, *arguments])


def _block(case: Case, blocker: Result, detail: str = "") -> Result:
    """A blocked blocker passes on its own blocker, so that the result names the root cause."""
    root_id = blocker.blocked_by or blocker.case
    verb = {"error": "could not run", "fail": "failed"}.get(blocker.outcome, "did not pass")
    return Result(case.id, "blocked", f"{root_id} {verb}{detail}", blocked_by=root_id)


def get_cause(finding: Finding) -> tuple[str, ...]:
    """One defect reads the same in every case, except for ids and counts."""
    return finding.location, finding.code, _VARIABLE_TEXT.sub("#", finding.message.removeprefix("Error: "))
