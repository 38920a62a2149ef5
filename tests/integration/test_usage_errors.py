"""Bad input gets one clear message and exit status 2, and nothing is lost."""

import pytest

from support.gate import read_report, run_cli
from support.plugins import write_plugin


def get_usage_error(tmp_path, *arguments):
    process = run_cli(*arguments, cwd=tmp_path)
    assert process.returncode == 2
    return process.stderr


def test_a_missing_target(tmp_path):
    assert "./nowhere: there is no such file or directory" in get_usage_error(tmp_path, "check", "./nowhere")
    assert read_report(tmp_path)["verdict"] == "error"


def test_a_directory_with_no_manifest(tmp_path):
    assert "is not a DSH plugin: it has no package.json" in get_usage_error(tmp_path, "check")


@pytest.mark.host
def test_an_ordinary_library(tmp_path):
    write_plugin(tmp_path / "pad", "export default (text) => text.padStart(8)", dsh=None)
    assert "pad is not a DSH plugin" in get_usage_error(tmp_path, "check", "pad")


def test_a_monorepo_root_lists_its_plugins(tmp_path):
    (tmp_path / "package.json").write_text('{"private": true, "workspaces": ["packages/*"]}')
    write_plugin(tmp_path / "packages/one")
    write_plugin(tmp_path / "packages/two")
    write_plugin(tmp_path / "node_modules/three")
    assert get_usage_error(tmp_path, "check").splitlines()[1:] == ["  packages/one", "  packages/two"]


def test_a_manifest_that_is_not_json(tmp_path):
    (tmp_path / "package.json").write_text('{"name": "x",}')
    assert "package.json is not valid JSON" in get_usage_error(tmp_path, "check")


def test_an_unknown_case_suggests_the_nearest(tmp_path):
    write_plugin(tmp_path)
    assert 'Did you mean "tarball/mount"?' in get_usage_error(tmp_path, "check", "--only", "tarball/mont")
    assert 'Did you mean "turns"?' in get_usage_error(tmp_path, "explain", "turn")


@pytest.mark.host
def test_a_truncated_tarball_on_the_command_line(tmp_path):
    (tmp_path / "a.tgz").write_bytes(b"\x1f\x8b\x08")
    assert "a.tgz is not a valid tarball" in get_usage_error(tmp_path, "check", "a.tgz")


def test_an_output_directory_that_cannot_be_written(tmp_path):
    write_plugin(tmp_path)
    process = run_cli("check", "--out", "index.js/report", cwd=tmp_path)
    assert process.returncode == 3
    assert "cannot write to the output directory" in process.stderr


@pytest.mark.parametrize(
    ("contract", "arguments", "env", "message"),
    [
        (
            "scenarios: {greeting: [{command: /hello}, {expect: result}]}",
            ["--only", "tarball,scenario/greting"],
            {},
            'Did you mean "greeting"?',
        ),
        (None, ["--only", "tarball,scenario"], {}, '--only "scenario" matches no case'),
        (None, ["--only", ","], {}, "--only is empty"),
        ("snapshots: {folder: baselnes}", [], {}, 'conformance.yml:1: snapshots.folder: "baselnes" does not exist'),
        (None, [], {"DSH_CONFORMANCE_TIMEOUT": "60s"}, 'got "60s"'),
        (None, [], {"DSH_CONFORMANCE_TIMEOUT": "nan"}, 'got "nan"'),
    ],
)
def test_wrong_usage_exits_with_2(plugin, contract, arguments, env, message):
    process = run_cli("check", *arguments, cwd=plugin(contract=contract), env=env)
    assert process.returncode == 2
    assert message in process.stderr
