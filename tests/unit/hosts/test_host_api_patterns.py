"""Event names and source patterns that indicate a missing or private host API."""

import pytest

from dsh_conformance.hosts.events import is_never_emitted
from dsh_conformance.hosts.releases.internals import INTERNALS
from dsh_conformance.hosts.releases.removed_apis import find_removed_apis
from dsh_conformance.packages.source import find_locations


def test_only_names_in_the_hosts_namespaces_are_reported():
    names = ["agent/created", "agent/craeted", "ready", "tool/call", "memory/saved", "loader/config-update", "ping"]
    reported = [name for name in names if is_never_emitted(name, ["agent/created"])]
    assert reported == ["agent/craeted", "ready", "tool/call"]


@pytest.mark.parametrize(
    ("line", "is_internal"),
    [
        ("readFileSync(join(folder, 'session.jsonl.zstd'))", True),
        ("document.querySelector('.hHd-Xa_footArea > div')", True),
        ("import('@deepseek-ai/dsh-session/lib/types/fork.js')", True),
        ("ctx.root.events._hooks", True),
        ("// It used to read 'session.jsonl'", False),
        ("writeFileSync('my-session.jsonl')", False),
        ("document.querySelector('.plugin_title')", False),
        ("document.querySelector('[data-slot=sidebar] .hHd-Xa_footArea')", True),
        ("document.querySelector('[data-slot=sidebar], .hHd-Xa_footArea')", False),
        ("findSidebar() ?? document.querySelector('.hHd-Xa_footArea')", False),
        ("import('@deepseek-ai/dsh-session/fork')", False),
    ],
)
def test_patterns_of_host_internals(line, is_internal):
    locations = [
        location for pattern in INTERNALS.values() for location, _ in find_locations(pattern, {"a.js": f"\n{line}"})
    ]
    assert locations == ["a.js:2"] * is_internal


@pytest.mark.parametrize(
    ("line", "host", "is_removed"),
    [
        ("const log = agent.session?.events ?? []", "0.2.1-rc.2", True),
        ("const log = agent.session?.events ?? []", "0.1.0-rc.8", False),
        ("session.snapshotEvents?.() ?? session.events", "0.2.1-rc.2", False),
        ("inject({ source: { kind: 'plugin', plugin: name } })", "0.2.1-rc.2", True),
        ("inject({ source: { kind: 'plugin', plugin: name } })", "0.1.5-rc.1", False),
        ("document.querySelector('[data-composer-card] textarea')", "0.2.1-rc.2", True),
        ("codec: { mode: 'strict', typeSymbol: 'a#B', schema }", "0.2.1-rc.2", True),
        ("codec: { mode: 'strict', typeSymbol: 'a#B', create: () => schema }", "0.2.1-rc.2", False),
        ("const catalogue = [{ kind: 'plugin' }]", "0.2.1-rc.2", False),
    ],
)
def test_patterns_of_removed_apis(line, host, is_removed):
    assert [finding.location for finding in find_removed_apis({"a.js": line}, host)] == ["a.js:1"] * is_removed
