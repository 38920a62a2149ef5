"""Text and pixel baselines."""

import errno
import json
from datetime import date
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from dsh_conformance.contract.ui import Pixels
from dsh_conformance.hosts.home import Home
from dsh_conformance.steps.snapshots.baselines import Baselines
from dsh_conformance.steps.snapshots.images import compare_image
from dsh_conformance.steps.snapshots.normalization import normalize_text
from dsh_conformance.steps.snapshots.storage import TextFile
from dsh_conformance.system.errors import InfrastructureError


def test_a_full_disk_leaves_the_baseline_intact(tmp_path, monkeypatch):
    def raise_disk_full(_, *, snapshot_collection):
        Path(snapshot_collection.location).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.txt").write_text("old\n")
    monkeypatch.setattr(TextFile, "write_snapshot_collection", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        Baselines(tmp_path, update=True).compare_text("a", "new")
    assert [file.name for file in tmp_path.iterdir()] == ["a.txt"]
    assert (tmp_path / "a.txt").read_text() == "old\n"


def test_line_endings_do_not_count(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\r\ntwo\r\n")
    assert Baselines(tmp_path, update=False).compare_text("a", "one\ntwo").state == "same"


class StubWindowsPath(PureWindowsPath):
    def as_uri(self):
        return f"file:///{quote(self.as_posix(), safe='/:')}"


class StubPosixPath(PurePosixPath):
    def as_uri(self):
        return f"file://{quote(str(self))}"


def normalize_sample(root, port, newline):
    home = Home.__new__(Home)
    home.temp_scope, home.user = SimpleNamespace(root=root), root / "用户 a"
    home.dsh, home.plugin_directory = home.user / "dsh home", home.user / "dsh home/node_modules/tiny"
    home._temp_link = None
    home.services = {"judge": SimpleNamespace(port=port, url=f"http://127.0.0.1:{port}")}
    paths = [home.user / "project", home.dsh / "tiny/notes.md", home.plugin_directory / "skills/a.md", root / "tmp/x"]
    lines = [*map(str, paths), paths[1].as_posix(), paths[2].as_uri(), f"Ask {home.services['judge'].url}/decide."]
    return normalize_text("\n".join(lines), home), normalize_text(
        json.dumps(newline.join(lines), ensure_ascii=False), home
    )


def test_windows_and_linux_record_the_same_text():
    plain, as_json = normalize_sample(StubPosixPath("/tmp/dshc-1"), 4001, "\n")
    assert normalize_sample(StubWindowsPath(r"C:\Temp\dshc-2"), 4002, "\r\n") == (plain, as_json)
    assert json.loads(as_json) == plain
    assert plain.splitlines()[:3] == ["~/project", "$DSH_HOME/tiny/notes.md", "./skills/a.md"]


@pytest.mark.parametrize(
    ("recorded", "actual", "state"),
    [
        ("It is <now>.", f"It is {date.today()}T08:00:00.000Z.", "same"),
        ("Released on <now>.", "Released on 2020-02-02.", "same"),
        (f"Due on {date.today()}.", f"Due on {date.today()}.", "same"),
        ("Due on 2020-02-02.", f"Due on {date.today()}.", "changed"),
        ("It is <now>.", "It is late.", "changed"),
    ],
    ids=["clock", "recorded-on-that-day", "checked-on-that-day", "moved", "gone"],
)
def test_the_day_of_a_run_does_not_count(tmp_path, recorded, actual, state):
    (tmp_path / "a.txt").write_text(f"{recorded}\n")
    assert Baselines(tmp_path, update=False).compare_text("a", actual).state == state


@settings(derandomize=True, database=None)
@given(st.lists(st.text("a./\\:%2E ", max_size=6) | st.sampled_from(["../x", "con", "nul.a"]), min_size=2, unique=True))
def test_any_name_gets_a_file_of_its_own_inside_the_directory(tmp_path_factory, names):
    baselines = Baselines(tmp_path_factory.getbasetemp(), update=False)
    files = {baselines.get_file(name, "txt").resolve() for name in names}
    assert len(files) == len(names)
    assert all(file.is_relative_to(baselines.directory.resolve()) for file in files)


def create_png(size=(20, 20), dot=None):
    image = Image.new("RGB", size, "white")
    if dot:
        image.paste(dot, (5, 5, 8, 8))
    image.save(file := BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("actual", "tolerance", "state"),
    [
        (create_png(), Pixels(), "same"),
        (create_png(dot="#fdfdfd"), Pixels(), "same"),
        (create_png(dot="#fdfdfd"), Pixels(threshold=0), "changed"),
        (create_png(dot="black"), Pixels(max_different=8), "changed"),
        (create_png(dot="black"), Pixels(max_different=9), "same"),
        (create_png(size=(20, 21)), Pixels(max_different=19), "changed"),
        (create_png(size=(19, 20)), Pixels(max_different=20), "same"),
    ],
    ids=range(7),
)
def test_the_tolerance_is_two_numbers(tmp_path, actual, tolerance, state):
    (tmp_path / "a.png").write_bytes(create_png())
    assert compare_image(Baselines(tmp_path, update=False), "a", actual, tolerance)[0].state == state


def test_a_damaged_baseline_is_an_error_until_it_is_recorded_again(tmp_path):
    (tmp_path / "a.png").write_bytes(b"version https://git-lfs")
    with pytest.raises(InfrastructureError, match="not an image"):
        compare_image(Baselines(tmp_path, update=False), "a", create_png(), Pixels())
    assert compare_image(Baselines(tmp_path, update=True), "a", create_png(), Pixels())[0].state == "recorded"
