"""Events that the host never emits, and host internals."""

import pytest


@pytest.mark.host
def test_listeners_for_events_that_are_never_emitted(gate, plugin):
    source = (
        "export function apply(ctx) {\n  ctx.on('agent/session-start', () => {})\n  ctx.on('turn/end', () => {})\n}"
    )
    result = gate(plugin(source), "lifecycle/events")
    assert result.outcomes == {"lifecycle/events": "fail"}
    findings = [(finding.level, finding.location) for finding in result["lifecycle/events"].findings]
    assert findings == [("fail", "index.js:2"), ("warn", "index.js:3")]
    assert "agent/created" in result["lifecycle/events"].fix


def test_internals_only_warn(gate, plugin):
    result = gate(plugin("export const apply = () => void 'session.jsonl'"), "lifecycle/internals")
    assert result.outcomes == {"lifecycle/internals": "warn"}
