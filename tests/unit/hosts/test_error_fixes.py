import pytest

from dsh_conformance.hosts.error_fixes import add_fix
from dsh_reports.model import HOST_INCOMPATIBILITY, Finding


@pytest.mark.parametrize(
    ("message", "expected_text", "expected_code"),
    [
        ("Cannot find package 'left-pad' imported from ./index.js", 'Add left-pad to "dependencies"', ""),
        ("The requested module 'x' does not provide an export named 'y'", "import of y: x has no such export", ""),
        ('cannot get property "tools" without inject', 'ctx.get("tools")', ""),
        ('cannot get property "agent" without inject', "setup(ctx, agent)", HOST_INCOMPATIBILITY),
        ("ctx.tools.add is not a function", "no ctx.tools.add()", ""),
    ],
)
def test_a_known_error_gets_its_own_fix(message, expected_text, expected_code):
    finding = add_fix(Finding(message, location="index.js:1"), None)
    assert expected_text in finding.fix
    assert finding.code == expected_code


@pytest.mark.parametrize(
    "finding", [Finding("text.trim is not a function"), Finding("Cannot find package 'a'", fix="Build it.")]
)
def test_another_error_and_an_existing_fix_are_unchanged(finding):
    assert add_fix(finding, None) == finding
