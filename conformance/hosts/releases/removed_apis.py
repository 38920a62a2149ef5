"""APIs that newer hosts have removed: the pattern in source, the host's error, and the replacement."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from dsh_conformance.hosts.releases.versions import get_version_key
from dsh_conformance.packages.source import find_locations
from dsh_reports.model import HOST_INCOMPATIBILITY, Finding


@dataclass(frozen=True)
class RemovedApi:
    use: str
    since: str
    """The oldest host that is known to lack it."""
    source: str
    successor: str
    """Source that shows that the old form is only a fallback for older hosts."""
    fix: str
    symptom: str | None = None
    """Part of the host's error message."""

    def is_fallback_in(self, code: dict[str, str]) -> bool:
        return any(re.search(self.successor, source) for source in code.values())

    def explain(self, finding: Finding) -> Finding:
        """Return `finding` with this API as its cause."""
        fix = f"The plugin {self.use}, which DSH has not supported since {self.since}. {self.fix}"
        return replace(finding, fix=fix, code=HOST_INCOMPATIBILITY)

    def find_location(self, code: dict[str, str]) -> str:
        return next((location for location, _ in find_locations(re.compile(self.source), code)), "")


LOG_FIELD = RemovedApi(
    "reads session.events",
    since="0.1.2-rc.1",
    source=r"(?<![\w'\"`])\w*[sS]ession\??\.events\b(?!\s*=[^=])",
    successor=r"snapshotEvents|eventAt",
    fix="Use session.snapshotEvents().",
)
REMOVED_APIS = (
    LOG_FIELD,
    RemovedApi(
        'gives a message the source kind "plugin"',
        since="0.2.1-rc.2",
        source=r"""\bsource['"]?\s*[:=]\s*(Object\.freeze\()?\{\s*['"]?kind['"]?\s*:\s*['"`]plugin['"`]""",
        successor=r"""['"`]plugin:""",
        fix='Give the message a source kind of your own, such as "plugin:NAME".',
        symptom="requires a producer-owned source kind",
    ),
    RemovedApi(
        "reads the `agent` accessor of a context",
        since="0.1.5-rc.1",
        source=r"\bagent(Ctx|Context)\.agent\b",
        successor=r"\bsetup\b\W{0,12}\w+\s*,\s*agent\b",
        fix="`inject` does not provide it. Take the agent from the second parameter of `setup(ctx, agent)`, or from "
        "the event's payload.",
        symptom='cannot get property "agent" without inject',
    ),
    RemovedApi(
        "looks for a textarea in the composer",
        since="0.2.1-rc.2",
        source=r"\[data-composer-card\] +textarea",
        successor=r"content[eE]ditable|role=.?textbox",
        fix="The composer is an editable element with the role textbox. Reach it through the input slots.",
    ),
    RemovedApi(
        "ships typert codecs with a schema in place of a create() factory",
        since="0.2.1-rc.2",
        source=r"""\bmode['"]?\s*:\s*['"]strict['"]\s*,\s*['"]?typeSymbol""",
        successor=r"typeSymbol[^}]*\bcreate\b",
        fix="Generate the plugin's typert descriptors again with this host's packages.",
        symptom="codec has no create() factory",
    ),
)
CLIENT_SERVICE_SUCCESSORS = {"settingsScope": ("configForms",)}
"""The page's services that only older hosts have."""


def find_removed_apis(code: dict[str, str], host_version: str) -> Iterator[Finding]:
    for api in REMOVED_APIS:
        is_removed = get_version_key(host_version) >= get_version_key(api.since)
        if is_removed and not api.is_fallback_in(code) and (location := api.find_location(code)):
            yield Finding(f"the plugin {api.use}, which does not work on this host", location=location, fix=api.fix)
