"""Baselines: recorded on request, compared once they exist, and never deleted."""

import sys

import pytest

from support.clients import DOCK_ENTRY, SMALL_DEMO, build_client_source, write_client

pytestmark = pytest.mark.host

PANEL = "fill('main', () => h('h1', null, '用量'))"
CLOCK = """const luck = Math.random()
    fill('conversation.input.left', () => h('p', null, new Date().toISOString().slice(0, 16), luck))"""
SECTION = """
    export const inject = ['systemPrompt']
    export function apply(ctx) {
      ctx.systemPrompt.section({ name: 'tiny', order: 50,
        text: `Be %s. It is ${new Date().toISOString()} in ${process.cwd()}` })
    }
"""


def read_files(directory):
    return {
        file.relative_to(directory).as_posix(): file.read_bytes() for file in directory.rglob("*") if file.is_file()
    }


def test_surfaces_are_recorded_and_then_compared(gate, tmp_path):
    directory, baselines = tmp_path / "plugin", tmp_path / "plugin/conformance-snapshots"
    contract = SMALL_DEMO + "snapshots: {pixels: {environment: ci}}\n"
    case_ids = ("ui/aria-snapshot", "ui/pixel-snapshot")
    write_client(directory, build_client_source(f"{DOCK_ENTRY}\n{PANEL}\n{CLOCK}"), contract=contract)
    assert gate(directory, *case_ids, update_snapshots=True).outcomes == dict.fromkeys(case_ids, "pass")
    recorded = read_files(baselines)
    assert len(recorded) == 6
    assert recorded["aria/main/tiny.txt"].decode().strip() == '- heading "用量" [level=1]'

    changed_directory = tmp_path / "changed"  # A run packs each directory only once.
    write_client(
        changed_directory, build_client_source(f"{DOCK_ENTRY.replace('well', 'lost')}\n{CLOCK}"), contract=contract
    )
    baselines = baselines.rename(changed_directory / baselines.name)
    result = gate(changed_directory, *case_ids)
    assert result.outcomes == dict.fromkeys(case_ids, "fail")
    changed_finding, missing_finding = result["ui/aria-snapshot"].findings
    assert "-- paragraph: All is well\n+- paragraph: All is lost" in changed_finding.message
    assert missing_finding.location == "conformance-snapshots/aria/main/tiny.txt"
    images = result["ui/pixel-snapshot"].findings[0].artifacts
    assert [image.label for image in images][:3] == ["expected", "actual", "diff"]
    assert (tmp_path / "out" / images[0].path).read_bytes() == recorded["pixels/ci/conversation.input.dock/tiny.png"]
    assert read_files(baselines) == recorded

    assert gate(changed_directory, *case_ids, update_snapshots=True).outcomes == dict.fromkeys(case_ids, "warn")
    updated = read_files(baselines)
    assert updated.keys() == recorded.keys()
    assert {name for name in updated if updated[name] != recorded[name]} == {
        *("aria/conversation.input.dock/tiny.txt", "pixels/ci/conversation.input.dock/tiny.png")
    }


@pytest.mark.skipif(sys.platform != "linux", reason="it swaps fonts through fontconfig")
@pytest.mark.exhaustive
def test_other_fonts_are_another_environment_and_no_failure(gate, tmp_path, monkeypatch):
    case_id, contract = "ui/pixel-snapshot", SMALL_DEMO + "snapshots: {pixels: true}\n"
    directory = write_client(tmp_path / "plugin", build_client_source(DOCK_ENTRY), contract=contract)
    gate(directory, case_id, update_snapshots=True)
    assert gate(directory, case_id)[case_id].outcome == "pass"

    only_monospace = '<edit name="family" mode="assign_replace" binding="strong"><string>monospace</string></edit>'
    fonts = f"<fontconfig><match>{only_monospace}</match><include>/etc/fonts/fonts.conf</include></fontconfig>"
    (tmp_path / "fonts.conf").write_text(fonts)
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    result = gate(directory, case_id)
    assert result.outcomes == {case_id: "warn"}
    assert "nothing was compared" in result[case_id].message


def test_the_model_facing_surface_needs_no_browser(gate, plugin, tmp_path, monkeypatch):
    monkeypatch.setenv("DSH_CONFORMANCE_BROWSER", "no-such-browser")
    directory = plugin(SECTION % "brief")
    first = gate(directory, "ui/model-snapshot")["ui/model-snapshot"]
    assert (first.outcome, first.message) == ("skip", "no baseline yet; record one with --update-snapshots")
    assert not (directory / "conformance-snapshots").exists()
    gate(directory, "ui/model-snapshot", update_snapshots=True)
    assert gate(directory, "ui/model-snapshot")["ui/model-snapshot"].outcome == "pass"
    plugin(SECTION % "wordy")
    result = gate(directory.rename(tmp_path / "changed"), "ui/model-snapshot")
    assert result.outcomes == {"ui/model-snapshot": "fail"}
    assert "+Be wordy. It is <now> in ~" in result["ui/model-snapshot"].message
