from pathlib import Path

import click
lazy import msgspec

from dsh_conformance.cli.commands.shared import out_option
from dsh_conformance.system.errors import InfrastructureError, UsageError
lazy from dsh_conformance.cli.console import EXIT_STATUS, print_report
lazy from dsh_conformance.cli.output import REPORT_FILE, OutputDirectory, read_stored_file
lazy from dsh_reports.merging import merge_reports
lazy from dsh_reports.model import Report


@click.command()
@click.argument("reports", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="REPORT...")
@out_option("conformance-report")
def command(reports: tuple[Path, ...], output_directory: Path) -> None:
    """Merge the reports of shards, hosts or platforms. A REPORT is an output directory, or its report.json."""
    files = [path / REPORT_FILE if path.is_dir() else path for path in reports]
    if (output_directory / REPORT_FILE).resolve() in (file.resolve() for file in files):
        raise UsageError(f"{output_directory} contains one of the reports to merge. Choose another --out.")
    with OutputDirectory(output_directory) as output:
        input_reports = [_load_report(file, output.staging_directory) for file in files]
        try:
            report = merge_reports(input_reports)
        except ValueError as error:
            raise UsageError(str(error)) from None
        output.prepare()
        report = output.write(report)
    print_report(report, output)
    raise SystemExit(EXIT_STATUS[report.verdict])


def _load_report(file: Path, staging_directory: Path) -> Report:
    """Read a report, and stage the files that it refers to."""
    try:
        report = msgspec.json.decode(file.read_bytes(), type=Report)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise UsageError(f"{file} is not a conformance report: {getattr(error, 'strerror', error)}") from None
    for path in {*run.list_files() for run in report.runs}:
        if (content := read_stored_file(file.parent, path)) is None:
            message = f"{file} refers to {path}, which is missing or changed. Merge complete output directories."
            raise InfrastructureError(message)
        (staging_directory / path).parent.mkdir(exist_ok=True)
        (staging_directory / path).write_bytes(content)
    return report
