import re
import subprocess
import sys

import pytest

from support.plugins import EXAMPLES


def run_pytest(directory, source, *arguments):
    (directory / "test_mine.py").write_text(source, "utf-8")
    command = [sys.executable, "-m", "pytest", "-q", *map(str, arguments)]
    return subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", timeout=600).stdout


@pytest.mark.host
def test_the_documented_example_passes(tmp_path):
    page = (EXAMPLES.parent / "docs/pytest.md").read_text("utf-8")
    source = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    output = run_pytest(tmp_path, source, "-p", "dsh_conformance.testing", "--dsh-plugin", EXAMPLES / "dial")
    assert "3 passed" in output, output


def test_the_fixtures_do_not_exist_unless_asked_for(tmp_path):
    assert "fixture 'dsh_agent' not found" in run_pytest(tmp_path, "def test_a(dsh_agent): pass")
