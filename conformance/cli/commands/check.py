import re
from pathlib import Path

import click

from dsh_conformance.cli.commands.shared import contract_option, host_option, ignore_scripts_option, out_option
from dsh_conformance.system.errors import UsageError
from dsh_conformance.system.timeouts import get_step_timeout
lazy from dsh_conformance.cases.registry import GROUPS, REGISTRY
lazy from dsh_conformance.cli.console import EXIT_STATUS, LiveProgress, print_report
lazy from dsh_conformance.cli.output import OutputDirectory
lazy from dsh_conformance.engine.baselines import require_declared_baselines
lazy from dsh_conformance.engine.job import Options, Plan, create_jobs
lazy from dsh_conformance.packages.target import parse_target
lazy from dsh_conformance.runner.run import run_plan
lazy from dsh_reports.model import Shard


def _parse_shard(_: click.Context, __: click.Parameter, raw_text: str | None) -> tuple[int, int] | None:
    if raw_text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", raw_text)) or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f'"{raw_text}" is not I/N with I from 1 to N, such as 2/4.')
    return int(match[1]), int(match[2])


def _parse_workers(_: click.Context, __: click.Parameter, raw_text: str) -> int | None:
    if raw_text != "auto" and not raw_text.isdecimal():
        raise click.BadParameter(f'"{raw_text}" is neither a number nor "auto".')
    return None if raw_text == "auto" else int(raw_text)


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@host_option
@contract_option
@click.option("--only", multiple=True, metavar="GROUP|CASE[,...]", help="Run only these groups or cases.")
@out_option("conformance-report")
@click.option("--strict", is_flag=True, help="Make warnings fail.")
@click.option("--update-snapshots", is_flag=True, help="Record the baselines that this run exercises.")
@ignore_scripts_option
@click.option("--call-tools", is_flag=True, help="Explore a plugin even if this machine cannot confine its addons.")
@click.option("--cold", is_flag=True, help="Reuse nothing: a new host process for every case.")
@click.option(
    "-n",
    "worker_count",
    default="auto",
    callback=_parse_workers,
    metavar="WORKERS",
    help="Worker processes, for several plugins. Default: as many as the cores and memory allow.",
)
@click.option("--tx", "remotes", multiple=True, metavar="SPEC", help="A remote worker, such as ssh=USER@MACHINE.")
@click.option("--shard", callback=_parse_shard, metavar="I/N", help="Check only the Ith of N parts of the plugins.")
@click.option("--from", "old_release", metavar="OLD_RELEASE", help="Check the upgrade from this release.")
@click.option("--with", "others", multiple=True, metavar="OTHER_PLUGIN", help="Check it beside this plugin.")
def command(
    targets: tuple[str, ...],
    hosts: tuple[str, ...],
    contract: Path | None,
    only: tuple[str, ...],
    output_directory: Path,
    worker_count: int | None,
    remotes: tuple[str, ...],
    shard: tuple[int, int] | None,
    old_release: str | None,
    others: tuple[str, ...],
    **flags: bool,
) -> None:
    """Gate plugins. A TARGET is a directory (default: .), a .tgz, an npm name, a git URL or link:DIRECTORY."""
    rerun_arguments = [f"--{name.replace('_', '-')}" for name in flags if flags[name] and name != "update_snapshots"]
    for name, values in (("--contract", [contract]), ("--from", [old_release]), ("--with", others)):
        rerun_arguments += [*(name, str(value)) for value in values if value]
    plugins = list(dict.fromkeys(targets or ["."]))
    with OutputDirectory(output_directory, inputs=[*plugins, *others, old_release or "."]) as output:
        get_step_timeout()
        selections = [[entry.strip() for entry in value.split(",") if entry.strip()] for value in only]
        if not all(selections):
            raise UsageError("--only is empty. Give a group or a case; `dsh-conformance explain` lists them.")
        options = Options(
            only=tuple([*entries for entries in selections]),
            output_directory=str(output.staging_directory),
            old_release=parse_target(old_release) if old_release else None,
            others=tuple(parse_target(other) for other in others),
            rerun_arguments=tuple(rerun_arguments),
            **flags,
        )
        selected_plugins = _select_shard(plugins, *shard) if shard else plugins
        jobs = [*create_jobs(target, hosts, contract) for target in selected_plugins]
        if options.only == ("upgrade/host",):
            # The oldest host is only the source of the upgrade. A job of its own would run no case.
            jobs = [job for job in jobs if job.older_hosts] or jobs
        for job in jobs:
            require_declared_baselines(job, update=options.update_snapshots)
        for entry in set(options.only) - set(GROUPS):
            REGISTRY.find_case(entry)
        output.prepare()
        progress = LiveProgress(jobs, output.finished_runs)
        report, usage_errors = run_plan(Plan(jobs, options), progress, worker_count, remotes)
        report.only, report.shard = list(options.only), Shard(*shard, len(plugins)) if shard else None
        report = output.write(report)
    print_report(report, output)
    if usage_errors:
        raise UsageError("\n".join(dict.fromkeys(usage_errors)))
    raise SystemExit(EXIT_STATUS[report.verdict])


def _select_shard(plugins: list[str], index: int, count: int) -> list[str]:
    """Sorted first, because shells on different machines expand a pattern in different orders."""
    if index > len(plugins):
        raise UsageError(f"--shard {index}/{count} is empty: there are more shards than plugins ({len(plugins)})")
    return sorted(plugins)[index - 1 :: count]
