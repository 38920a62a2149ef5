"""The shots command."""

import hashlib
import json
import re
import subprocess
import sys
from io import BytesIO

import pytest
from click.testing import CliRunner
from PIL import Image, ImageChops, ImageSequence

from dsh_conformance.browser.capture import LABEL_HEIGHT, encode_with_label
from dsh_conformance.browser.tab import DisplayOptions
from dsh_conformance.cli.commands import shots
from dsh_conformance.hosts.home import Home
from dsh_conformance.screenshots.video import is_generated_video
from support.clients import (
    DOCK_ENTRY,
    REQUIRED_CONFIG_CLIENT,
    REQUIRED_CONFIG_SOURCE,
    SMALL_DEMO,
    build_client_source,
    write_client,
)
from support.gate import run_cli
from support.plugins import EXAMPLES

pytestmark = pytest.mark.host

# It shows other text in Chinese, turns green when clicked, and covers the whole window in red.
EXPANDING_CLIENT = """
    fill('conversation.input.dock', () => {
      const [on, setOn] = React.useState(false)
      const words = navigator.language.startsWith('zh') ? '展开' : 'Expand'
      return h('button', { onClick: () => setOn(true),
        style: { height: 60, background: on ? '#00ff00' : 'grey' } }, words)
    })
    fill('shell.overlay', () => h('div',
      { style: { position: 'fixed', inset: 0, background: '#ff000080', pointerEvents: 'none' } }))
"""


def read_manifest(directory):
    return json.loads((directory / "manifest.json").read_bytes())


def assert_has_label(directory, entry):
    image = Image.open(directory / entry["file"])
    display = DisplayOptions(entry["theme"], entry["language"], entry["scale"])
    expected = Image.open(BytesIO(encode_with_label(Image.new("RGB", (image.width, 0)), display)))
    assert image.crop((0, image.height - LABEL_HEIGHT * display.scale, *image.size)).tobytes() == expected.tobytes()
    assert len(expected.getcolors()) > 10, "the strip has no text"


