"""Send a plugin to a remote worker. It is packed here, where its build tools are, when the worker asks for it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import execnet
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_conformance.engine.context import RunContext
from dsh_conformance.engine.job import Job, Options, Plan
from dsh_conformance.packages.npm import INSTALL_TIMEOUT_SECONDS
from dsh_conformance.packages.pack import PackError
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.secrets import find_file_credential
from dsh_conformance.packages.target import Target
from dsh_conformance.steps.snapshots.baselines import DIRECTORY_NAME as BASELINES
from dsh_conformance.system.errors import InfrastructureError, UsageError
from dsh_conformance.system.printing import redact
from dsh_conformance.system.temp_scope import TempScope

_ERROR_TYPES = {kind.__name__: kind for kind in (PackError, UsageError, InfrastructureError)}
_EXCLUDED_DIRECTORIES = ("node_modules", ".git")


class TargetArchive(Struct):
    """Paths are those of the sender without their root, so relative ones in a contract still hold."""

    tarball: bytes = b""
    failure: tuple[str, str] | None = None
    """The kind of error, and its message, if packing failed."""
    files: dict[str, bytes] = {}
    location: str = ""
    contract_file: str = ""


def check_remote_support(plan: Plan) -> None:
    uses_cwd = any(not (job.target.directory or job.contract_file) for job in plan.jobs)
    for is_used, feature in (
        (uses_cwd and Path(BASELINES).is_dir(), f"./{BASELINES} for a target that has no directory or contract"),
        (plan.options.update_snapshots, "--update-snapshots"),
        (any(job.location for job in plan.jobs), "a host given by path"),
        (any(job.target.kind == "link" for job in plan.jobs), "a link: target"),
    ):
        if is_used:
            raise UsageError(f"--tx cannot be used with {feature}, which needs this machine's files")


def serve_archives(channel: execnet.Channel, shared: RunContext, plan: Plan) -> None:
    """Serve one worker until it disconnects. It can request only the targets of `plan`."""
    jobs = {job.target.raw_text: job for job in plan.jobs}
    auxiliary_jobs = {target.raw_text: Job(target) for target in _list_auxiliary_targets(plan.options)}
    with suppress(OSError, EOFError):
        for raw_target in channel:
            job = jobs.get(raw_target) or auxiliary_jobs[raw_target]
            try:
                archive = _create_archive(job, shared, plan.options)
            except Exception as error:
                archive = TargetArchive(failure=(type(error).__name__, redact(str(error))))
            channel.send(msgspec.msgpack.encode(archive))
            if raw_target not in auxiliary_jobs:
                shared.discard_package(job.target)


def _create_archive(job: Job, shared: RunContext, options: Options) -> TargetArchive:
    archive = TargetArchive(shared.get_package(job.target, ignore_scripts=options.ignore_scripts).tarball.read_bytes())
    sources = list(_iter_files(job.target.directory)) if job.target.directory else []
    archive.location = _strip_anchor(job.target.directory) if job.target.directory else ""
    if job.contract_file:
        contract, snapshots = Path(job.contract_file), job.load_contract().snapshots
        baselines = (contract.parent / ((snapshots and snapshots.folder) or BASELINES)).resolve()
        sources += [contract, *_iter_files(baselines)]
        archive.contract_file = _strip_anchor(contract)
    contents = {_strip_anchor(file): file.read_bytes() for file in sources}
    archive.files = {path: content for path, content in contents.items() if not find_file_credential(path, content)}
    return archive


def _iter_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, files in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if name not in _EXCLUDED_DIRECTORIES]
        yield from (file for name in files if (file := Path(parent, name)).is_file() and not file.is_symlink())


def _strip_anchor(path: Path) -> str:
    return path.relative_to(path.anchor).as_posix()


def _list_auxiliary_targets(options: Options) -> list[Target]:
    return [target for target in (options.old_release, *options.others) if target]


class Receiver:
    """Runs in the worker. Replaces the controller's paths in a job with those of local copies."""

    def __init__(self, channel: execnet.Channel, shared: RunContext) -> None:
        self._channel = channel
        self._shared = shared
        self._received: dict[Target, tuple[Target, str, TempScope]] = {}

    def __call__(self, job: Job, options: Options) -> tuple[Job, Options]:
        for finished_target in self._received.keys() - {job.target, *_list_auxiliary_targets(options)}:
            self._received.pop(finished_target)[2].close()
        target, contract_file, _ = self._receive_target(job.target)
        old_release = self._receive_target(options.old_release)[0] if options.old_release else None
        others = tuple(self._receive_target(other)[0] for other in options.others)
        options = replace(options, old_release=old_release, others=others)
        return replace(job, target=target, contract_file=contract_file), options

    def _receive_target(self, original: Target) -> tuple[Target, str, TempScope]:
        if original in self._received:
            return self._received[original]
        self._channel.send(original.raw_text)
        archive = msgspec.msgpack.decode(self._channel.receive(2 * INSTALL_TIMEOUT_SECONDS), type=TargetArchive)
        scope = self._shared.temp_scope.create_child_scope()
        files_directory, tarball = scope.root / "files", scope.root / "plugin.tgz"
        tarball.write_bytes(archive.tarball)
        for path, content in archive.files.items():
            (files_directory / path).parent.mkdir(parents=True, exist_ok=True)
            (files_directory / path).write_bytes(content)
        locations_by_kind = {"folder": str(files_directory / archive.location), "tarball": str(tarball)}
        target = replace(original, location=locations_by_kind.get(original.kind, original.location))

        def load_package() -> Package:
            if archive.failure:
                raise _ERROR_TYPES.get(archive.failure[0], InfrastructureError)(archive.failure[1])
            return Package(tarball, target)

        # Cache the package, or the error, under the key that `get_package` uses.
        with suppress(*_ERROR_TYPES.values()):
            self._shared.memo.get(target, load_package)
        contract_file = str(files_directory / archive.contract_file) if archive.contract_file else ""
        return self._received.setdefault(original, (target, contract_file, scope))
