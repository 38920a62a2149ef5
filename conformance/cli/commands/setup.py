import click

from dsh_conformance.cli.commands.shared import host_option
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.system.printing import print_text
lazy from dsh_conformance.browser.installation import ensure_browser, ensure_fonts
lazy from dsh_conformance.cases.registry import REGISTRY
lazy from dsh_conformance.engine.context import RunContext
lazy from dsh_conformance.packages.npm import PNPM_VERSION, get_pnpm_directory


@click.command()
@host_option
def command(hosts: tuple[str, ...]) -> None:
    """Fetch whatever is missing: the host, pnpm, a browser and fonts."""
    with RunContext(REGISTRY) as shared:
        for version in hosts or [DEFAULT_HOST]:
            print_text(f"DSH {version}: {shared.get_release(version).command[-1]}")
        print_text(f"pnpm {PNPM_VERSION}: {get_pnpm_directory(shared.temp_scope)}")
        browser = ensure_browser(shared.temp_scope, print_text)
        print_text(f"Browser: Chromium {browser.version}")
        ensure_fonts(browser, print_text)
