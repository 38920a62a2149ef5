"""The files that a report shows or links to."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from dsh_conformance.browser.evidence import capture_failure, redact_trace
from dsh_conformance.browser.web_ui import WebUi
from dsh_conformance.engine.context import JobContext
from dsh_conformance.system.files import write_atomically
from dsh_reports.model import Artifact, Finding

_TRACE_LABEL = "trace: open it with `npx playwright show-trace`"


def stage_artifact(context: JobContext, label: str, file_name: str, content: bytes) -> Artifact:
    """Write `content` under a name that only equal content has, because all jobs share the output directory."""
    stem, _, suffix = file_name.rpartition(".")
    path = f"artifacts/{stem}-{hashlib.sha256(content).hexdigest()[:12]}.{suffix}"
    (file := Path(context.options.output_directory, path)).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, content)
    return Artifact(label, path)


def stage_evidence(context: JobContext, ui: WebUi, screenshot: bytes | None) -> tuple[Artifact, ...]:
    """Stage `screenshot`, and the trace if the tab has saved one."""
    artifacts = [stage_artifact(context, "screenshot", "screenshot.png", screenshot)] if screenshot else []
    if file := ui.tab.trace_file:

        def stage_trace() -> Artifact:
            content = redact_trace(file, {*ui.tab.login_secrets, *context.contract.secrets})
            return stage_artifact(context, _TRACE_LABEL, "trace.zip", content)

        artifacts.append(context.memo.get(file, stage_trace))
    return tuple(artifacts)


def attach_evidence(context: JobContext, finding: Finding, ui: WebUi | None) -> Finding:
    """Return `finding` with a screenshot and the trace of `ui`, if a page is open. That ends the trace."""
    if ui is None:
        return finding
    screenshot = capture_failure(ui)
    ui.tab.save_trace(context.temp_scope.root)
    return replace(finding, artifacts=(*finding.artifacts, *stage_evidence(context, ui, screenshot)))
