"""Atomic writes: a full disk or Ctrl-C leaves the old file intact."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replace_atomically(file: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `file` if the block succeeds."""
    partial = file.with_name(f"{file.name}.{os.getpid()}-{threading.get_native_id()}.partial")
    try:
        yield partial
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(file: Path, content: bytes) -> None:
    with replace_atomically(file) as partial:
        partial.write_bytes(content)
