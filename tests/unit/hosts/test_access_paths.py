import os
import sys

import pytest

from dsh_conformance.hosts.access_paths import list_hidden_paths, list_host_paths, list_tool_paths
from dsh_conformance.system.confinement.policy import is_inside
from support.plugins import write_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the home is not hidden on Windows")


def test_tools_in_the_home_stay_readable_and_its_data_does_not(tmp_path):
    home = tmp_path.resolve()
    tools = [
        ".nvm/versions/node/v26/bin/node",
        ".nvm/versions/node/v26/lib/node_modules/npm/index.js",
        ".local/share/uv/tools/ruff/bin/ruff",
        ".local/share/uv/tools/ruff/lib/module.py",
        ".pyenv/shims/python",
        ".pyenv/versions/3/bin/python",
        ".cargo/bin/cargo",
        "bin/script",
        "project/node_modules/tool/cli.js",
    ]
    data = [".ssh/id", ".cargo/credentials.toml", ".local/share/keyrings/login", "share/notes", "project/.env"]
    write_files(home, dict.fromkeys([*tools, *data], ""))
    (home / ".local/bin").mkdir()
    (home / ".local/bin/ruff").symlink_to(home / tools[2])
    names = (
        ".nvm/versions/node/v26/bin",
        ".local/bin",
        ".pyenv/shims",
        ".cargo/bin",
        "bin",
        "project/node_modules/.bin",
    )
    paths = list_tool_paths(os.pathsep.join([*(str(home / name) for name in names), "."]), (home,))
    assert [name for name in (*tools, *data) if is_inside(home / name, paths)] == tools


def test_a_host_in_a_source_checkout_can_import_its_workspace(tmp_path):
    root = tmp_path.resolve()
    files = ["apps/cli/lib/bin.js", "apps/cli/package.json", "packages/a/index.js", "packages/b/index.js"]
    files += ["node_modules/hoisted/index.js", "node/bin/node"]
    write_files(root, dict.fromkeys([*files, ".env"], ""))
    for link, package in {"apps/cli/node_modules/@scope/a": "a", "packages/a/node_modules/b": "b"}.items():
        (root / link).parent.mkdir(parents=True)
        (root / link).symlink_to(root / "packages" / package)
    paths = list_host_paths((str(root / "node/bin/node"), str(root / files[0])), (root,))
    assert [name for name in (*files, ".env") if is_inside(root / name, paths)] == files


def test_the_root_directory_is_never_hidden(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/")
    monkeypatch.setenv("DSH_HOME", str(tmp_path))
    assert tmp_path.resolve() in list_hidden_paths()
    assert all(path.name for path in list_hidden_paths())
