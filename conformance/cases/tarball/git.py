"""Installing as `dsh plugin add github:...` does: from the files that git tracks, with no build step."""

import os
import shutil
from pathlib import Path

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import Mounted, PluginSession
from dsh_conformance.hosts.installer import install_specifier
from dsh_conformance.hosts.turn_errors import PROMPT, find_turn_errors
from dsh_conformance.packages.package import Package
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.temp_scope import TempScope
from dsh_reports.model import Finding

_GIT_TIMEOUT_SECONDS = 120
_COMMIT = ("-c", "user.name=dsh-conformance", "-c", "user.email=nobody@example.invalid", "commit", "-qm", "Export")
_ACTION = "install from git"


def _get_skip_reason(context: JobContext) -> str | None:
    if "git" not in context.contract.installs_from:
        return "the contract does not list git under `installs-from`"
    return None if context.job.target.directory else "the target is not a checkout"


@case(
    "tarball/git-install",
    "A plugin that offers installation from git must install and run from its tracked files alone.",
    why="pnpm runs no build script of a git dependency, so what is built at pack time is missing.",
    fix="Commit the build output and remove the `prepare` script, or stop offering `github:` installs.",
    control=Control.NORMAL_USE,
    skip_if=_get_skip_reason,
)
def check_git_install(package: Package, mounted: Mounted, session: PluginSession) -> Findings:
    assert package.target.directory
    repository = _export_repository(package.target.directory, session.home.temp_scope.create_child_scope())
    if error := install_specifier(session.home, f"git+{repository.as_uri()}", package.name).failure:
        yield Finding(error, _ACTION)
        return None
    host = session.host
    yield from mounted.find_inactive_rows(host, _ACTION) or find_turn_errors(host, session.get_agent().say(PROMPT))


def _export_repository(directory: Path, temp_scope: TempScope) -> Path:
    """Return a new repository with the tracked files of `directory` as they are now, committed or not."""
    if not (git := shutil.which("git")):
        raise InfrastructureError("git is not on PATH")
    # A git hook's variables would direct these commands at the user's own repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    process = temp_scope.run_process([git, "ls-files", "-z"], directory, env, _GIT_TIMEOUT_SECONDS)
    tracked_files = [name for name in process.stdout.text.split("\0") if name and (directory / name).is_file()]
    if "package.json" not in tracked_files:
        raise InfrastructureError(f"git does not track {directory / 'package.json'}\n{process.stderr.text}".strip())
    repository = temp_scope.root / "plugin"
    for name in tracked_files:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(directory / name, repository / name, follow_symlinks=False)
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for arguments in (("init", "-q"), ("add", "--force", "."), _COMMIT):
        if (process := temp_scope.run_process([git, *arguments], repository, env, _GIT_TIMEOUT_SECONDS)).exit_code != 0:
            raise InfrastructureError(f"git could not export the plugin:\n{process.output}")
    return repository
