"""What is in the tarball."""

import posixpath
import re
from codecs import BOM_UTF8
from collections import Counter

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.packages.archive import read_text_chunks
from dsh_conformance.packages.imports import list_reachable_imports, resolve_import
from dsh_conformance.packages.pack import PackError
from dsh_conformance.packages.package import Package, iter_strings
from dsh_conformance.packages.secrets import find_credentials
from dsh_reports.model import Finding, Level

# Test data and bundled dependencies often hold keys that were generated for publication.
_SAMPLE_PATH = re.compile(r"(^|/)(_*(tests?|fixtures?|examples?|mocks?)_*|node_modules)/|\.(test|spec)\.\w+$")
_MAX_CREDENTIALS_PER_FILE = 10


@case(
    "tarball/pack",
    "The plugin must pack as `npm publish` or `pnpm publish` would pack it.",
    why="Users get the tarball, not the checkout. Every other case runs on these bytes.",
    fix="Make `npm pack` or `pnpm pack` succeed, with its prepublishOnly, prepack and prepare scripts.",
    control=Control.PACKAGE,
    depends_on=(),
)
def check_pack(context: JobContext) -> Findings:
    try:
        package = context.package
    except PackError as error:
        yield Finding(str(error), action="pack the plugin")
        return None
    return f"{len(package.files)} files, {package.tarball.stat().st_size / 1000:,.1f} kB"


@case(
    "tarball/files",
    "Every file that the manifest, the patch or an import names must be in the tarball.",
    why="A file that exists only in the checkout fails for users, at load or on first use.",
    fix='Add it to "files" in package.json, or remove it from .npmignore.',
    control=Control.PACKAGE,
    depends_on=("tarball/pack",),
)
def check_files(package: Package) -> Findings:
    if package.files["package.json"].startswith(BOM_UTF8):
        message = "package.json begins with a byte order mark (BOM), so the host cannot read it"
        yield Finding(message, location="package.json:1", fix="Save package.json as UTF-8 without a BOM.")
    referrers_by_file = dict.fromkeys(package.patch_files, "dsh.bundle.patch")
    referrers_by_file |= {file: f'the row "{name}"' for file, name in package.list_entry_files().items()}
    if package.has_client and (client := package.resolve_export("./client")):
        referrers_by_file[client] = 'exports["./client"]'
    if missing_files := [file for file in referrers_by_file if file not in package.files]:
        yield from (_create_missing_file_finding(package, file, referrers_by_file[file]) for file in missing_files)
        return None
    for item in list_reachable_imports(package):
        if item.path and not resolve_import(package, item):
            # A lazy import of a file that never existed may be an optional one.
            level: Level = "fail" if not item.is_lazy or _is_in_checkout(package, item.path) else "warn"
            yield Finding(f"{item.path} is imported, but is not in the tarball", location=item.location, level=level)
    for field in ("main", "exports", "bin", "types"):
        for path in iter_strings(package.get_field(field)):
            if "*" not in path and not path.endswith("/") and not package.resolve_file(path):
                message = f'"{field}" names {path}, which is not in the tarball'
                yield Finding(message, location="package.json", level="warn")


def _is_in_checkout(package: Package, path: str) -> bool:
    directory = package.target.directory
    return bool(directory and any((directory / f"{path}{suffix}").is_file() for suffix in ("", ".js", "/index.js")))


def _create_missing_file_finding(package: Package, file: str, referrer: str) -> Finding:
    message, directory = f"{referrer} needs {file}, which is not in the tarball", package.target.directory
    has_tsconfig = "tsconfig.json" in package.files or (directory and (directory / "tsconfig.json").exists())
    declares_build = package.get_field("scripts", "build") or package.get_field("devDependencies", "typescript")
    if (declares_build or has_tsconfig) and file.endswith("js") and not _is_in_checkout(package, file):
        fix = 'Build it first, or add a "prepack" script that does. An install from git runs no build.'
        return Finding(f"{message}: the plugin has not been built", location="package.json", fix=fix)
    return Finding(message, location="package.json")


@case(
    "tarball/stray",
    "The tarball must hold no keys, .env files or node_modules.",
    why="A published file stays public, and a packed node_modules shadows the host's own packages.",
    fix='List what you mean to publish under "files" in package.json. Replace any key that was already published.',
    control=Control.PACKAGE,
    depends_on=("tarball/pack",),
)
def check_stray_files(package: Package) -> Findings:
    credential_counts: Counter[str] = Counter()
    for path, line_count, text in read_text_chunks(package.tarball):
        for credential in find_credentials(path, text)[: _MAX_CREDENTIALS_PER_FILE - credential_counts[path]]:
            credential_counts[path] += 1
            level: Level = "warn" if _SAMPLE_PATH.search(path) else "fail"
            location = f"{path}:{line_count + credential.line}"
            yield Finding(f"{path} holds {credential.kind}", location=location, level=level)
    module_directories = set()
    for path in package.files:
        if "node_modules/" in path:
            module_directories.add(path[: path.index("node_modules/")] + "node_modules")
        elif posixpath.basename(path) in (".env", ".env.local") and not credential_counts[path]:
            yield Finding(f"{path} is in the tarball", location=path, level="warn")
    if package.get_field("bundleDependencies") or package.get_field("bundledDependencies"):
        module_directories.discard("node_modules")
    for directory in sorted(module_directories):
        yield Finding(f"{directory} is in the tarball", location=directory, level="warn")
