"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dsh_conformance.hosts.releases.versions import DEFAULT_HOST

host_option = click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="VERSION|PATH",
    help=f"The host to require, or an install of it to use. Repeatable. Default: the contract's, or {DEFAULT_HOST}.",
)
contract_option = click.option(
    "--contract", type=click.Path(path_type=Path), help="Default: conformance.yml beside package.json."
)
ignore_scripts_option = click.option("--ignore-scripts", is_flag=True, help="Pack without running package scripts.")


def out_option(default: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    path_type = click.Path(file_okay=False, path_type=Path)
    return click.option(
        "--out", "output_directory", type=path_type, default=default, show_default=True, help="The output directory."
    )
