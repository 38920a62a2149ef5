"""Known failures and --strict: from what a case found to the outcome that counts."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from dsh_conformance.contract.root import KnownFailure
from dsh_conformance.engine.evaluator import Evaluator
from dsh_conformance.hosts.releases.versions import is_version
from dsh_conformance.system.errors import UsageError
from dsh_reports.model import Finding, Result, Run, get_verdict

_STATEMENT = "A known failure must name a case that fails."


class KnownFailures:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._context = context = evaluator.context
        self._entries = context.contract.get_known_failures(context.job.version)

    def apply(self, result: Result) -> Result:
        """Return a new result. The evaluator keeps the original, to decide what it blocks."""
        entry = self._entries.get(result.case)
        # A listed warning is known with or without --strict, so that one contract serves both.
        if entry and result.outcome in ("fail", "warn"):
            return replace(result, outcome="known", reason=entry.reason)
        is_unmatched = result.outcome == "skip" and result.case not in self._evaluator.option_dependent_ids
        if entry and (result.outcome == "pass" or is_unmatched):
            message = f"the known failure is stale: {entry.case} passes"
            if is_unmatched:
                message = f"the known failure matches nothing, as {entry.case} does not apply: {result.message}"
            return self._reject(entry, message, self._evaluator.build_rerun_command(entry.case))
        return replace(result, outcome="fail") if result.outcome == "warn" and self._context.options.strict else result

    def find_invalid_entries(self) -> Iterator[Result]:
        """Yield a failure for each entry that no run could match, whatever its host, platform or --only."""
        for entry in self._context.contract.known_failures:
            if error := self._validate_entry(entry):
                yield self._reject(entry, f"the known failure matches nothing: {error}")

    def _validate_entry(self, entry: KnownFailure) -> str:
        if entry.host and not is_version(entry.host):
            return f'"{entry.host}" is not an exact host version'
        if "/" not in entry.case:
            return f'"{entry.case}" is not a case id, such as persistence/resume'
        try:
            case = self._context.shared.registry.find_case(entry.case)
        except UsageError as error:
            return str(error)
        is_defined = not case.list_names or case.name in case.list_names(self._context.contract)
        return "" if is_defined else f"this plugin has no {entry.case}"

    def _reject(self, entry: KnownFailure, message: str, rerun: str = "") -> Result:
        file = self._context.contract.file
        finding = Finding(message, location=f"{file.name}:{entry.location.line}" if file else "")
        fix = "Remove the entry from `known-failures`, correct it, or limit it with `host` or `platform`."
        return Result(entry.case, "fail", message, _STATEMENT, [finding], fix, rerun)


def set_verdict(run: Run, selected: Collection[str]) -> None:
    """Set the verdict. A known failure excuses what it blocks, but cannot stand in for all that was asked."""
    blocked = run.list_results("blocked")
    if get_verdict(run.results) == "pass":
        if blocked:
            run.not_exercised.append(f"blocked by a known failure: {', '.join(result.case for result in blocked)}")
        if mount := next((r for r in run.list_results("known", "blocked") if r.case == "tarball/mount"), None):
            advice = f"Fix {mount.blocked_by or mount.case}, or stop requiring this host."
            message = f"the plugin never mounted, so nothing shows that it works. {advice}"
            run.results.append(Result("run", "error", message))
    run.verdict = get_verdict(run.results)
    has_evidence = any(result.case in selected for result in run.list_results("pass", "warn", "known"))
    if run.verdict == "pass" and not has_evidence:
        run.verdict = "error"
