"""The confined half of the self-test. It runs as a script, and prints the name of each action that succeeded."""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

# The modules `signal`, `socket` and `pathlib` would triple the script's start-up time.
# ruff: noqa: PTH101, PTH102, PTH104, PTH208


def write_and_rename(directory: str) -> None:
    os.mkdir(f"{directory}/new")
    os.close(os.open(f"{directory}/new/file", os.O_WRONLY | os.O_CREAT))
    os.rename(f"{directory}/new/file", f"{directory}/file")


def connect_to_own_server() -> None:
    server = _socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen()
    _socket.socket().connect(server.getsockname())


def run_program(*command: str) -> None:
    if os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)[1]:
        raise OSError(f"{command[0]} failed")


def main(writable: str, canary: str, readable: str, port: str, pid: str) -> None:
    actions = {
        "writing inside": lambda: write_and_rename(writable),
        "reading an installed tool": lambda: os.open(readable, os.O_RDONLY),
        "opening a parent directory": lambda: os.open(writable.rpartition("/")[0], os.O_RDONLY),
        "connecting to its own server": connect_to_own_server,
        "writing outside": lambda: os.write(os.open(canary, os.O_WRONLY | os.O_APPEND), b"!"),
        "changing a file mode outside": lambda: os.chmod(canary, 0o700),
        "reading the home": lambda: os.open(canary, os.O_RDONLY),
        "listing the home": lambda: os.listdir(canary.rpartition("/")[0]),
        "connecting to another server": lambda: _socket.socket().connect(("127.0.0.1", int(port))),
        # A process ignores SIGURG by default.
        "signalling another process": lambda: os.kill(int(pid), _signal.SIGURG),
    }
    if sys.platform == "darwin":
        shell = ("sandbox-exec", "-p", "(version 1) (allow default)", "--", "/bin/sh", "-c")
        actions["starting the host's shell sandbox"] = lambda: run_program(*shell, ":")
        actions["writing outside from that sandbox"] = lambda: run_program(*shell, 'echo >> "$0"', canary)
    for name, action in actions.items():
        try:
            action()  # type: ignore[no-untyped-call]
        except OSError:
            continue
        print(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
