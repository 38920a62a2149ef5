"""The tool works as users install it: away from this checkout, and beside their own pytest settings."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.gate import read_report
from support.plugins import write_plugin

pytestmark = pytest.mark.host

ROOT = Path(__file__).parents[2]


def run_command(*arguments, cwd, env=None):
    subprocess.run([str(argument) for argument in arguments], cwd=cwd, env=env, check=True, timeout=600)


def build_wheel(directory):
    run_command(sys.executable, "-m", "build", "--outdir", directory, ROOT, cwd=directory)
    return next(directory.glob("*.whl"))


def create_git_repository(directory):
    for name in ("conformance", "fakes", "reports"):
        shutil.copytree(ROOT / name, directory / name)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    run_command("git", "init", "-q", cwd=directory)
    run_command("git", "add", ".", cwd=directory)
    run_command(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "all", cwd=directory
    )
    return f"git+{directory.as_uri()}"


@pytest.mark.parametrize("create_source", [build_wheel, create_git_repository])
@pytest.mark.exhaustive(but=["build_wheel"])
def test_an_installed_copy_gates_a_plugin(create_source, tmp_path):
    (build_directory := tmp_path / "built").mkdir()
    site_directory = tmp_path / "工具 (x86)"
    run_command(
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        site_directory,
        create_source(build_directory),
        cwd=tmp_path,
    )
    shadowing_files = {
        "conftest.py": "raise SystemExit(9)",
        "pytest.ini": "[pytest]\naddopts = --no-such",
        "click.py": "1 / 0",
    }
    directory = write_plugin(tmp_path / "我的 插件", files=shadowing_files)
    # -S leaves out the editable install, so that only the installed copy can be imported.
    env = {
        **os.environ,
        "PYTHONPATH": f"{site_directory}{os.pathsep}{sysconfig.get_path('purelib')}",
        "PYTEST_ADDOPTS": "-k no",
    }
    run_command(
        sys.executable, "-P", "-S", "-m", "dsh_conformance", "check", "--only", "tarball", cwd=directory, env=env
    )
    assert read_report(directory)["verdict"] == "pass"
