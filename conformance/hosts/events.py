"""Which event names a host can ever emit."""

REPLACEMENTS_BY_EVENT = {
    "agent/session-start": ("agent/created", "session/created", "agent/pre-step", "agent/inbox/claimed"),
    "settings/updated": ("settings/document-updated", "loader/volatile-update"),
    "tools/code-dispatch-log": ("tools/ptc-dispatch-log",),
}
"""The removed events, each with its replacements, the closest first."""

REMOVED_STARTUP_EVENTS = ("agent/session-start",)
"""The removed events that every conversation emitted."""

_FRAMEWORK_NAMESPACES = ("internal", "loader", "hmr")
_LOG_ENTRY_NAMESPACES = ("turn", "step", "user", "assistant", "tool", "command", "request")
_REMOVED_CORDIS_EVENTS = ("ready", "dispose", "fork")


def is_never_emitted(event: str, host_events: list[str]) -> bool:
    """Whether `event` is in a namespace of the host but not in `host_events`. Another name may be another plugin's."""
    namespace, slash, _ = event.partition("/")
    if event in host_events or namespace in _FRAMEWORK_NAMESPACES:
        return False
    if not slash:
        return event in _REMOVED_CORDIS_EVENTS
    return namespace in _LOG_ENTRY_NAMESPACES or any(name.startswith(f"{namespace}/") for name in host_events)


def get_event_fix(event: str) -> str:
    if event in REPLACEMENTS_BY_EVENT:
        return f'Listen for "{REPLACEMENTS_BY_EVENT[event][0]}".'
    if event in _REMOVED_CORDIS_EVENTS:
        return "Start your work in `apply`, and end it in the function that a `ctx.effect` returns."
    if event.partition("/")[0] in _LOG_ENTRY_NAMESPACES:
        return 'Entries of the log arrive through "session/event": listen for that, and test `event.type`.'
    return ""
