"""The values that the bridge's operations return."""

from typing import Any, Literal

from msgspec import Struct

_HANDLE_LABELS = {
    "server": "a listening socket",
    "socket": "a socket",
    "watcher": "a file watcher",
    "thread": "a worker thread",
}


class Handle(Struct, frozen=True, rename="camel"):
    kind: Literal["timeout", "interval", "server", "socket", "watcher", "thread"]
    stack: str
    has_ref: bool
    """Whether it keeps the process from exiting."""
    ms: float = 0

    @property
    def call_site(self) -> str:
        return self.stack.partition("\n")[0].rpartition("(")[2].removeprefix("    at ").rstrip(")")

    @property
    def leak_message(self) -> str:
        label = _HANDLE_LABELS.get(self.kind, f"a timer of {self.ms:.0f} ms")
        return f"{label} is still open after the plugin was unloaded"


class PluginListener(Struct, frozen=True, rename="camel"):
    event: str
    stack: str
    on_root: bool


class Port(Struct, frozen=True):
    port: int
    """The requested port, or 0 for any."""
    stack: str
    address: str = ""
    """Empty unless the server is or was listening on a TCP port."""


class GlobalChanges(Struct, rename="camel"):
    replaced_functions: dict[str, int]
    """Each function that is not the original, with a number that changes if it is replaced again."""
    env_names: list[str]
    is_cwd_changed: bool
    is_dispatcher_changed: bool
    process_listeners: dict[str, int]


class Timer(Struct, frozen=True, rename="camel"):
    id: int
    kind: Literal["timeout", "interval"]
    ms: float
    age_seconds: float
    """Since it was created, or since its callback last ran."""
    owner_id: int = 0
    """The timer from whose callback its creation descends, or 0."""
    run_count: int = 0
    call_site: str = ""


class TimerRun(Struct, frozen=True, rename="camel"):
    """What one call of a timer's callback, and the work that it started, read or wrote in full."""

    call_site: str
    ms: float
    log_count: int
    """Distinct conversation logs."""
    file_count: int
    byte_count: int
    """Of the files."""


class PendingWork(Struct, frozen=True, rename="camel"):
    kind: Literal["child", "socket", "thread", "request", "promise"]
    """A promise is the unsettled return value of a timer's callback."""
    age_seconds: float
    owner_id: int = 0


class Activity(Struct, frozen=True):
    timers: list[Timer]
    work: list[PendingWork]


class Route(Struct):
    path: str
    kind: Literal["exact", "prefix", "upgrade", "fetch", "rpc", "remote", "remote-stream"]
    methods: list[str] = []
    schema: dict[str, Any] | None = None
    """Of the arguments of a Remote method."""


class RecordedReads(Struct):
    variables: list[str]
    files: list[str]


class WriteFault(Struct, frozen=True, rename="camel"):
    kind: Literal["any", "write", "rename"]
    path_part: str = ""


class ConfigChoices(Struct):
    """A config field that is a boolean or an enumeration."""

    name: str
    choices: list[str | int | float | bool]
    volatile: bool
    default: Any = None


class RowConfig(Struct):
    schema: dict[str, Any] | None = None
    value: Any = None
    """With its `!!js` expressions evaluated."""


class Skill(Struct):
    content: str
    directory: str


class StallSample(Struct, rename="camel"):
    stall_ms: float
    """The most CPU time that passed in one iteration of the event loop."""
    wait_ms: float
    wait_stack: str
