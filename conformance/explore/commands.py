"""The command lines with which a plugin's slash commands are tried, and the commands that may end the host."""

import re

from dsh_conformance.contract import Contract
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.inventory import Command

INVALID_ARGUMENTS = ("", " 0.7", " qzx {{x}} 乱码")
_EXIT_WORDS = re.compile(r"exit|quit|restart|reboot|relaunch|shut ?down|退出|重启|关闭", re.IGNORECASE)
UNLOAD_TIMEOUT_SECONDS = 7


def has_exit_word(text: str) -> bool:
    return bool(_EXIT_WORDS.search(text))


def may_end_host(command: Command) -> bool:
    return has_exit_word(f"{command.name} {command.description}")


def is_deliberate_exit(host: Host) -> bool:
    """Whether `host` has ended, or soon ends, with no uncaught error. A host that is unloading refuses calls first."""
    return host.process.wait(UNLOAD_TIMEOUT_SECONDS) and not host.has_crashed


def list_allowed_commands(commands: list[Command], contract: Contract) -> list[Command]:
    return [command for command in commands if not contract.explore.exclude.excludes_command(f"/{command.name}")]


def list_command_lines(commands: list[Command], contract: Contract) -> list[str]:
    """Return each command that is not excluded and leaves the host running, with no argument."""
    return [f"/{command.name}" for command in list_allowed_commands(commands, contract) if not may_end_host(command)]
