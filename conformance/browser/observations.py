"""What the page reports. Nothing here is a verdict."""

import re

from msgspec import Struct

_SITUATION_SLOTS = (
    *("tool.call.toolview", "tool.call.images", "conversation.chat.commandview"),
    *("conversation.approval.detail", "conversation.chat.user.images"),
)


class SourceLocation(Struct, frozen=True):
    package: str
    line: int
    chunk: str = ""


class ClientError(Struct, frozen=True, rename="camel"):
    message: str
    location: SourceLocation | None = None
    is_network_error: bool = False
    """Whether it results from a failed cross-origin request."""
    has_stack: bool = False
    """False for a rejection with a string, and for some errors of the browser's own functions."""


class Surface(Struct, rename="camel"):
    """An entry in a slot, a command's popup (slot "command"), or elements appended to the document ("body")."""

    slot: str
    key: str
    label: str = ""
    label_error: ClientError | None = None
    declared_slots: list[str] = []

    @property
    def name(self) -> str:
        return f"{self.slot}/{self.key}" if self.key else self.slot

    @property
    def needs_situation(self) -> bool:
        """Whether it shows a tool call, a command, an approval or an image."""
        return self.slot in _SITUATION_SLOTS

    @property
    def is_settings(self) -> bool:
        return self.slot.startswith(
            ("settings.", "plugins.bundle.config", "plugins.row.config", "plugins.detail.section")
        )


class BootResult(Struct, rename="camel"):
    is_ready: bool
    screen_text: str = ""
    served_packages: list[str] = []
    import_errors: list[ClientError] = []


class Fiber(Struct, rename="camel"):
    """The client's `apply`, or a callback of `ctx.inject` inside it."""

    is_root: bool
    injected_services: list[str]
    missing_services: list[str]
    error: ClientError | None
    effect_labels: list[str]

    @property
    def requested_slots(self) -> list[str]:
        return [match[1] for label in self.effect_labels if (match := re.fullmatch(r'slots\.inject\("(.*)"\)', label))]


class ClientEffect(Struct, rename="camel"):
    """An element, timer, listener or class name, and the line of the plugin's client that is responsible for it."""

    description: str
    location: SourceLocation
    is_element: bool = False
    is_visible: bool = False


class Registrations(Struct, rename="camel"):
    surfaces: list[Surface] = []
    fibers: list[Fiber] = []
    has_styles: bool = False
    """Whether the client added a style sheet or an element of its own."""
    slots: list[str] = []
    """Every slot that the page declares."""
    services: list[str] = []
    host_classes: list[ClientEffect] = []

    @property
    def has_other_effects(self) -> bool:
        """Whether the client does more than fill slots, wait for services and register translations."""
        passive = re.compile(r"slots\.|ctx\.plugin|.*(locale|dictionar|i18n)", re.IGNORECASE)
        return self.has_styles or not all(map(passive.match, [*fiber.effect_labels for fiber in self.fibers]))


class Crash(Struct, frozen=True, rename="camel"):
    surface_name: str
    is_plugin_entry: bool
    error: ClientError


class PageErrors(Struct):
    crashes: list[Crash] = []
    uncaught: list[ClientError] = []
    logged: list[ClientError] = []

    @property
    def has_errors(self) -> bool:
        return bool(self.crashes or self.uncaught or self.logged)

    def __add__(self, other: PageErrors) -> PageErrors:
        return PageErrors(self.crashes + other.crashes, self.uncaught + other.uncaught, self.logged + other.logged)


class Box(Struct, frozen=True):
    left: float
    top: float
    right: float
    bottom: float


class Expansion(Struct, rename="camel"):
    """The result of one pass that enlarges the scroll containers of a surface."""

    is_complete: bool
    width: int
    height: int
    """The viewport size that the surface requires."""
    box: Box | None


class SurfaceNode(Struct):
    selector: str = ""
    text: str = ""


class MountedSurface(Struct):
    box: Box | None
    """None if the surface is mounted but renders nothing."""
    nodes: list[SurfaceNode]

    @property
    def selectors(self) -> list[str]:
        return [node.selector for node in self.nodes if node.selector]


class PropReads(Struct):
    given: list[str] = []
    missing: list[str] = []
    """The props that the component read, and never got."""


class Violation(Struct):
    rule: str
    help: str
    impact: str
    elements: list[str]


class Overflow(Struct):
    element: str
    pixels: int
