"""coverage/lcov.info, and the coverage in the other formats."""

from xml.etree import ElementTree

import msgspec
import pytest

from dsh_conformance.cli.output import OutputDirectory
from dsh_reports import terminal
from dsh_reports.coverage import FileCoverage, FunctionRecord
from dsh_reports.model import Coverage, FunctionCoverage, Result, create_report
from support.gate import run_cli
from support.reports import create_run, create_typical_report


def create_measured_run(name, host, covered_line, source="folder"):
    """Return a run and its details: of two functions with one name, that on `covered_line` ran."""
    run = create_run(name, host, Result("tarball/mount", "pass"))
    run.plugin.source = source
    run.coverage = Coverage(FunctionCoverage(2, 1), FunctionCoverage(), f"{name}-{host}.json")
    functions = [FunctionRecord(line, 0, 1, "execute", 10, line == covered_line) for line in (1, 2)]
    return run, {"src/a.ts": FileCoverage(functions, {line: line == covered_line for line in (1, 2, 3)})}


def write_report(directory, *measured_runs):
    with OutputDirectory(directory) as output:
        for run, files in measured_runs:
            (output.staging_directory / run.coverage.details).write_bytes(msgspec.json.encode(files))
        output.prepare()
        output.write(create_report([run for run, _ in measured_runs]))
    return output.paths_by_format["coverage/lcov.info"]


def read_records(file):
    return file.read_text("utf-8").splitlines()[1:]


def test_merge_unites_the_hosts_of_a_plugin_and_separates_plugins(tmp_path):
    write_report(tmp_path / "1", create_measured_run("dial", "0.1.5", 1))
    write_report(tmp_path / "2", create_measured_run("dial", "0.2.1", 2), create_measured_run("note", "0.2.1", 2))
    assert run_cli("merge", "1", "2", "--out", "all", cwd=tmp_path).returncode == 0
    assert read_records(tmp_path / "all/coverage/lcov.info") == [
        *("SF:dial/src/a.ts", "FN:1,execute", "FN:2,execute 2", "FNDA:1,execute", "FNDA:1,execute 2", "FNF:2", "FNH:2"),
        *("DA:1,1", "DA:2,1", "DA:3,0", "LF:3", "LH:2", "end_of_record"),
        *("SF:note/src/a.ts", "FN:1,execute", "FN:2,execute 2", "FNDA:0,execute", "FNDA:1,execute 2", "FNF:2", "FNH:1"),
        *("DA:1,0", "DA:2,1", "DA:3,0", "LF:3", "LH:1", "end_of_record"),
    ]


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["dial"], ["SF:src/a.ts"]), (["dial", "note"], ["SF:dial@1.0.0/src/a.ts", "SF:note@1.0.0/src/a.ts"])],
)
def test_the_paths_of_a_tarball_have_a_prefix_only_beside_another_plugin(tmp_path, names, expected):
    file = write_report(tmp_path, *(create_measured_run(name, "0.2.1", 1, "tarball") for name in names))
    assert [line for line in read_records(file) if line.startswith("SF:")] == expected


@pytest.mark.parametrize("users_path", ["coverage/lcov.info", "coverage"])
def test_the_users_own_coverage_is_not_replaced(tmp_path, users_path):
    (tmp_path / users_path).parent.mkdir(exist_ok=True)
    (tmp_path / users_path).write_text("TN:\nSF:mine.js\n")
    for covered_line in (1, 2):
        file = write_report(tmp_path, create_measured_run("dial", "0.2.1", covered_line))
        assert file == tmp_path / "conformance-coverage/lcov.info"
        assert f"DA:{covered_line},1" in read_records(file)
    assert (tmp_path / users_path).read_text() == "TN:\nSF:mine.js\n"
    assert len(list((tmp_path / "artifacts").iterdir())) == 1
    assert "/conformance-coverage/lcov.info" in (tmp_path / ".gitignore").read_text().splitlines()


def test_a_file_name_cannot_add_a_record(tmp_path):
    run, files = create_measured_run("dial", "0.2.1", 1)
    file = write_report(tmp_path, (run, {"a\nend_of_record\r\n.js": files["src/a.ts"]}))
    assert read_records(file).count("end_of_record") == 1


def test_every_format_gives_the_coverage_rounded_down(tmp_path):
    with OutputDirectory(tmp_path) as output:
        output.prepare()
        report = output.write(create_typical_report())
    texts = [(tmp_path / name).read_text("utf-8") for name in ("summary.md", "index.html")]
    for text in (*texts, terminal.format_verdict(report.runs[1]), terminal.format_summary(report)):
        assert "function coverage: server 99% (299/300), client 66% (2/3)" in text
    properties = {item.get("name"): item.get("value") for item in ElementTree.parse(tmp_path / "junit.xml").iter()}
    assert (properties["coverage.server.covered"], properties["coverage.client.functions"]) == ("299", "3")
    server = msgspec.json.decode((tmp_path / "report.json").read_bytes())["runs"][1]["coverage"]["server"]
    assert (server["functions"], server["covered"]) == (300, 299)