@pytest.mark.skipif(sys.platform != "linux", reason="it hides fonts through fontconfig")
@pytest.mark.exhaustive
def test_chinese_is_never_captured_without_a_font(tmp_path):
    latin = subprocess.check_output(["fc-match", "--format=%{file}", "sans-serif:lang=en"], text=True)
    (tmp_path / "fonts").mkdir()
    (tmp_path / "fonts/latin.ttf").symlink_to(latin)
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><dir>{tmp_path / 'fonts'}</dir></fontconfig>")
    directory, env = (
        write_client(tmp_path / "plugin", build_client_source()),
        {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")},
    )
    process = run_cli("shots", directory, "--theme", "light", cwd=tmp_path, env=env)
    assert (process.returncode, "no installed font has Chinese" in process.stderr) == (3, True)
    assert {image["language"] for image in read_manifest(tmp_path / "screenshots")["pictures"]} == {"en"}


@pytest.mark.exhaustive
def test_two_runs_give_the_same_bytes(tmp_path):
    surfaces = "main/focus,conversation.input.dock,settings.plugins.tab,command/focus"
    for name in "ab":
        process = run_cli("shots", EXAMPLES / "focus", "--out", name, "--lang", "zh", "--only", surfaces, cwd=tmp_path)
        assert process.returncode == 0
    first, second = ({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in "ab")
    assert [name for name in first if first[name] != second[name]] == []
    manifest = read_manifest(tmp_path / "a")
    assert (manifest["plugin"]["name"], manifest["data"]["source"]) == ("dsh-focus", "built-in")
    assert len({image["sha256"] for image in manifest["pictures"]}) == 4 * 2 * 2
    for image in manifest["pictures"]:
        assert hashlib.sha256(first[image["file"]]).hexdigest() == image["sha256"]
        assert_has_label(tmp_path / "a", image)


@pytest.mark.exhaustive
def test_english_steps_reach_the_same_state_in_chinese_and_nothing_covers_the_label(tmp_path):
    contract = SMALL_DEMO + "shots:\n  open: {steps: [{open: conversation.input.dock}, {click: Expand}]}\n"
    directory = write_client(tmp_path / "plugin", build_client_source(EXPANDING_CLIENT), contract=contract)
    options = ("--only", "open", "--lang", "zh", "--theme", "dark", "--scale", "2")
    assert run_cli("shots", directory, "--out", "out", *options, cwd=tmp_path).returncode == 0
    window, crop = read_manifest(tmp_path / "out")["pictures"]
    assert (window["file"], crop["file"]) == ("open.dark.zh@2x.png", "open.dark.zh.crop@2x.png")
    assert Image.open(tmp_path / "out" / window["file"]).size == (2560, 1600 + 2 * LABEL_HEIGHT)
    assert max(Image.open(tmp_path / "out" / crop["file"]).getcolors(1 << 16))[1] == (0, 255, 0)
    assert_has_label(tmp_path / "out", window)
    assert_has_label(tmp_path / "out", crop)


@pytest.mark.exhaustive
def test_a_crashed_surface_is_an_error_and_has_no_screenshot(tmp_path):
    directory = write_client(
        tmp_path / "plugin", build_client_source(f"fill('main', (props) => props.a.b)\n{DOCK_ENTRY}")
    )
    process = run_cli("shots", directory, "--out", "out", "--lang", "en", "--theme", "light", cwd=tmp_path)
    assert process.returncode == 1
    assert "ERROR main/tiny crashed: TypeError" in process.stderr
    assert {image["name"] for image in read_manifest(tmp_path / "out")["pictures"]} == {"conversation.input.dock/tiny"}
    assert not list((tmp_path / "out").glob("main*"))


def test_a_plugin_with_nothing_to_show_is_a_usage_error(plugin, tmp_path):
    process = run_cli("shots", plugin(), cwd=tmp_path)
    assert (process.returncode, "no client half" in process.stderr) == (2, True)


@pytest.mark.parametrize(
    ("client", "source", "expected_profiles"),
    [
        (build_client_source(DOCK_ENTRY), "export function apply() {}", ["web"]),
        (REQUIRED_CONFIG_CLIENT, REQUIRED_CONFIG_SOURCE, ["web", "base", "base", "web"]),
    ],
    ids=["healthy", "required-config"],
)
@pytest.mark.exhaustive
def test_further_hosts_start_only_to_generate_required_config(tmp_path, monkeypatch, client, source, expected_profiles):
    profiles, start = [], Home.start

    def record_start(home, *arguments, **options):
        profiles.extend([home.profile] if home.plugin_name else [])
        return start(home, *arguments, **options)

    monkeypatch.setattr(Home, "start", record_start)
    directory = write_client(tmp_path / "plugin", client, source=source)
    arguments = [str(directory), "--out", str(tmp_path / "out"), "--lang", "en", "--theme", "light"]
    result = CliRunner().invoke(shots.command, arguments, catch_exceptions=False)
    assert (result.exit_code, profiles) == (0, expected_profiles), result.output
    manifest = read_manifest(tmp_path / "out")
    assert {image["name"].partition("/")[0] for image in manifest["pictures"]} == {"conversation.input.dock"}
    assert any("generated values" in note for note in manifest["notes"]) == (source == REQUIRED_CONFIG_SOURCE)


@pytest.mark.exhaustive
def test_a_row_that_fails_for_another_reason_is_an_error(tmp_path):
    source = "export function apply() { throw new Error('no luck') }"
    process = run_cli("shots", write_client(tmp_path / "plugin", build_client_source(), source=source), cwd=tmp_path)
    assert process.returncode == 1
    assert re.search(r'ERROR row "tiny" .*no luck', process.stderr)


@pytest.mark.exhaustive
def test_a_video_has_the_label_in_every_frame_and_is_replaced_only_while_unedited(tmp_path):
    contract = SMALL_DEMO + "shots:\n  open: {steps: [{open: conversation.input.dock}, {click: Expand}]}\n"
    directory = write_client(tmp_path / "plugin", build_client_source(EXPANDING_CLIENT), contract=contract)
    options = ("--only", "open", "--lang", "en", "--theme", "light", "--video")
    assert run_cli("shots", directory, "--out", "out", *options, cwd=tmp_path).returncode == 0
    (entry,) = read_manifest(tmp_path / "out")["videos"]
    file = tmp_path / "out" / entry["file"]
    frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(file))]
    assert len(frames) >= 3  # Before the click, with the pointer, and after it.
    label = Image.open(BytesIO(encode_with_label(Image.new("RGB", (frames[0].width, 0)), DisplayOptions())))
    for frame in frames:
        difference = ImageChops.difference(frame.crop((0, frame.height - LABEL_HEIGHT, *frame.size)), label)
        assert max(high for _, high in difference.getextrema()) < 64  # A GIF has 256 colors.
    assert "open.light.en.gif" in (tmp_path / "out/screenshots.md").read_text("utf-8")
    assert is_generated_video(file.read_bytes())
    assert not is_generated_video(file.read_bytes() + b" ")


def test_video_without_a_shot_is_a_usage_error(tmp_path):
    process = run_cli("shots", write_client(tmp_path / "plugin", build_client_source()), "--video", cwd=tmp_path)
    assert (process.returncode, "--video records the steps" in process.stderr) == (2, True)
