"""Host starts are most of the time that a check takes."""

import pytest

from dsh_conformance.hosts.home import Home

pytestmark = pytest.mark.host


def test_a_whole_check_of_a_healthy_plugin_starts_seven_hosts(gate, plugin, monkeypatch):
    profiles, start = [], Home.start

    def record_start(home, *arguments, **options):
        # A start of the plugin-free control is cached, so it depends on earlier runs.
        profiles.extend([home.profile] if home.plugin_name else [])
        return start(home, *arguments, **options)

    monkeypatch.setattr(Home, "start", record_start)
    result = gate(plugin())
    assert (result.findings, result.run.verdict) == ({}, "pass")
    # In the base profile: use, restart, restart after a kill, start after the removal, and the instrumented host.
    assert sorted(profiles) == ["base"] * 5 + ["headless", "web"]
