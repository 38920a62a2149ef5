"""Update the installed plugin to a release that differs only in its version."""

import filecmp
import io
import json
import os
import re
import tarfile
from pathlib import Path

from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.installer import install_specifier
from dsh_conformance.hosts.spec import InstalledPlugin
from dsh_conformance.system.errors import InfrastructureError


def update_plugin(home: Home, plugin: InstalledPlugin) -> None:
    """Run `dsh plugin add` with the next patch version. No host may be running in `home`."""
    assert home.plugin_directory
    manifest = json.loads((home.plugin_directory / "package.json").read_bytes())
    major, minor, patch = map(int, [*re.findall(r"\d+", str(manifest.get("version"))), 0, 0, 0][:3])
    version = f"{major}.{minor}.{patch + 1}"
    tarball = home.temp_scope.root / f"update-{version}.tgz"
    with tarfile.open(plugin.package.tarball) as source, tarfile.open(tarball, "w:gz", compresslevel=1) as output:
        for member in source:
            content = source.extractfile(member) if member.isfile() else None
            if member.name.removeprefix("./").partition("/")[2] == "package.json":
                data = json.dumps(plugin.package.manifest | {"version": version}, indent=2).encode()
                member.size, content = len(data), io.BytesIO(data)
            output.addfile(member, content)
    if failure := install_specifier(home, str(tarball), plugin.package.name).failure:
        raise InfrastructureError(f"updating the plugin to version {version} failed:\n{failure}")
    home.set_plugin(plugin.package.name)


def list_written_package_files(home: Home, plugin: InstalledPlugin) -> list[Path]:
    """Return the files in the package directory of `home` that differ from the installed ones."""
    root, installed_root = home.plugin_directory, plugin.template_home.plugin_directory
    if not root or not installed_root:
        return []
    paths = []
    for directory, directories, names in os.walk(root):
        directories[:] = sorted(name for name in directories if name not in ("node_modules", "__pycache__"))
        for path in filter(Path.is_file, (Path(directory, name) for name in sorted(names))):
            installed = installed_root / path.relative_to(root)
            if not (installed.is_file() and filecmp.cmp(path, installed)):
                paths.append(path)
    return paths
