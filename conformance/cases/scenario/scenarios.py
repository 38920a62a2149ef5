"""The scenarios of the contract."""

import re
from dataclasses import replace
from typing import Annotated

from dsh_conformance.contract import Contract
from dsh_conformance.contract.steps import PAGE_KINDS, Action, get_step_kind
from dsh_conformance.engine.artifacts import attach_evidence
from dsh_conformance.engine.baselines import get_baselines
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.browser import require_web_ui
from dsh_conformance.fixtures.startup import Mounted, StartupRecord
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.packages.package import Package
from dsh_conformance.steps.executor import StepExecutor
from dsh_conformance.steps.snapshots.baselines import UPDATE_OPTION
from dsh_conformance.system.errors import InfrastructureError
from dsh_reports.model import Finding

_MAX_SCENARIOS_PER_HOST = 50
"""Bounds what accumulates in a process, so that the cost stays linear."""
_GLOBAL_WRITE = re.compile(rb"\b(globalThis|global|process\.env)\s*(\.\w+|\[[^\]]*\])\s*(\?\?|\|\|)?=[^=]")
_STARTUP_VARIABLE = re.compile(r"(?i)LANG|LC_\w+|TZ|PATH|HOME|USERPROFILE|(NODE|DSH|DEEPSEEK|XDG)_\w+|\w+_PROXY")


def _list_kinds(contract: Contract, name: str) -> set[str]:
    return set(map(get_step_kind, contract.scenarios[name]))


def _get_isolation(contract: Contract, name: str) -> Isolation:
    """A scenario gets a new process if reloading the plugin cannot set it up, or cannot undo it."""
    actions = [step for step in contract.scenarios[name] if isinstance(step, Action)]
    sets_variable = any(_STARTUP_VARIABLE.fullmatch(variable) for step in actions for variable in step.env or ())
    has_process_step = any(step.use_model or step.row or step.snapshot for step in actions)
    needs_process = contract.terminal or _list_kinds(contract, name) & PAGE_KINDS or sets_variable or has_process_step
    return Isolation.PROCESS if needs_process else Isolation.PLUGIN


def _get_spec(contract: Contract, mounted: Mounted, name: str) -> HostSpec:
    profile = "web" if _list_kinds(contract, name) & {*PAGE_KINDS, "request"} else mounted.profile
    return replace(mounted.spec, profile=profile, label="scenarios")


def _is_reloadable(package: Package, mounted: StartupRecord) -> bool:
    """Whether unloading the plugin is likely to reset its state. The source decides only how fast scenarios run."""
    sources = (content for path, content in package.files.items() if path.endswith((".js", ".mjs", ".cjs")))
    return bool(mounted.plugin_rows) and not mounted.owns_terminal and not any(map(_GLOBAL_WRITE.search, sources))


def _count_write_faults(executor: StepExecutor) -> int:
    notices = (*executor.state.list_notices(host) for host in executor.state.session.home.hosts)
    return sum(notice.kind == "write-fault" for notice in notices)


@case(
    "scenario/NAME",
    "Each scenario of the contract must pass.",
    why="Only the author knows what the plugin promises. A scenario holds every release to it.",
    fix="Make the plugin do what the step expects, or correct the scenario.",
    control=Control.CONTRACT,
    isolation=_get_isolation,
    list_names=lambda contract: contract.scenarios,
)
def check_scenario(
    context: JobContext, mounted: Mounted, session: Annotated[Session, _get_spec], name: str
) -> Findings:
    contract = context.contract
    if _list_kinds(contract, name) & PAGE_KINDS:
        require_web_ui(context)
    is_last_of_batch = (list(contract.scenarios).index(name) + 1) % _MAX_SCENARIOS_PER_HOST == 0
    if is_last_of_batch or not context.memo.get(_is_reloadable, lambda: _is_reloadable(context.package, mounted)):
        session.mark_dirty()
    steps, location = contract.scenarios[name], contract.location.get_child("scenarios", name)
    baselines, directory = get_baselines(context), f"scenarios/{name}"
    with StepExecutor(session, baselines=baselines, snapshot_directory=directory, records_trace=True) as executor:
        result = executor.run(steps, location)
        failure = result.failure and attach_evidence(context, result.failure, executor.state.web_ui)
    if failure:
        yield failure
    elif _count_write_faults(executor) < sum(get_step_kind(step) == "fail-write" for step in steps):
        message = (
            "expected each `fail-write` to fail a write\nactual: the plugin made no write that matches one of them"
        )
        yield Finding(message, fix="Put `fail-write` just before the step that writes, and check its kind and `of`.")
    elif result.missing_snapshots:
        paths = ", ".join(result.missing_snapshots)
        raise InfrastructureError(f"the snapshot file does not exist: {paths}. Record it with {UPDATE_OPTION}.")
    return f"{len(steps)} steps"
