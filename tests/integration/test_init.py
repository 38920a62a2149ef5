import shutil

import pytest
from ruamel.yaml import YAML

from dsh_conformance.contract import load_contract
from support.gate import run_cli
from support.plugins import EXAMPLES


@pytest.mark.host
@pytest.mark.exhaustive
def test_the_draft_for_focus_equals_its_contract(tmp_path):
    directory = shutil.copytree(EXAMPLES / "focus", tmp_path / "focus", ignore=shutil.ignore_patterns("conformance*"))
    assert run_cli("init", cwd=directory).returncode == 0
    (drafted,) = load_contract(directory / "conformance.yml").settings.values()
    expected = load_contract(EXAMPLES / "focus/conformance.yml").settings["mode"]
    for key in ("values", "sources", "status", "survives", "subagents"):
        assert getattr(drafted, key) == getattr(expected, key)
    assert drafted.deactivate.phrases == expected.deactivate.phrases
    assert all(f"level: {mode}" in drafted.observe.prompt[mode] for mode in ("lite", "full", "ultra"))
    assert (directory / ".github/workflows/conformance.yml").is_file()


@pytest.mark.host
def test_a_plugin_with_no_setting_gets_a_valid_draft(plugin):
    directory = plugin()
    assert run_cli("init", cwd=directory).returncode == 0
    assert load_contract(directory / "conformance.yml").hosts


@pytest.mark.host
def test_nothing_is_written_for_a_plugin_that_does_not_mount(plugin):
    directory = plugin("throw new Error('no luck')")
    process = run_cli("init", cwd=directory)
    assert (process.returncode, "no luck" in process.stderr) == (1, True)
    assert not list(directory.glob("**/conformance.yml"))


def test_no_file_is_overwritten(plugin):
    files = {"conformance.yml": "not: [valid", ".github/workflows/conformance.yml": "mine"}
    directory = plugin(files=files)
    process = run_cli("init", cwd=directory)
    assert (process.returncode, process.stdout.count("Kept")) == (0, 2)
    assert {name: (directory / name).read_text("utf-8") for name in files} == files


def test_a_private_package_is_gated_and_not_published(plugin):
    directory = plugin(private=True, contract="host: 0.2.1-rc.2")
    assert "NPM_TOKEN" not in run_cli("init", cwd=directory).stdout
    assert list(YAML().load(directory / ".github/workflows/conformance.yml")["jobs"]) == ["gate"]
