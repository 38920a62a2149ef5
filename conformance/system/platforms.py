"""All that differs between operating systems."""

import os
import platform
import secrets
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""

_MAX_TEMP_PATH_BYTES = 32
"""The whole path of a Unix socket is limited to 104 bytes on macOS, and to 108 on Linux."""

NODE_PLATFORM = f"{sys.platform}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"

INHERITED_VARIABLES = frozenset(
    {"PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "SHELL", "USER", "LOGNAME", "USERNAME", "PATHEXT", "COMSPEC", "OS"}
    | {"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMDATA"}
    | {"PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS"}
)
"""What programs need in order to run at all. None of it is a secret or leads to the user's files."""

if sys.platform == "win32":
    NEW_GROUP_OPTIONS: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    _TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    NEW_GROUP_OPTIONS: dict[str, Any] = {"start_new_session": True}
    _TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def install_interrupt_handler() -> None:
    """Raise KeyboardInterrupt for the first termination signal. Ignore later ones, so that cleanup finishes."""

    def set_handler(handler: Any) -> None:
        for signal_number in _TERMINATION_SIGNALS:
            signal.signal(signal_number, handler)

    def raise_interrupt(*_: object) -> None:
        set_handler(signal.SIG_IGN)
        raise KeyboardInterrupt

    set_handler(raise_interrupt)


def get_npm_command() -> list[str] | None:
    if not (npm := shutil.which("npm")):
        return None
    # npm.cmd would pass its arguments through cmd.exe, which reads & and ^ in paths and version ranges.
    script = Path(npm).parent / "node_modules/npm/bin/npm-cli.js"
    return [shutil.which("node") or "node", str(script)] if WINDOWS and script.is_file() else [npm]


def quote_command(arguments: list[str]) -> str:
    return subprocess.list2cmdline(arguments) if WINDOWS else shlex.join(arguments)


def link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


def create_short_link(directory: Path) -> Path | None:
    """Link to `directory` from /tmp if its path is too long to contain a Unix socket."""
    if WINDOWS or len(os.fsencode(directory)) <= _MAX_TEMP_PATH_BYTES or not os.access("/tmp", os.W_OK):
        return None
    link = Path("/tmp", f"dshc-{secrets.token_hex(5)}")
    link.symlink_to(directory)
    return link


def remove_tree(root: Path) -> None:
    """Remove a directory even if a plugin made parts of it read-only."""
    shutil.rmtree(root, ignore_errors=True)
    if not root.exists():
        return
    for directory, subdirectories, files in os.walk(root):
        for path in (Path(directory, name) for name in subdirectories + (files if WINDOWS else [])):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(root, ignore_errors=True)
