from pathlib import Path

import click

from dsh_conformance.cli.commands.shared import host_option, ignore_scripts_option
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.files import write_atomically
from dsh_conformance.system.printing import print_text, redact_text
lazy from dsh_conformance.cases.registry import REGISTRY
lazy from dsh_conformance.contract import FILE_NAME, load_contract
lazy from dsh_conformance.contract.discovery import find_contract_file
lazy from dsh_conformance.engine.context import JobContext, RunContext
lazy from dsh_conformance.engine.evaluator import Evaluator
lazy from dsh_conformance.engine.job import Options, create_jobs
lazy from dsh_conformance.hosts.faults import HostFault
lazy from dsh_conformance.init.draft import draft_contract
lazy from dsh_conformance.init.workflow import PUBLISH_INSTRUCTIONS, SETUP_INSTRUCTIONS, build_workflow, is_private
lazy from dsh_conformance.packages.target import parse_target
lazy from dsh_reports.terminal import format_details


@click.command()
@click.argument(
    "directory", default=".", metavar="[DIR]", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@host_option
@ignore_scripts_option
def command(directory: Path, hosts: tuple[str, ...], ignore_scripts: bool) -> None:
    """Run the plugin and its commands, then draft conformance.yml and a CI workflow. No file is overwritten."""
    parse_target(str(directory))
    if existing := find_contract_file(directory):
        print_text(f"Kept {existing}: it already exists.")
    elif _create_file(directory / FILE_NAME, _probe_plugin(directory, hosts, ignore_scripts)):
        names = ", ".join(load_contract(directory / FILE_NAME).settings)
        print_text(f"It declares: {names}." if names else "No command or config field changed the prompt.")
        print_text("Read it, correct it, and run `dsh-conformance check`.")
    workflow, text = build_workflow(directory)
    if _create_file(workflow.relative_to(Path.cwd()) if workflow.is_relative_to(Path.cwd()) else workflow, text):
        print_text(SETUP_INSTRUCTIONS if is_private(directory) else f"{SETUP_INSTRUCTIONS}\n{PUBLISH_INSTRUCTIONS}")


def _probe_plugin(directory: Path, hosts: tuple[str, ...], ignore_scripts: bool) -> str:
    with RunContext(REGISTRY) as shared:
        options = Options(output_directory=str(shared.temp_scope.root), ignore_scripts=ignore_scripts)
        context = JobContext(shared, create_jobs(str(directory), hosts)[0], options)
        evaluator = Evaluator(context)
        if (mount := evaluator.evaluate_case(REGISTRY.find_case("tarball/mount"))).outcome not in ("pass", "warn"):
            result = evaluator.results.get(mount.blocked_by, mount)
            print_text(f"{format_details(result)}\n\nThe plugin must mount before `init` can probe it.", error=True)
            raise SystemExit(1 if result.outcome == "fail" else 3)
        try:
            return redact_text(draft_contract(context))
        except HostFault as fault:
            raise InfrastructureError(f"the plugin failed while `init` ran its commands: {fault}") from None


def _create_file(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() or path.is_symlink():
        print_text(f"Kept {path}: it already exists.")
        return False
    write_atomically(path, text.encode())
    print_text(f"Wrote {path}")
    return True
