"""The route to each slot of the host's UI. The steps are those of page/navigation.js, and `hover`."""

from collections.abc import Sequence
from typing import Any

from dsh_conformance.browser.observations import Surface

NavigationStep = tuple[str, Any]

_SELECTED_ROW = '[role=treeitem][aria-selected=true][data-row-key^="session:"]'
_ROW_MENU = f"{_SELECTED_ROW} > span:last-child > span > button"
CHAT: NavigationStep = ("conversation", "current")
BLANK: NavigationStep = ("blank", None)
GENERAL_SETTINGS: NavigationStep = ("settings", "general")
TOGGLE_SIDEBAR: NavigationStep = ("collapse", None)
_UNFOLD: NavigationStep = ("unfold", ":is([data-turn-process], [data-process-activity])")
"""The host folds the steps of a finished turn, and each group of tool calls among them."""
_FILES: NavigationStep = ("tab", "files")
_GUIDE: NavigationStep = ("tab", "guide")
_DOCUMENT: NavigationStep = ("file", "README.md")

DEMO_ROUTE: list[NavigationStep] = [CHAT, ("expandProjects", None)]
"""It shows every demonstration conversation in the sidebar."""
CONTROL_ROUTES: list[list[NavigationStep]] = [
    [CHAT, GENERAL_SETTINGS],
    [("plugins", {"kind": "list"})],
    [CHAT, _DOCUMENT],
]
"""The parts of the UI that other routes pass through. The plugin-free control opens them."""

_CHAT_SLOTS = ("body", "root", "main.conversation", "shell", "conversation", "settings.launcher", "sidebar")
_UNREACHABLE_SLOTS = (
    *("conversation.plan-review", "conversation.trajectory", "conversation.chat.message.images"),
    *("conversation.chat.reasoning", "settings.models.sign-in", "settings.trigger", "shell.leading"),
    *("shell.quota-notice", "sidebar.chat"),
)
"""These are rendered only in a state that no step produces."""


def _build_routes(key: str, bundle: str) -> dict[str, list[NavigationStep] | None]:
    """Return the routes by slot name or prefix."""
    row_package, _, row = key.rpartition("#")
    plugin_tab = f'[role=tab][id$="-tab-{_escape_css(key)}"]'
    return {
        **{slot: [CHAT] for slot in _CHAT_SLOTS},
        **dict.fromkeys(_UNREACHABLE_SLOTS),
        "conversation.approval": [CHAT, _UNFOLD],
        "conversation.chat.commandview": [CHAT, _UNFOLD],
        "conversation.chat.user.images": [CHAT, _UNFOLD],
        "tool.call": [CHAT, _UNFOLD, _UNFOLD],
        "tool.call.images": [CHAT, _UNFOLD, _UNFOLD, ("unfold", "[data-chat-call-id] [data-disclosure-row]")],
        "command": [CHAT, ("command", key)],
        "main": [("panel", key)],
        "rightbar": [CHAT, _GUIDE],
        "conversation.hero": [BLANK],
        "conversation.view": [CHAT, ("view", key)],
        "deliverables.file.actions": [("conversation", "delivery")],
        "deliverables.review.file.actions": [CHAT, ("click", "[data-changed-files] button")],
        "plugins.add.actions": [("plugins", {"kind": "list"}), ("menu", "[data-plugin-panel] header [aria-haspopup]")],
        "plugins.bundle.config": [("plugins", {"kind": "package", "name": key})],
        "plugins.detail": [("plugins", {"kind": "package", "name": bundle})],
        "plugins.item": [("plugins", {"kind": "item", "id": key})],
        "plugins.row.config": [("plugins", {"kind": "row", "name": row_package, "rowId": row})],
        "plugins.tab": [("plugins", {"tab": key})],
        "settings": [CHAT, GENERAL_SETTINGS],
        "settings.models": [CHAT, ("settings", "models")],
        "settings.onboarding": [BLANK],
        "settings.plugins.tab": [CHAT, ("settings", "plugins"), ("click", plugin_tab)],
        "settings.section": [CHAT, ("settings", key)],
        "sidebar.right.pane.tab": [CHAT, ("tab", key)],
        "sidebar.right.tab.document": [CHAT, _DOCUMENT],
        "sidebar.right.tab.document.unpreviewable": [CHAT, ("file", "release.zip")],
        "sidebar.right.tab.files": [CHAT, _FILES],
        "sidebar.right.tab.guide": [CHAT, _GUIDE],
        "sidebar.right.tab.menu": [CHAT, _FILES, ("context", "[data-dockkit-surface] [role=tab][aria-selected=true]")],
        "sidebar.session.row.hover": [CHAT, ("hover", _SELECTED_ROW)],
        "sidebar.toggle.badge": [CHAT, TOGGLE_SIDEBAR],
        "sidebar.workspaces.session.menu": [CHAT, ("hover", _SELECTED_ROW), ("menu", _ROW_MENU)],
        "sidebar.workspaces.session.row": [CHAT, ("hover", _SELECTED_ROW)],
    }


def get_route(surface: Surface, siblings: Sequence[Surface], bundle: str) -> list[NavigationStep] | None:
    """Return the steps that show `surface`, or None. `siblings` are all of the plugin's surfaces."""
    if parent := next((other for other in siblings if surface.slot in other.declared_slots), None):
        return get_route(parent, [other for other in siblings if other is not parent], bundle)
    return _find_slot_route(surface, bundle)


def is_beside_conversation(surface: Surface) -> bool:
    """Whether `surface` is rendered with every conversation, and so receives the data of each."""
    return _find_slot_route(surface, "") == [CHAT] and not surface.slot.startswith(("sidebar", "settings"))


def _find_slot_route(surface: Surface, bundle: str) -> list[NavigationStep] | None:
    routes = _build_routes(surface.key, bundle)
    parts = surface.slot.split(".")
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((routes[prefix] for prefix in prefixes if prefix in routes), None)


def _escape_css(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\{ord(char):x} " for char in text)
