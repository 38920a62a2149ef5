"""The output directory. Only this tool's own files in it are ever replaced or removed."""

import copy
import hashlib
import itertools
import re
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Self

import msgspec
from msgspec.structs import replace

from dsh_conformance.system.errors import InfrastructureError, UsageError
from dsh_conformance.system.files import write_atomically
from dsh_conformance.system.platforms import remove_tree
from dsh_conformance.system.printing import redact
from dsh_reports.formats import SIGNATURE, load_renderers
from dsh_reports.model import Artifact, Report, Run, create_report
from dsh_reports.overview import PUBLISH_DIRECTORY

REPORT_FILE = "report.json"

# A stored file's name ends with a prefix of its hash, so names never collide and a modification is detectable.
_STORED_PATH = re.compile(r"(?:publish|tarballs|artifacts)/[\w.-]+-([0-9a-f]{12})\.\w+", re.ASCII)


def read_stored_file(directory: Path, path: str) -> bytes | None:
    """The content of a file that a report refers to, if it is still as it was written."""
    if not (match := _STORED_PATH.fullmatch(path)) or not (directory / path).is_file():
        return None
    content = (directory / path).read_bytes()
    return content if _get_short_hash(content) == match[1] else None


class OutputDirectory:
    """As a context manager, it writes an error report on an exception, which replaces any older report."""

    def __init__(self, directory: Path, inputs: Iterable[str] = ()) -> None:
        """`inputs` are the command's targets: a tarball from an earlier run may be one of them."""
        self.directory = directory
        self.finished_runs: list[Run] = []
        """Reported if the command ends with an exception."""
        self.paths_by_format: dict[str, Path] = {}
        """The path of each format, by its default file name."""
        self._inputs = {Path(path.removeprefix("file:")).resolve() for path in inputs}
        self._stored_paths: set[str] = set()

    def __enter__(self) -> Self:
        if not _may_replace_report(file := self.directory / REPORT_FILE):
            raise UsageError(f"{file} is not a conformance report. Move it, or choose another --out.")
        self.staging_directory = Path(tempfile.mkdtemp(prefix="dshc-")).resolve()
        """Cases write here. What the report refers to is copied out at the end."""
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error:
                with suppress(InfrastructureError, OSError):
                    self.prepare()
                    self.write(create_report(self.finished_runs, redact(str(error) or "interrupted")))
        finally:
            remove_tree(self.staging_directory)

    def prepare(self) -> None:
        """Remove the previous run's files, and keep this run's out of git and npm, before the plugin is packed."""
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            self._remove_stored_files()
            self._empty_publish_directory(excluded=self._inputs)
            self.paths_by_format = {name: self._get_format_path(name) for name in load_renderers()}
            for file in self.paths_by_format.values():
                file.unlink(missing_ok=True)
            self._write_json(create_report([], "the run has not finished"))
            self._update_ignore_files()
        except OSError as error:
            message = f"cannot write to the output directory {self.directory}: {error.strerror}"
            raise InfrastructureError(message) from None

    def write(self, report: Report) -> Report:
        """Write every format. Returns the report as written, with its paths inside the output directory."""
        self._remove_stored_files()  # of a run that used this directory in the meantime
        self._empty_publish_directory()
        report = replace(report, runs=[copy.deepcopy(run) for run in report.runs])
        for run in report.runs:
            self._store_run_files(run, _is_publishable(run, report))
        for name, render in load_renderers().items():
            self.paths_by_format[name].parent.mkdir(exist_ok=True)
            write_atomically(self.paths_by_format[name], render(report, self.directory).encode())
        self._write_json(report)
        return report

    def _write_json(self, report: Report) -> None:
        write_atomically(self.directory / REPORT_FILE, msgspec.json.format(msgspec.json.encode(report)) + b"\n")

    def _get_format_path(self, name: str) -> Path:
        """Return the path for `name`, with a prefix if the user has a file of that name."""
        prefixes = itertools.chain(["", "conformance-"], (f"conformance-{number}-" for number in itertools.count(2)))
        files = (self.directory / f"{prefix}{name}" for prefix in prefixes)
        files = (file for file in files if file.parent == self.directory or _may_write_in(file.parent))
        return next(file for file in files if not file.exists(follow_symlinks=False) or _has_signature(file))

    def _remove_stored_files(self) -> None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            previous_report = msgspec.json.decode((self.directory / REPORT_FILE).read_bytes(), type=Report)
            self._stored_paths |= {*run.list_files() for run in previous_report.runs}
        for path in self._stored_paths:
            file = self.directory / path
            if read_stored_file(self.directory, path) is not None and file.resolve() not in self._inputs:
                file.unlink()
                with suppress(OSError):
                    file.parent.rmdir()
        self._stored_paths.clear()

    def _empty_publish_directory(self, excluded: Collection[Path] = ()) -> None:
        """Move out the tarballs of earlier runs that were not removed: changed, in use, or in no report any more."""
        for file in filter(Path.is_file, self.directory.glob(f"{PUBLISH_DIRECTORY}*")):
            if _STORED_PATH.fullmatch(f"{PUBLISH_DIRECTORY}{file.name}") and file.resolve() not in excluded:
                stem = file.stem.rpartition("-")[0]
                (self.directory / "tarballs").mkdir(exist_ok=True)
                file.replace(self.directory / "tarballs" / f"{stem}-{_get_short_hash(file.read_bytes())}{file.suffix}")
                with suppress(OSError):
                    file.parent.rmdir()

    def _store_run_files(self, run: Run, is_publishable: bool) -> None:
        """Copy the files of `run` from the staging directory, and update its paths."""

        def store_artifacts(artifacts: Iterable[Artifact]) -> tuple[Artifact, ...]:
            present = (artifact for artifact in artifacts if (self.staging_directory / artifact.path).is_file())
            return tuple(replace(artifact, path=self._store_file(artifact.path, "artifacts/")) for artifact in present)

        if (plugin := run.plugin).tarball:
            subdirectory = PUBLISH_DIRECTORY if is_publishable else "tarballs/"
            plugin.tarball = self._store_file(plugin.tarball, subdirectory, f"{plugin.name}-{plugin.version}.tgz")
        if (coverage := run.coverage) and coverage.details:
            coverage.details = self._store_file(coverage.details, "artifacts/")
        run.artifacts = list(store_artifacts(run.artifacts))
        for result in run.results:
            result.findings = [replace(item, artifacts=store_artifacts(item.artifacts)) for item in result.findings]

    def _store_file(self, staged_path: str, subdirectory: str, name: str = "") -> str:
        content = (self.staging_directory / staged_path).read_bytes()
        digest = _get_short_hash(content)
        stem, _, suffix = (name or PurePosixPath(staged_path).name).rpartition(".")
        stem = "-".join(re.findall(r"[\w.]+", stem.removesuffix(f"-{digest}"), re.ASCII))[:100] or "file"
        path = f"{subdirectory}{stem}-{digest}.{suffix if re.fullmatch(r'[A-Za-z0-9]+', suffix) else 'txt'}"
        if not (self.directory / path).exists():
            (self.directory / path).parent.mkdir(exist_ok=True)
            self._stored_paths.add(path)
            write_atomically(self.directory / path, content)
        elif read_stored_file(self.directory, path) is None:
            raise InfrastructureError(f"{self.directory / path} was changed after it was written. Move or delete it.")
        return path

    def _update_ignore_files(self) -> None:
        any_hash = "[0-9a-f]" * 12
        names = [REPORT_FILE, *(file.relative_to(self.directory).as_posix() for file in self.paths_by_format.values())]
        names += [f"{directory}*-{any_hash}.*" for directory in (PUBLISH_DIRECTORY, "tarballs/", "artifacts/")]
        gitignore, npmignore = self.directory / ".gitignore", self.directory / ".npmignore"
        _append_missing_lines(gitignore, names if gitignore.exists() else [".gitignore", *names])
        # npm reads .gitignore unless there is an .npmignore, so a new one could publish what git ignores.
        if npmignore.exists():
            _append_missing_lines(npmignore, names)


