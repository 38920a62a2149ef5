"""The docs describe this product."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from dsh_conformance.cases.registry import GROUPS, REGISTRY
from dsh_conformance.cli.commands import explain
from support.gate import run_cli

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])


def test_the_case_reference_is_current(tmp_path):
    expected = run_cli("explain", "--markdown", cwd=tmp_path).stdout
    assert (ROOT / "docs/cases.md").read_text("utf-8") == expected, (
        "run: dsh-conformance explain --markdown > docs/cases.md"
    )


def test_case_ids_are_unique_and_what_they_depend_on_exists():
    ids = [case.id for case in REGISTRY.list_cases()]
    assert len(ids) == len(set(ids))
    assert {other for case in REGISTRY.list_cases() for other in (*case.depends_on, *case.explained_by)} <= set(ids)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_case_ids_resolve(page):
    text = page.read_text("utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for case_id in re.findall(rf"`((?:{'|'.join(GROUPS)})/[a-z-]+)`", text):
        assert REGISTRY.find_case(case_id).id == case_id


def test_explain_and_the_reference_show_the_control_of_each_case():
    reference = CliRunner().invoke(explain.command, ["--markdown"]).output
    for case in REGISTRY.list_cases():
        section = reference.partition(f"### {case.id}\n")[2].partition("\n##")[0]
        assert f"Control: {case.control.value}" in section
        assert f"control {case.control.value}" in " ".join(
            CliRunner().invoke(explain.command, [case.id]).output.split()
        )
