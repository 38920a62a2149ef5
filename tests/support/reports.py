"""Reports to render: a typical one, and generated ones with injection strings."""

import io

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
lazy from PIL import Image, ImageDraw

from dsh_reports.model import (
    HOST_INCOMPATIBILITY,
    Artifact,
    Coverage,
    Finding,
    FunctionCoverage,
    Plugin,
    Result,
    Run,
    UncoveredFunction,
    create_report,
    get_verdict,
)

DETERMINISTIC = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

INJECTION_STRINGS = (
    *("<script>document.title='taken'</script>", '"><img src=x onerror=alert(1)>', "</pre></details>", "<!--", "]]>"),
    *("\n```\n# heading", "`", "``` ", "|", "\\|", "\\", "[a](b)", "![a](b)", "@someone", "**b**", "&amp;", "{{ 1 }}"),
    *("\n::error::x", "::stop-commands::x", "\n \u3000::add-mask::x", "##[error]x", "##vso[task.complete]", "%0A", ","),
    *("\x1b[2J", "\x1b]0;title\x07", "\x9b", "\r", "\n", "\x00", "\u202e", "\u2028", "\ufffe", "\ud83d", "中文", "😀"),
)
injection_texts = st.lists(st.sampled_from(INJECTION_STRINGS) | st.text(max_size=3), max_size=4).map("".join)


def create_run(name, host, *results, **fields):
    plugin = Plugin(name, "1.0.0", "ab" * 32, source="folder")
    return Run(plugin, host, get_verdict(results), list(results), target=f"./{name}", platform="linux", **fields)


def create_filled_report(first, second):
    """A report with these two texts in every field that a plugin, its contract or its directory can set."""
    finding = Finding(
        first, second, first, transcript=(first, second), artifacts=(Artifact(first, "artifacts/absent.png"),)
    )
    results = [
        Result(
            second,
            outcome,
            first,
            second,
            [finding] if outcome in ("fail", "warn", "known") else [],
            first,
            second,
            first,
        )
        for outcome in ("pass", "fail", "warn", "skip", "known", "blocked", "error")
    ]
    fields = {"discovered": {first: [second]}, "not_exercised": [second], "notes": [first]}
    fields["coverage"] = Coverage(FunctionCoverage(2, 1, [UncoveredFunction(first, second, 1)]), FunctionCoverage())
    runs = [
        Run(Plugin("name", first), second, "fail", results, target=first, **fields),
        Run(Plugin(), second, "fail", results, target=second),
    ]
    report = create_report(runs, first)
    report.only = [second]
    return report


def render_image(color):
    image, stream = Image.new("RGB", (480, 160), "white"), io.BytesIO()
    ImageDraw.Draw(image).rounded_rectangle((30, 50, 300, 110), 12, color)
    image.save(stream, "png")
    return stream.getvalue()


def create_typical_report(staging_directory=None):
    """Two plugins on two hosts. Its artifacts are written to `staging_directory`, if that is given."""
    files = {
        "expected.png": lambda: render_image("steelblue"),
        "actual.png": lambda: render_image("orange"),
        "text.diff": lambda: (
            b"--- baseline\n+++ now\n@@ -1,2 +1,2 @@\n heading Dial\n-button Save\n+button <b>Keep</b>\n"
        ),
    }
    for name, content in files.items() if staging_directory else ():
        (staging_directory / name).write_bytes(content())
    mounted = Result("tarball/mount", "pass", "in the base profile", "Every row must become active.")
    finding = Finding(
        'the host refuses the log:\nevent type "dial/position" is unknown',
        action="/dial 0.7, restart, resume",
        location="lib/index.js:212",
        transcript=("start the base profile", "/dial 0.7", "  Dial: 0.7", "restart", "resume"),
        artifacts=tuple(Artifact(name.partition(".")[0], name) for name in files),
        code=HOST_INCOMPATIBILITY,
    )
    resume = Result(
        "persistence/resume",
        "fail",
        finding.message,
        "A conversation must open again after a restart.",
        [finding],
        "Keep this state out of the log.",
        "dsh-conformance check ./dial --only persistence/resume",
    )
    stray = Result("tarball/stray", "warn", "", "No stray files.", [Finding(".env is in the tarball", level="warn")])
    refused = Result("tarball/version", "fail", "DSH 0.2.1-rc.2 refuses it", "The version gate must accept it.")
    known = Result("ui/locale", "known", "no Chinese text", "Text must follow the locale.", reason="English only")
    fields = {
        "discovered": {"commands": ["dial"], "tools": ["dial_read", "dial_set"]},
        "not_exercised": ["tool dial_set was never called"],
        "coverage": Coverage(
            FunctionCoverage(300, 299, [UncoveredFunction("exportHistory", "src/history.ts:41", 1830)]),
            FunctionCoverage(3, 2, [UncoveredFunction("onClick", "src/Panel.tsx:7", 96)]),
        ),
        "notes": ["the office-to-pdf row is switched off"],
    }
    return create_report(
        [
            create_run("dial", "0.1.5-rc.1", mounted, known, Result("ui/load", "skip", "no client"), claimed=True),
            create_run("dial", "0.2.1-rc.2", mounted, stray, resume, claimed=True, **fields),
            create_run("badges", "0.2.1-rc.2", refused, mounted, claimed=False),
        ]
    )
