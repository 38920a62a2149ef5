"""The client halves that are installed in a profile."""

import json
from pathlib import Path, PurePosixPath

from msgspec import Struct

from dsh_conformance.browser.observations import SourceLocation


class Client(Struct, frozen=True):
    package: str
    file: str
    """As `exports["./client"]` gives it, or empty."""
    defect: str
    """Why the host cannot serve it, as far as the files show."""


def list_clients(profile_directory: Path) -> list[Client]:
    """Return the clients of the plugin and of the packages installed with it, such as the parts of a bundle."""
    modules = profile_directory / "node_modules"
    directories = [*modules.glob("[!@.]*"), *modules.glob("@*/*")]
    clients = (_read_client(directory, directory.relative_to(modules).as_posix()) for directory in sorted(directories))
    dependencies = json.loads((profile_directory / "package.json").read_bytes()).get("dependencies", {})
    return [c for c in clients if c and (c.package in dependencies or not c.package.startswith("@deepseek-ai/"))]


def format_location(location: SourceLocation, clients: list[Client], plugin_name: str) -> str:
    """Return `location` in the form `lib/client.js:12`."""
    file = PurePosixPath(next((client.file for client in clients if client.package == location.package), "client.js"))
    directory = "" if location.package == plugin_name else f"node_modules/{location.package}/"
    return f"{directory}{file.with_name(location.chunk) if location.chunk else file}:{location.line}"


def _read_client(directory: Path, package: str) -> Client | None:
    try:
        manifest = json.loads((directory / "package.json").read_bytes())
        if (declaration := manifest["dsh"]["client"]) is None:
            return None
    except OSError, ValueError, KeyError, TypeError:
        return None
    exports = manifest.get("exports")
    target = exports.get("./client") if isinstance(exports, dict) else None
    target = target.get("default") if isinstance(target, dict) else target
    file = str(PurePosixPath(target)) if isinstance(target, str) else ""
    defects = {
        'package.json has no exports["./client"]': not file,
        f"{file} is not in the tarball": not (directory / file).is_file(),
        'dsh.client.platform is not "web"': not isinstance(declaration, dict) or declaration.get("platform") != "web",
    }
    return Client(package, file, next((defect for defect, applies in defects.items() if applies), ""))
