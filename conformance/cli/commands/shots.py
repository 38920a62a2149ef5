from pathlib import Path
from typing import Literal

import click

from dsh_conformance.cli.commands.shared import contract_option, host_option, ignore_scripts_option, out_option
from dsh_conformance.system.errors import InfrastructureError, UsageError
from dsh_conformance.system.printing import print_text
lazy from dsh_conformance.cases.registry import REGISTRY
lazy from dsh_conformance.engine.context import JobContext, RunContext
lazy from dsh_conformance.engine.job import Options, create_jobs
lazy from dsh_conformance.fixtures.browser import has_client
lazy from dsh_conformance.fixtures.install import install_plugin
lazy from dsh_conformance.packages.pack import PackError
lazy from dsh_conformance.screenshots.manifest import MANIFEST_NAME, SNIPPET_NAME
lazy from dsh_conformance.screenshots.runner import ScreenshotOptions, ScreenshotRunner


@click.command()
@click.argument("target", default=".")
@out_option("screenshots")
@click.option("--theme", "themes", multiple=True, type=click.Choice(["light", "dark"]), help="Default: both.")
@click.option("--lang", "languages", multiple=True, type=click.Choice(["en", "zh"]), help="Default: both.")
@click.option("--scale", type=click.IntRange(1, 3), default=1, help="2 suits high-density screens.")
@click.option("--only", multiple=True, metavar="SURFACE|SHOT[,...]", help="Capture only these.")
@click.option("--video", is_flag=True, help="Also record the steps of each entry of `shots` as an animated GIF.")
@host_option
@contract_option
@ignore_scripts_option
def command(
    target: str,
    output_directory: Path,
    themes: tuple[Literal["light", "dark"], ...],
    languages: tuple[Literal["en", "zh"], ...],
    scale: int,
    only: tuple[str, ...],
    video: bool,
    hosts: tuple[str, ...],
    contract: Path | None,
    ignore_scripts: bool,
) -> None:
    """Capture every surface of a plugin in the real web UI, on demonstration data that is labelled as such."""
    job, *others = create_jobs(target, hosts, contract)
    if others and hosts:
        raise UsageError("screenshots are taken on one host")
    selected_themes = sorted(set(themes or ("light", "dark")), reverse=True)
    selected_languages = sorted(set(languages or ("en", "zh")))
    selected_names = [name.strip() for names in only for name in names.split(",") if name.strip()]
    options = ScreenshotOptions(output_directory, selected_themes, selected_languages, scale, selected_names, video)
    shot_names = job.load_contract().shots
    if video and not any(name in selected_names or not selected_names for name in shot_names):
        raise UsageError("--video records the steps of an entry of `shots` in conformance.yml, and none is selected")
    with RunContext(REGISTRY) as shared:
        context = JobContext(shared, job, Options(ignore_scripts=ignore_scripts))
        try:
            failure = install_plugin(context).failure
        except PackError as error:
            failure = str(error)
        if failure:
            print_text(f"ERROR the plugin cannot be installed: {failure}", error=True)
            raise SystemExit(1)
        if not has_client(context) and not context.contract.shots:
            raise UsageError(f"{target} has no client half and no `shots` in its contract, so there is nothing to show")
        runner = ScreenshotRunner(context, options, lambda line: print_text(f"  {line}"))
        manifest = runner.capture_all()
    for name in manifest.not_shown:
        print_text(f"  {name}: registered, not shown. Open it with steps under `shots` in conformance.yml.")
    for name in manifest.truncated:
        print_text(f"  {name}: truncated at the size limit of a screenshot.")
    file_names = runner.directory.file_names
    for default_name, file_name in file_names.items():
        if file_name != default_name:
            kept_file = output_directory / default_name
            print_text(f"Kept {kept_file}, which was edited or not written by `shots`. Wrote {file_name}.")
    for message in manifest.errors:
        print_text(f"ERROR {message}", error=True)
    index_names = f"{file_names[MANIFEST_NAME]} and {file_names[SNIPPET_NAME]}"
    video_count = f", videos: {len(manifest.videos)}" if video else ""
    print_text(f"Screenshots: {len(manifest.images)}{video_count}, in {output_directory} with {index_names}")
    if runner.lacks_font:
        reason = "no installed font has Chinese characters, so the screenshots that contain them were omitted"
        raise InfrastructureError(f"{reason}. Run `dsh-conformance setup`.")
    raise SystemExit(1 if manifest.errors else 0)