def _is_publishable(run: Run, report: Report) -> bool:
    """Whether this exact tarball was installed, and passed the whole gate, in every run of this plugin."""
    if report.only or report.error or run.plugin.private or run.plugin.source not in ("folder", "tarball"):
        return False
    plugin_runs = (other for other in report.runs if other.title in (run.title, run.target))
    return all(other.verdict == "pass" and other.plugin.sha256 == run.plugin.sha256 for other in plugin_runs)


def _get_short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _may_replace_report(file: Path) -> bool:
    if not file.is_file() or not file.stat().st_size:
        return True
    with suppress(msgspec.DecodeError, UnicodeError):
        return {"verdict", "runs"} <= msgspec.json.decode(file.read_bytes(), type=dict[str, msgspec.Raw]).keys()
    return False


def _has_signature(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return re.sub(rb"\W", b"_", SIGNATURE.encode()) in re.sub(rb"\W", b"_", stream.read(300))


def _may_write_in(directory: Path) -> bool:
    """False if the user has a file of that name, or a link, which may lead out of the output directory."""
    return directory.is_dir(follow_symlinks=False) or not directory.exists(follow_symlinks=False)


def _append_missing_lines(file: Path, names: list[str]) -> None:
    content = file.read_bytes() if file.exists() else b""
    if missing := [line for name in names if (line := f"/{name}".encode()) not in content.splitlines()]:
        with file.open("ab") as stream:
            stream.write(b"\n".join([b"", *missing, b""] if content else [*missing, b""]))
