"""Where a job's baselines are."""

import json
from contextlib import suppress
from pathlib import Path

from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.job import Job
from dsh_conformance.steps.snapshots.baselines import DIRECTORY_NAME, UPDATE_OPTION, Baselines
from dsh_conformance.system.errors import UsageError


def get_baselines(context: JobContext) -> Baselines:
    return Baselines(_get_directory(context), context.options.update_snapshots, context.contract.secrets)


def require_declared_baselines(job: Job, *, update: bool) -> None:
    """Raise UsageError if the contract declares a baseline directory that this run can neither read nor write."""
    contract = job.load_contract()
    if not (contract.file and contract.snapshots and (declared := contract.snapshots.folder)):
        return
    if update and job.is_contract_packed:
        target = job.target.raw_text
        raise UsageError(f"{UPDATE_OPTION} cannot write into {target}. Run it in the plugin's own directory.")
    if not update and not any(path.is_file() for path in (contract.file.parent / declared).rglob("*")):
        raise UsageError(
            f"{job.contract_name}:{contract.snapshots.location.get_child('folder').line}: snapshots.folder: "
            f'"{declared}" does not exist or is empty. Correct the path, or record the baselines with {UPDATE_OPTION}.'
        )


def _get_directory(context: JobContext) -> Path:
    contract, is_packed = context.contract, context.job.is_contract_packed
    if contract.file and contract.snapshots and contract.snapshots.folder:
        return (contract.file.parent / contract.snapshots.folder).resolve()
    if root := context.job.target.directory or (contract.file and not is_packed and contract.file.parent):
        return root / DIRECTORY_NAME
    # A tarball that is checked from its own repository shares that repository's baselines.
    name = context.package.name
    directory = Path.cwd() / DIRECTORY_NAME / name.replace("/", "+")
    with suppress(OSError, ValueError, KeyError, TypeError):
        if json.loads(Path("package.json").read_bytes())["name"] == name:
            directory = Path.cwd() / DIRECTORY_NAME
    if contract.file and not directory.is_dir() and not context.options.update_snapshots:
        return contract.file.parent / DIRECTORY_NAME
    return directory
