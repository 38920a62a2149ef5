"""Runs as a script in place of bubblewrap, which cannot mount under Landlock, for the host's shell sandbox.

It takes bubblewrap's arguments, and adds a Landlock layer in which only the directories that they name are writable.
It imports nothing of this package, so that a shell command starts quickly.
"""

import ctypes
import os
import signal
import struct
import sys

COMMAND = (os.path.realpath(sys.executable), "-I", "-S", "-B", os.path.realpath(__file__))
FAILURE_PREFIX = "dsh-conformance shell runner: "
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_ACCESS, _TRUNCATE, _TRUNCATE_ABI = 0x3FF2, 1 << 14, 3


def list_writable_directories(options: list[str]) -> list[str]:
    directories = [options[index + 1] for index, option in enumerate(options) if option in ("--bind", "--dev")]
    return directories + ([os.environ.get("TMPDIR", "/tmp")] if "--tmpfs" in options else [])


def restrict_writes(directories: list[str]) -> None:
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    access = _WRITE_ACCESS | (
        _TRUNCATE if syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1) >= _TRUNCATE_ABI else 0
    )
    ruleset = syscall(_CREATE_RULESET, struct.pack("Q", access), ctypes.c_size_t(8), 0)
    for directory in directories:
        syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", access, os.open(directory, os.O_PATH)), 0)
    if syscall(_RESTRICT_SELF, ruleset, 0) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def main(arguments: list[str]) -> None:
    separator_index = arguments.index("--")
    command = arguments[separator_index + 1 :]
    # Python ignores these signals, and the command would inherit that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    try:
        restrict_writes(list_writable_directories(arguments[:separator_index]))
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"{FAILURE_PREFIX}{error}")


if __name__ == "__main__":
    main(sys.argv[1:])
