import hashlib
import json

import pytest

from dsh_conformance.cli.output import OutputDirectory
from dsh_conformance.system.errors import UsageError
from dsh_reports.model import Result, Shard, create_report
from support.gate import run_cli
from support.reports import create_run, create_typical_report

LCOV = "coverage/lcov.info"
PASSED, FAILED = Result("tarball/mount", "pass"), Result("tarball/mount", "fail")


def write_report(directory, *runs, content=b"bytes", inputs=(), **fields):
    """Write these runs, each with a tarball, or else the typical report."""
    with OutputDirectory(directory, inputs) as output:
        report = create_report(list(runs)) if runs else create_typical_report(output.staging_directory)
        for run in report.runs:
            run.plugin.tarball, tarball = f"{run.plugin.name}.tgz", content + run.plugin.name.encode()
            run.plugin.sha256 = hashlib.sha256(tarball).hexdigest()
            (output.staging_directory / run.plugin.tarball).write_bytes(tarball)
        for name, value in fields.items():
            setattr(report, name, value)
        output.prepare()
        return output.write(report)


def read_files(directory):
    return {
        file.relative_to(directory).as_posix(): file.read_bytes() for file in directory.rglob("*") if file.is_file()
    }


def read_json(directory):
    return json.loads((directory / "report.json").read_bytes())


def test_the_users_files_survive_every_run(tmp_path):
    names = ["index.html", "summary.md", "conformance-summary.md", "artifacts/actual.png", "publish/dial-1.0.0.tgz"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"mine")
    write_report(tmp_path)
    first = read_files(tmp_path)
    write_report(tmp_path)
    assert read_files(tmp_path) == first
    assert {first[name] for name in names} == {b"mine"}
    assert {"conformance-index.html", "conformance-2-summary.md", "junit.xml"} < first.keys()
    assert "/index.html" not in first[".gitignore"].decode().splitlines()


def test_a_report_json_of_the_users_is_refused(tmp_path):
    (tmp_path / "report.json").write_bytes(b'{"sales": 3}')
    with pytest.raises(UsageError, match="not a conformance report"):
        write_report(tmp_path)
    assert read_files(tmp_path) == {"report.json": b'{"sales": 3}'}


def test_an_earlier_runs_files_are_removed_unless_changed_or_in_use(tmp_path):
    earlier = write_report(tmp_path)
    edited, in_use = earlier.runs[1].list_artifacts()[0].path, earlier.runs[2].plugin.tarball
    (tmp_path / edited).write_bytes(b"annotated")
    later = write_report(
        tmp_path, create_run("dial", "0.2.1-rc.2", PASSED), content=b"new", inputs=[str(tmp_path / in_use)]
    )
    expected = {edited, in_use.replace("publish/", "tarballs/"), later.runs[0].plugin.tarball, LCOV}
    assert {path for path in read_files(tmp_path) if "/" in path} == expected


@pytest.mark.parametrize("reason", ["report deleted", "tarball changed", "tarball is an input"])
def test_publish_never_keeps_an_earlier_tarball(tmp_path, reason):
    earlier = tmp_path / write_report(tmp_path, create_run("dial", "0.2.1-rc.2", PASSED)).runs[0].plugin.tarball
    if reason == "report deleted":
        (tmp_path / "report.json").unlink()
    if reason == "tarball changed":
        earlier.write_bytes(b"changed")
    content, inputs = earlier.read_bytes(), [str(earlier)] * (reason == "tarball is an input")
    write_report(tmp_path, create_run("dial", "0.2.1-rc.2", FAILED), content=b"new", inputs=inputs)
    assert not (tmp_path / "publish").exists()
    assert content in read_files(tmp_path).values()


def test_a_report_cannot_have_other_files_removed(tmp_path):
    path = write_report(tmp_path / "out", create_run("dial", "0.2.1-rc.2", PASSED)).runs[0].plugin.tarball
    outside = (tmp_path / "out" / path).rename(tmp_path / path.partition("/")[2])
    report = tmp_path / "out/report.json"
    report.write_bytes(report.read_bytes().replace(b"publish/", b"publish/../../"))
    write_report(tmp_path / "out")
    assert outside.exists()


def test_only_what_passed_everywhere_is_ready_to_publish(tmp_path):
    runs = [create_run(name, "0.1.5-rc.1", PASSED) for name in ("a-good", "half", "linked")]
    runs[2].plugin.source = "link"
    report = write_report(tmp_path, *runs, create_run("half", "0.2.1-rc.2", FAILED))
    (published,) = (tmp_path / "publish").iterdir()
    assert published.name.startswith("a-good-1.0.0-")
    assert hashlib.sha256(published.read_bytes()).hexdigest() == report.runs[0].plugin.sha256
    write_report(tmp_path, runs[0], only=["tarball"])
    assert not (tmp_path / "publish").exists()


def test_an_interrupt_replaces_the_previous_report_and_keeps_finished_runs(tmp_path):
    write_report(tmp_path, create_run("dial", "0.2.1-rc.2", PASSED))
    with pytest.raises(KeyboardInterrupt), OutputDirectory(tmp_path) as output:
        output.finished_runs.append(create_run("first", "0.2.1-rc.2", PASSED))
        raise KeyboardInterrupt
    assert (read_json(tmp_path)["verdict"], read_json(tmp_path)["error"]) == ("error", "interrupted")
    assert [run["plugin"]["name"] for run in read_json(tmp_path)["runs"]] == ["first"]
    files = read_files(tmp_path)
    assert all(b"interrupted" in files[name] for name in files.keys() - {".gitignore", LCOV})
    assert not output.staging_directory.exists()


@pytest.fixture
def shards(tmp_path):
    write_report(tmp_path / "1", create_run("good", "0.2.1-rc.2", PASSED), shard=Shard(1, 2, 3))
    write_report(tmp_path / "2", shard=Shard(2, 2, 3))


@pytest.mark.usefixtures("shards")
class TestMerge:
    def test_runs_and_their_files_are_merged(self, tmp_path):
        process = run_cli("merge", "1", "2/report.json", "--out", "all", cwd=tmp_path)
        assert process.returncode == 1
        assert len(read_json(tmp_path / "all")["runs"]) == 4
        stored_paths = [{path for path in read_files(tmp_path / name) if "/" in path} for name in ("1", "2", "all")]
        assert stored_paths[0] | stored_paths[1] == stored_paths[2]
        assert "npm publish ./all/publish/good-1.0.0-" in process.stdout

    def test_a_missing_shard_is_never_a_pass(self, tmp_path):
        process = run_cli("merge", "1", "--out", "all", cwd=tmp_path)
        assert (process.returncode, "shard 2/2" in process.stdout) == (3, True)
        assert not (tmp_path / "all/publish").exists()

    def test_a_changed_tarball_is_refused(self, tmp_path):
        next((tmp_path / "1/publish").iterdir()).write_bytes(b"other")
        assert run_cli("merge", "1", "2", "--out", "all", cwd=tmp_path).returncode == 3

    @pytest.mark.parametrize("arguments", [["1", "1"], ["1", "2/junit.xml"], ["1", "3"], ["1", "2", "--out", "1"]])
    def test_wrong_usage_loses_nothing(self, tmp_path, arguments):
        before = read_files(tmp_path / "1")
        assert run_cli("merge", *arguments, cwd=tmp_path).returncode == 2
        assert read_files(tmp_path / "1") == before
