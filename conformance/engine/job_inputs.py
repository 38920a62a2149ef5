"""Read a target's manifest and locate its contract, before any job runs."""

import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct

from dsh_conformance.contract.discovery import find_contract_file, find_contract_name
from dsh_conformance.packages.target import Target, read_manifest
from dsh_conformance.system.errors import InfrastructureError, UsageError
lazy from dsh_conformance.packages.pack import pack_plugin
lazy from dsh_conformance.packages.package import Package
lazy from dsh_conformance.system.temp_scope import TempScope


class JobInputs(Struct, frozen=True):
    manifest: dict[str, Any] = {}
    contract_file: Path | None = None
    is_contract_packed: bool = False
    """Whether `contract_file` is in a temporary copy of the tarball."""


def read_job_inputs(target: Target, contract_file: Path | None = None) -> JobInputs:
    """`contract_file` is the value of --contract, and turns the search off."""
    if target.directory:
        return JobInputs(read_manifest(target.directory), contract_file or find_contract_file(target.directory))
    with closing(TempScope.create_temporary()) as scope:
        try:
            package = pack_plugin(target, scope, ignore_scripts=True)
        except UsageError, InfrastructureError:
            # The job packs the target again, and reports the error without stopping the other targets.
            return JobInputs(contract_file=contract_file)
        return JobInputs(package.manifest, contract_file) if contract_file else _find_package_contract(package)


def _find_package_contract(package: Package) -> JobInputs:
    """The checkout's contract is preferred, because its baselines and attachments are beside it."""
    checkout = read_manifest(Path.cwd())
    checkout_file = find_contract_file(Path.cwd()) if checkout.get("name") == package.name else None
    if checkout_file and checkout.get("version") == package.version:
        return JobInputs(package.manifest, checkout_file)
    if packed_file := extract_contract(package):
        return JobInputs(package.manifest, packed_file, is_contract_packed=True)
    return JobInputs(package.manifest, checkout_file)


def extract_contract(package: Package) -> Path | None:
    """If the tarball has a contract, extract it with the files that it may refer to, and return its path."""
    if not (name := find_contract_name((path for path in package.files if "/" not in path), package.target.raw_text)):
        return None
    directory = Path(_get_extraction_root().name, package.sha256[:12]).resolve()

    def strip_top_directory(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        path = member.name.removeprefix("./").partition("/")[2]
        is_needed = member.isfile() and path and "node_modules/" not in path
        return tarfile.data_filter(member.replace(name=path), destination) if is_needed else None

    with tarfile.open(package.tarball) as archive:
        archive.extractall(directory, filter=strip_top_directory)
    return directory / name


@cache
def _get_extraction_root() -> TemporaryDirectory[str]:
    """Removed when the process exits."""
    return TemporaryDirectory(prefix="dshc-", ignore_cleanup_errors=True)
