"""The package manager that packs a directory."""

import pytest

from dsh_conformance.packages.project import load_project, select_packer
from support.plugins import write_files

PNPM = {"packageManager": "pnpm@9.15.0"}
OVERRIDE = {"publishConfig": {"main": "lib/index.js"}}


@pytest.mark.parametrize(
    ("manifest", "files", "expected"),
    [
        ({}, {}, "npm"),
        ({"publishConfig": {"access": "public"}}, {}, "npm"),
        (OVERRIDE, {"plugin/package-lock.json": ""}, "npm"),
        (OVERRIDE, {"package.json": {"workspaces": ["*"]}, "package-lock.json": ""}, "npm"),
        ({"packageManager": "npm@12.0.0"}, {"plugin/pnpm-lock.yaml": ""}, "npm"),
        ({"packageManager": "yarn@1.22.0"}, {}, "npm"),
        ({}, {"pnpm-lock.yaml": "", "package.json": "not JSON"}, "npm"),
        ({}, {"pnpm-workspace.yaml": "", "plugin/.git": ""}, "npm"),
        (PNPM, {}, "pnpm"),
        (OVERRIDE, {}, "pnpm"),
        ({"devEngines": {"packageManager": {"name": "pnpm"}}}, {}, "pnpm"),
        ({"dependencies": {"ms": "catalog:"}}, {}, "pnpm"),
        ({}, {"plugin/pnpm-lock.yaml": ""}, "pnpm"),
        ({}, {"pnpm-workspace.yaml": ""}, "pnpm"),
        ({}, {"package.json": {"workspaces": ["*"], "packageManager": "yarn@4.5.0"}}, "pnpm"),
    ],
)
def test_the_packer_follows_the_project(manifest, files, expected, plugin, tmp_path):
    directory = plugin(**manifest)
    write_files(tmp_path, files)
    assert select_packer(load_project(directory, ".")) == expected
