"""What a command has been asked to do. It is plain data, so that xdist workers can be given it."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dsh_conformance.contract import Contract, ContractError, load_contract
from dsh_conformance.engine.job_inputs import read_job_inputs
from dsh_conformance.hosts.newer_hosts import claims_only_newer_hosts, fetch_newest_claimed_host
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST, get_version_key, is_version
from dsh_conformance.packages.target import Target, parse_target
from dsh_conformance.system.errors import InfrastructureError, UsageError
lazy from dsh_conformance.hosts.releases.installs import find_installed_release
lazy from dsh_conformance.hosts.releases.wheels import list_published_versions

LATEST = "latest"


class Options(Struct, frozen=True, kw_only=True):
    only: tuple[str, ...] = ()
    output_directory: str = "conformance-report"
    strict: bool = False
    update_snapshots: bool = False
    ignore_scripts: bool = False
    call_tools: bool = False
    cold: bool = False
    old_release: Target | None = None
    others: tuple[Target, ...] = ()
    rerun_arguments: tuple[str, ...] = ()
    """The options that a command must repeat in order to give the same result."""


class Job(Struct, frozen=True):
    """One plugin on one host."""

    target: Target
    version: str = DEFAULT_HOST
    location: str = ""
    """An existing install to use instead of the official wheel."""
    contract_file: str = ""
    older_hosts: tuple[tuple[str, str], ...] = ()
    """The version and location of each older host of the same command, newest first."""

    is_contract_packed: bool = False
    """Whether `contract_file` is in a temporary copy of the tarball."""
    lacks_claimed_host: bool = False
    """The plugin claims only hosts newer than the default, and none of them could be fetched."""

    @property
    def contract_name(self) -> str:
        """The contract's path as reports show it. Empty if there is no contract."""
        file = Path(self.contract_file)
        if self.is_contract_packed:
            return f"{self.target.raw_text}:{file.name}"
        if self.contract_file and file.is_relative_to(Path.cwd()):
            return file.relative_to(Path.cwd()).as_posix()
        return self.contract_file

    def load_contract(self) -> Contract:
        try:
            return load_contract(Path(self.contract_file)) if self.contract_file else Contract()
        except ContractError as error:
            raise ContractError(str(error).replace(self.contract_file, self.contract_name)) from None


class Plan(Struct, frozen=True):
    jobs: list[Job]
    options: Options


def create_jobs(raw_target: str, hosts: tuple[str, ...] = (), contract_file: Path | None = None) -> list[Job]:
    """A job for each host that the command line, or else the contract, requires."""
    target = parse_target(raw_target)
    inputs = read_job_inputs(target, contract_file)
    file = str(inputs.contract_file.resolve()) if inputs.contract_file else ""
    job = Job(target, contract_file=file, is_contract_packed=inputs.is_contract_packed)
    contract = job.load_contract()
    is_host_given = bool(hosts or contract.hosts or os.environ.get("DSH_ROOT"))
    expects_refusal = "tarball/version" in contract.get_known_failures(DEFAULT_HOST)
    if not is_host_given and not expects_refusal and claims_only_newer_hosts(inputs.manifest):
        version = fetch_newest_claimed_host(inputs.manifest)
        return [replace(job, version=version or DEFAULT_HOST, lacks_claimed_host=version is None)]
    locations = resolve_required_hosts(hosts, contract.hosts)
    newest_first = sorted(locations.items(), key=lambda host: get_version_key(host[0]), reverse=True)
    older_hosts = {version: tuple(newest_first[index + 1 :]) for index, (version, _) in enumerate(newest_first)}
    return [replace(job, version=v, location=path, older_hosts=older_hosts[v]) for v, path in locations.items()]


def resolve_required_hosts(host_options: Sequence[str], contract_hosts: Sequence[str] = ()) -> dict[str, str]:
    """Map each required version to the path of its existing install, or "". `host_options` are the --host values."""
    paths = [host for host in host_options if host != LATEST and not is_version(host)]
    versions = [host for host in host_options if host not in paths]
    root = os.environ.get("DSH_ROOT")
    installs = {f"--host {path}": path for path in paths} or ({f"DSH_ROOT={root}": root} if root else {})
    required = dict.fromkeys(map(_resolve_version, versions or contract_hosts or [DEFAULT_HOST]), "")
    for origin, path in installs.items():
        if not Path(path).exists():
            hint = f", and this is not a version such as {DEFAULT_HOST}" if paths else ""
            raise UsageError(f"{origin}: there is no such file or directory{hint}")
        location = str(Path(path).resolve())
        if (version := find_installed_release(location).version) not in required:
            reason = f"{origin} contains DSH {version}, but {' or '.join(required)} is required"
            raise InfrastructureError(f"{reason}. To check the plugin on that install, add --host {version}.")
        if required[version] not in ("", location):
            raise UsageError(f"{required[version]} and {location} both contain DSH {version}; give one of them")
        required[version] = location
    # A path alone chooses among the contract's versions.
    return {version: location for version, location in required.items() if location or versions or not paths}


def _resolve_version(version: str) -> str:
    if version == LATEST:
        return list_published_versions()[-1]
    if not is_version(version):
        raise UsageError(f'the contract\'s host "{version}" is not an exact version, such as {DEFAULT_HOST}')
    return version
