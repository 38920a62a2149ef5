"""The parts of a plugin's files that V8 reports as executed, merged over hosts and pages."""

import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec import Struct

Span = tuple[int, int]
"""The start and the end of a function, in UTF-16 code units from the start of its file, after a byte order mark."""

TOP_LEVEL: Span = (0, sys.maxsize)
"""The span of the code that is outside every function."""


class V8Range(Struct, rename="camel"):
    start_offset: int
    end_offset: int
    count: int


class V8Function(Struct, rename="camel"):
    function_name: str
    ranges: list[V8Range]
    """The whole function, and then the blocks whose count differs from that of the enclosing range."""
    is_block_coverage: bool

    def build_mask(self) -> int:
        """Return an integer whose bit N is set if the code unit N of this function was executed."""
        if not self.is_block_coverage:
            # Code from the compile cache has no block counters, so only the call is known.
            return int(self.ranges[0].count > 0)
        mask, start = 0, self.ranges[0].start_offset
        for block in self.ranges:
            bits = ((1 << max(0, block.end_offset - block.start_offset)) - 1) << max(0, block.start_offset - start)
            mask = mask | bits if block.count else mask & ~bits
        return mask


class ScriptCoverage(Struct):
    """What one file of the plugin executed since the previous collection."""

    path: str
    """Relative to the plugin's directory, with forward slashes."""
    sha256: str
    functions: list[V8Function]
    offset: int = 0
    """Where the file begins in the script that V8 compiled."""


class ExecutedCode:
    """For each file, by path and content hash, the mask of each function that ran. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._masks_by_file: dict[tuple[str, str], dict[Span, int]] = {}

    def add_scripts(self, scripts: Iterable[ScriptCoverage]) -> int:
        """Return the number of blocks that had not been executed before."""
        block_count = 0
        with self._lock:
            for script in scripts:
                masks = self._masks_by_file.setdefault((script.path, script.sha256), {})
                for function in script.functions:
                    whole, mask = function.ranges[0], function.build_mask()
                    span = (whole.start_offset - script.offset, whole.end_offset - script.offset)
                    if whole.start_offset == 0 and not function.function_name:
                        span, mask = TOP_LEVEL, mask >> script.offset
                    if new_bits := mask & ~masks.get(span, 0):
                        masks[span] = masks.get(span, 0) | mask
                        block_count += (new_bits & ~(new_bits << 1)).bit_count()
        return block_count

    def list_paths(self) -> list[str]:
        with self._lock:
            return [path for path, _ in self._masks_by_file]

    def get_masks(self, path: str, sha256: str) -> dict[Span, int]:
        with self._lock:
            return dict(self._masks_by_file.get((path, sha256), {}))


@dataclass
class CoverageCollector:
    """Receives the coverage of every host and page of one job."""

    server: ExecutedCode = field(default_factory=ExecutedCode)
    client: ExecutedCode = field(default_factory=ExecutedCode)
    flush_callbacks: list[Callable[[], None]] = field(default_factory=list)
    """One for each host. It adds what that host has not yet reported."""

    def flush(self) -> None:
        for callback in list(self.flush_callbacks):
            callback()
