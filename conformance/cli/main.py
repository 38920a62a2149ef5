"""The command line: finds the commands, and maps every exception to an exit status."""

import importlib
import io
import pkgutil
import sys
from typing import NoReturn

import click

from dsh_conformance.cli import commands
from dsh_conformance.system.errors import InfrastructureError, UsageError, describe_internal_error
from dsh_conformance.system.platforms import install_interrupt_handler
from dsh_conformance.system.printing import print_text


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__) if module.name != "shared"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="dsh-conformance")
def cli() -> None:
    """Pack a DeepSeek Harness plugin, install it as its users would, and use it on the real host.

    Exit status: 0 conforms, 1 the plugin fails, 2 wrong usage or contract, 3 could not judge.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console's code page may lack a character that a plugin printed.
            stream.reconfigure(errors="backslashreplace")
    install_interrupt_handler()
    try:
        cli(prog_name="dsh-conformance", standalone_mode=False)
    except click.ClickException as error:
        error.show(message := io.StringIO())
        print_text(message.getvalue().rstrip(), error=True)
        sys.exit(2)
    except UsageError as error:
        _exit_with_error(2, str(error))
    except (InfrastructureError, OSError) as error:
        _exit_with_error(3, f"could not judge: {error}")
    except click.Abort, KeyboardInterrupt:
        _exit_with_error(130, "interrupted")
    except Exception as error:
        # Python would exit with 1, which means that the plugin fails.
        _exit_with_error(3, describe_internal_error(error))


def _exit_with_error(exit_code: int, message: str) -> NoReturn:
    print_text(f"dsh-conformance: {message}", error=True)
    sys.exit(exit_code)
