import pytest


@pytest.mark.host
def test_work_that_grows_with_the_history(gate, plugin):
    source = """
        const kept = []
        export function apply(ctx) {
          ctx.on('session/event', (session, { type }) => {
            if (type !== 'turn/start') return
            const { length } = session.snapshotEvents()
            const started = process.threadCpuUsage()
            while (process.threadCpuUsage(started).user < length * 700) Math.hypot(...Array(1000).fill(length))
            kept.push(Buffer.alloc(length * 50000))
          })
        }
    """
    result = gate(plugin(source), "lifecycle/stalls")
    assert result.outcomes == {"lifecycle/stalls": "fail"}
    stall, memory = result["lifecycle/stalls"].findings
    assert stall.message.startswith("each turn blocks the event loop")
    assert (memory.level, "MB more memory" in memory.message) == ("warn", True)
