"""Files that commit dda7512 wrote or accepted still open. Never regenerate those under format_1/."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from ruamel.yaml import YAML

from dsh_conformance.contract import load_contract
from support.gate import read_report, run_cli

STORED_FILES = Path(__file__).with_name("format_1")


def list_leaves(value, path=()):
    """Return the path and the value of every scalar in a JSON-like `value`."""
    if not isinstance(value, dict | list):
        return [(path, value)]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [*list_leaves(item, (*path, str(key))) for key, item in items]


def convert_to_builtins(value):
    """Unlike msgspec.to_builtins, keep the fields that have their default value."""
    if isinstance(value, msgspec.Struct):
        value = {field.encode_name: getattr(value, field.name) for field in msgspec.structs.fields(value)}
    if isinstance(value, dict):
        return {key: convert_to_builtins(item) for key, item in value.items()}
    return [*map(convert_to_builtins, value)] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["badges", "companion", "dial", "focus", "repl"])
def test_a_contract_keeps_every_value(name):
    file = STORED_FILES / f"contracts/{name}.yml"
    actual = dict(list_leaves(convert_to_builtins(load_contract(file))))
    expected = dict(list_leaves(YAML(typ="safe", pure=True).load(file)))
    assert {path: actual.get(path) for path in expected} == expected


def test_a_report_is_merged_and_rendered_in_every_format(tmp_path):
    stored = json.loads((STORED_FILES / "report/report.json").read_bytes())
    stored["runs"].sort(key=lambda run: run["target"])
    process = run_cli("merge", STORED_FILES / "report", cwd=tmp_path)
    assert process.returncode == 1
    assert set(list_leaves(stored)) - set(list_leaves(read_report(tmp_path))) == set()

    directory = tmp_path / "conformance-report"
    for path in (run["plugin"]["tarball"] for run in stored["runs"]):
        assert (directory / path).read_bytes() == (STORED_FILES / "report" / path).read_bytes()
    case_ids = [result["case"] for run in stored["runs"] for result in run["results"]]
    assert [case.get("name") for case in ElementTree.parse(directory / "junit.xml").iter("testcase")] == case_ids
    files = (directory / name for name in ("index.html", "summary.md", "junit.xml"))
    for text in (process.stdout, *(file.read_text("utf-8") for file in files)):
        assert all(part in text for part in ("dsh-dial@1.0.0", "start the base profile", "cannot load", "index.js:1"))


@pytest.mark.host
@pytest.mark.parametrize(
    "case_ids", [("scenario/save", "ui/model-snapshot"), ("ui/aria-snapshot",)], ids=["model", "aria"]
)
def test_baselines_still_match(gate, tmp_path, case_ids):
    directory = shutil.copytree(STORED_FILES / "plugin", tmp_path / "plugin")
    assert gate(directory, *case_ids).outcomes == dict.fromkeys(case_ids, "pass")
