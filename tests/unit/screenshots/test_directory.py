"""`shots` replaces only files that it wrote and that have not been edited."""

import hashlib
import json
import shutil
from io import BytesIO
from pathlib import Path

import msgspec
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dsh_conformance.browser.capture import LABEL, Screenshot, encode_with_label
from dsh_conformance.browser.tab import DisplayOptions
from dsh_conformance.screenshots.directory import ScreenshotDirectory
from dsh_conformance.screenshots.manifest import DemoInfo, ImageEntry, ScreenshotManifest
from support.plugins import EXAMPLES

IMAGE, MANIFEST, SNIPPET = FILE_NAMES = ("band.light.en.png", "manifest.json", "screenshots.md")


def create_manifest():
    return ScreenshotManifest(plugin={"name": "tiny"}, host="", data=DemoInfo("built-in", "", ""))


def write_current(path, color="red", caption="Band", secrets=()):
    """Write one screenshot and its index. Return the default names that were not used."""
    manifest, directory = create_manifest(), ScreenshotDirectory(path, secrets)
    content = encode_with_label(Image.new("RGB", (40, 10), color), DisplayOptions())
    directory.add_images(manifest, "band", caption, DisplayOptions(), Screenshot(content, None))
    directory.write_index(manifest)
    return {default for default, name in directory.file_names.items() if name != default}


def write_without_checksums(path):
    """Write the files as releases without checksums did."""
    metadata = PngInfo()
    metadata.add_text("Description", LABEL)
    Image.new("RGB", (40, 40), "red").save(path / IMAGE, pnginfo=metadata)
    manifest, digest = create_manifest(), hashlib.sha256((path / IMAGE).read_bytes()).hexdigest()
    manifest.images.append(ImageEntry(IMAGE, "band", "Band", "light", "en", 1, False, digest))
    fields = {key: value for key, value in msgspec.to_builtins(manifest).items() if key not in ("truncated", "videos")}
    (path / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
    (path / SNIPPET).write_text(f"![Band (light). {LABEL}.]({IMAGE})\n\n*Band (light). {LABEL}.*\n")


def edit_file(file):
    if file.suffix != ".png":
        file.write_bytes(file.read_bytes().replace(b"Band", b"My band", 1))
        return
    image, metadata = Image.open(BytesIO(file.read_bytes())), PngInfo()
    for key, value in image.text.items():
        metadata.add_text(key, value)
    image.putpixel((0, 0), (1, 2, 3))
    image.save(file, pnginfo=metadata)


@pytest.mark.parametrize("content", [b"", b'{"name": "my extension"}', b"\xff\xfe"])
def test_files_of_the_user_are_kept_and_the_alternative_names_are_reused(tmp_path, content):
    for name in FILE_NAMES:
        (tmp_path / name).write_bytes(content)
    assert write_current(tmp_path) == write_current(tmp_path, "blue") == set(FILE_NAMES)
    assert {(tmp_path / name).read_bytes() for name in FILE_NAMES} == {content}
    assert {file.name for file in tmp_path.iterdir()} == {*FILE_NAMES, *(f"conformance-{n}" for n in FILE_NAMES)}
    assert f"(conformance-{IMAGE})" in (tmp_path / f"conformance-{SNIPPET}").read_text("utf-8")


@pytest.mark.parametrize("write_previous", [write_current, write_without_checksums])
@pytest.mark.parametrize("has_manifest", [True, False])
def test_unedited_files_are_replaced(tmp_path, write_previous, has_manifest):
    write_previous(tmp_path)
    if not has_manifest:
        (tmp_path / MANIFEST).unlink()
    assert write_current(tmp_path, "blue", "Other") == set()
    assert Image.open(tmp_path / IMAGE).getpixel((0, 0)) == (0, 0, 255)


@pytest.mark.parametrize("write_previous", [write_current, write_without_checksums])
@pytest.mark.parametrize("name", FILE_NAMES)
def test_an_edited_file_is_kept_in_every_later_run(tmp_path, write_previous, name):
    write_previous(tmp_path)
    edit_file(tmp_path / name)
    edited = (tmp_path / name).read_bytes()
    for color in ("blue", "green"):
        assert name in write_current(tmp_path, color)
    assert (tmp_path / name).read_bytes() == edited


@pytest.mark.parametrize("name", [IMAGE, SNIPPET])
def test_an_edit_is_detected_without_the_manifest(tmp_path, name):
    write_current(tmp_path)
    (tmp_path / MANIFEST).unlink()
    edit_file(tmp_path / name)
    assert write_current(tmp_path, "blue") == {name}


def test_the_screenshots_of_the_docs_are_replaced(tmp_path):
    shutil.copyfile(EXAMPLES.parent / "docs/screenshots/expanded-band.light.en.crop@2x.png", tmp_path / IMAGE)
    assert write_current(tmp_path) == set()


def test_the_index_has_no_secret(tmp_path):
    write_current(tmp_path, caption="Key my_private_value", secrets=["my_private_value"])
    assert json.loads((tmp_path / MANIFEST).read_bytes())["pictures"][0]["caption"] == "Key [redacted]"
    assert "private" not in (tmp_path / SNIPPET).read_text("utf-8")


def test_names_and_captions_are_escaped(tmp_path):
    manifest = create_manifest()
    directory = ScreenshotDirectory(tmp_path)
    for name in ("../A b", "a/b"):
        directory.add_images(manifest, name, "<img src=x>](evil)\n# Title", DisplayOptions(), Screenshot(b"png", None))
    directory.write_index(manifest)
    assert [image.file for image in manifest.images] == ["a-b.light.en.png", "a-b_2.light.en.png"]
    first_line = (tmp_path / "screenshots.md").read_text("utf-8").splitlines()[0]
    assert first_line == r"![\<img src=x\>\](evil) \# Title (light). Demonstration data.](a-b.light.en.png)"


def test_a_directory_made_at_commit_dda7512_is_recognized_and_replaced(tmp_path):
    shutil.copytree(Path(__file__).with_name("dda7512"), tmp_path, dirs_exist_ok=True)
    file_names = {file.name for file in tmp_path.iterdir()}
    previous = msgspec.json.decode((tmp_path / MANIFEST).read_bytes(), type=ScreenshotManifest)
    assert {image.file for image in previous.images} == file_names - {MANIFEST, SNIPPET}
    assert previous.render_markdown() == (tmp_path / SNIPPET).read_text("utf-8")

    manifest, directory = create_manifest(), ScreenshotDirectory(tmp_path)
    content = encode_with_label(Image.new("RGB", (40, 10)), DisplayOptions())
    directory.add_images(manifest, previous.images[0].name, "Other", DisplayOptions(), Screenshot(content, content))
    directory.write_index(manifest)
    assert directory.file_names == {name: name for name in file_names}
    assert json.loads((tmp_path / MANIFEST).read_bytes())["pictures"][0]["caption"] == "Other"
