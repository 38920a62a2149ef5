"""A directory is packed as its own package manager would publish it."""

import pytest

from dsh_conformance.packages.pack import PackError, pack_plugin
from dsh_conformance.packages.target import parse_target
from dsh_conformance.system.errors import InfrastructureError
from support.plugins import write_files, write_plugin

pytestmark = pytest.mark.host

PNPM = {"packageManager": "pnpm@9.15.0"}
OVERRIDE = {"publishConfig": {"main": "lib/index.js"}}


def pack_directory(run_context, directory):
    return pack_plugin(parse_target(str(directory)), run_context.temp_scope, ignore_scripts=False)


@pytest.mark.parametrize("manager", ["pnpm", "yarn"])
def test_a_workspace_is_packed_without_being_installed_or_modified(manager, run_context, tmp_path):
    root = tmp_path / "repository"
    if manager == "pnpm":
        files = {"package.json": PNPM, "pnpm-workspace.yaml": "packages: [packages/*]\ncatalog: {ms: 2.1.3}"}
    else:
        files = {"package.json": {"packageManager": "yarn@4.5.0", "workspaces": ["tools/*", "packages/*"]}}
    write_files(root, {**files, "packages/library/package.json": {"name": "library", "version": "1.2.0"}})
    directory = write_plugin(
        root / "packages/plugin",
        files={"lib/index.js": "export function apply() {}"},
        dependencies={"library": "workspace:^", "ms": "catalog:" if manager == "pnpm" else "2.1.3"},
        scripts={"prepublishOnly": "pnpm run build", "prepack": "node -e 0", "build": "node -e 0"},
        **OVERRIDE,
    )
    paths = set(root.rglob("*"))
    package = pack_directory(run_context, directory)
    assert package.manifest["dependencies"] == {"library": "^1.2.0", "ms": "2.1.3"}
    assert package.manifest["main"] == "lib/index.js"
    assert set(root.rglob("*")) == paths


def test_the_publish_directory_is_packed_after_it_is_built(run_context, plugin):
    build = "node -e \"fs.cpSync('source', 'dist', {recursive: true})\""
    directory = plugin(publishConfig={"directory": "dist"}, scripts={"prepublishOnly": build}, **PNPM)
    write_plugin(directory / "source", files={"built.js": ""})
    assert set(pack_directory(run_context, directory).files) == {
        "package.json",
        "index.js",
        "cordis.patch.yml",
        "built.js",
    }


@pytest.mark.parametrize("manifest", [{}, PNPM], ids=["npm", "pnpm"])
def test_the_output_of_a_failing_pack_script_decides_nothing(manifest, run_context, plugin):
    scripts = {"prepack": "node -e \"throw Error('ECONNREFUSED' + ' in the certificate test')\""}
    with pytest.raises(PackError, match="ECONNREFUSED in the certificate test"):
        pack_directory(run_context, plugin(scripts=scripts, **manifest))


def test_missing_build_tools_are_not_the_plugins_fault(run_context, plugin):
    directory = plugin(scripts={"prepack": "missing-compiler"}, devDependencies={"missing-compiler": "1"}, **PNPM)
    with pytest.raises(InfrastructureError, match="pnpm install"):
        pack_directory(run_context, directory)
