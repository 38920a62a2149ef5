import io
import tarfile

import pytest

from dsh_conformance.packages import archive
from dsh_conformance.system.errors import UsageError


def write_tarball(path, *members):
    with tarfile.open(path, "w:gz") as tar:
        for name, fields in members:
            member = tarfile.TarInfo(name).replace(linkname=fields.get("link", ""))
            member.type = tarfile.SYMTYPE if "link" in fields else tarfile.REGTYPE
            member.size = len(content := fields.get("content", b""))
            tar.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize("missing_byte_count", [4, 60, 10_000])
def test_a_truncated_tarball(missing_byte_count, tmp_path):
    content = write_tarball(
        tmp_path / "a.tgz", ("package/package.json", {"content": b'{"name": "a", "dsh": {}}'})
    ).read_bytes()
    (tmp_path / "a.tgz").write_bytes(content[:-missing_byte_count])
    with pytest.raises(UsageError, match="not a valid tarball"):
        archive.read_archive(tmp_path / "a.tgz", "a.tgz")


@pytest.mark.parametrize(
    "member",
    [
        ("package/../../x", {}),
        ("/x", {}),
        ("C:/x", {}),
        ("package\\..\\..\\x", {}),
        ("package/x", {"link": "../x"}),
        ("package/a/x", {"link": "/x"}),
    ],
)
def test_an_entry_that_points_outside(member, tmp_path):
    with pytest.raises(UsageError, match="points outside the package"):
        archive.read_archive(write_tarball(tmp_path / "a.tgz", member), "a.tgz")


def test_a_link_that_stays_inside(tmp_path):
    tar = write_tarball(tmp_path / "a.tgz", ("package/a/x", {"link": "../y.js"}), ("package/y.js", {"content": b"1"}))
    assert archive.read_archive(tar, "a.tgz") == {"y.js": b"1"}


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES"])
def test_a_tarball_that_exceeds_a_limit(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, limit, 1)
    tar = write_tarball(tmp_path / "a.tgz", ("package/a", {"content": b"1"}), ("package/b", {"content": b"1"}))
    with pytest.raises(UsageError, match="exceeds the limits"):
        archive.read_archive(tar, "a.tgz")
