"""The fix names the cause of the finding, not only the case."""

import pytest

pytestmark = pytest.mark.host


def test_a_projection_without_a_view_schema_is_named(gate, plugin):
    source = """
        export const inject = ['sessionProjections']
        export function apply(ctx) {
          const schema = { parse: (value) => value }
          ctx.sessionProjections.register({
            key: 'turnCount', stateVersion: 1, stateSchema: schema, wire: { schema, view: (count) => count },
            init: () => 0, apply: (count) => count,
          })
        }
    """
    result = gate(plugin(source), "turns/projections")
    assert result.outcomes == {"turns/projections": "fail"}
    assert result["turns/projections"].message.startswith('the projection "turnCount" has no `wire.viewSchema`')
    assert "`wire.viewSchema`" in result["turns/projections"].fix


@pytest.mark.exhaustive
def test_a_removed_accessor_is_a_host_incompatibility(gate, plugin):
    result = gate(plugin("export function apply(ctx) { console.log(ctx.agent.id) }"), "tarball/mount")
    assert result.outcomes == {"tarball/mount": "fail"}
    assert [finding.code for finding in result["tarball/mount"].findings] == ["host-incompatibility"]
    assert "setup(ctx, agent)" in result["tarball/mount"].fix
