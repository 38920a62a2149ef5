"""Each requirement of the three examples has a one-line mutant that the unchanged contract catches."""

import pytest

from support.plugins import EXAMPLES, mutant

pytestmark = pytest.mark.host

# (example, file): {requirement: (scenario, old, new)}
MUTANTS = {
    ("badges", "index.js"): {
        "six prefixes": ("six-states-by-command", "prefix: '💡'", "prefix: '🚧'"),
        "by command": ("six-states-by-command", "state && !choose(agent.session, state)", "false"),
        "by tool": ("by-tool", "return choose(agent.session, state) ?", "return true ?"),
        "by decision service": ("by-decision-service", "if (states().includes(state)) show(session, state)", ""),
        "only the latest exchange": (
            "by-decision-service",
            "instruction: textOf(event.data)",
            "instruction: (turn?.instruction ?? '') + textOf(event.data)",
        ),
        "skipped without a key": ("no-key-no-request", "!key || ", ""),
        "skipped silently": (
            "no-key-no-request",
            "signal.aborted) return\n    const dropped",
            "signal.aborted) return ctx.logger.warn('no key')\n    const dropped",
        ),
        "resting states heal": ("resting-states-heal", "['blocked', 'review', 'done']", "['blocked', 'review']"),
        "prefix reattaches": (
            "reattaches",
            "show(session, before ? parse(before.data.title).state :",
            "show(session, before ? 'none' :",
        ),
        "title generation goes on": (
            "reattaches",
            "session.append('session/title', { title,",
            "ctx.sessionTitle.rename(session, title, {",
        ),
        "skip rules": ("skip-rules", "rule.test(bare)", "false"),
    },
    ("badges", "client.js"): {"settings tab": ("settings-tab", "value: presets }", "value: saved.value.presets }")},
    ("companion", "index.js"): {
        "versioned": ("states-in-order", "version: PROTOCOL, ", ""),
        "exactly that order": ("states-in-order", "type === 'turn/start'", "type === 'step/start'"),
        "subagents ignored": ("subagents-ignored", "session.header.origin !== 'subagent'", "true"),
        "shutdown is sent": ("exits-on-shutdown", "send({ kind: 'shutdown' })", ""),
    },
    ("companion", "helper.py"): {
        "exits on closed stdin": ("outlives-no-killed-host", 'return "stdin closed"', '__import__("time").sleep(120)'),
        "Chinese intact": (
            "chinese-under-another-code-page",
            'reconfigure(encoding="utf-8")',
            'reconfigure(errors="replace")',
        ),
        "no listener": (
            "states-in-order",
            "folder = Path(",
            'server = __import__("socket").create_server(("127.0.0.1", 0))\nfolder = Path(',
        ),
    },
    ("repl", "index.js"): {
        "plain output": ("converses-and-exits", "print(block.text)", "print(`\\x1b[1m${block.text}`)"),
        "exit through the launcher": ("converses-and-exits", "    appExit(status)", "    process.exit(status)"),
        "latest for the folder": ("resumes-latest-named-or-fresh", "header.cwd === process.cwd() && ", ""),
        "named": ("resumes-latest-named-or-fresh", "(resume ?? await latestHere(ctx))", "await latestHere(ctx)"),
        "fresh": ("resumes-latest-named-or-fresh", "'fresh' ? undefined", "'fresh' ? await latestHere(ctx)"),
        "flushes": ("flushes-each-turn", "await ctx.sessions.flush(agent.session)", ""),
        "--mode": ("mode-by-option", "await open(ctx, values)", "await open(ctx, { resume: values.resume })"),
        "/mode": ("mode-by-command", "await ctx.agentPresets.select(agent, mode)}`", "mode}`"),
        "refused once begun": (
            "mode-by-option",
            "preset) await ctx.agentPresets.select(agent, mode)",
            "preset) await ctx.agentPresets.recompose(agent.ctx, mode)",
        ),
        "restored on resume": ("mode-by-command", "?.data.agentPreset ?? session", "?.data.preset ?? session"),
    },
}


@pytest.mark.parametrize("example", ["badges", "companion", "repl"])
@pytest.mark.exhaustive
def test_the_scenarios_of_an_example_pass(gate, example):
    result = gate(EXAMPLES / example, "scenario")
    assert set(result.outcomes.values()) == {"pass"}


@pytest.mark.parametrize(
    ("example", "file", "scenario", "old", "new"),
    [
        pytest.param(*target, *edit, id=f"{target[0]}: {requirement}")
        for target, edits in MUTANTS.items()
        for requirement, edit in edits.items()
    ],
)
@pytest.mark.exhaustive
def test_a_mutant_fails_its_scenario(gate, tmp_path, short_expect_timeout, example, file, scenario, old, new):
    result = gate(mutant(tmp_path / "plugin", example, file, old, new), f"scenario/{scenario}")
    assert result.outcomes == {f"scenario/{scenario}": "fail"}
