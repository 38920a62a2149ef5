"""Each scenario of examples/focus catches a single edit that breaks its promise."""

import sys

import pytest

from support.plugins import EXAMPLES, mutant

pytestmark = pytest.mark.host

# name: (scenario, file, old, new, part of the step that must fail)
MUTANTS = {
    "one-shot drops attachments": ("one-shots", "lib/skills.js", ", ...attachments]", "]", "plan.txt"),
    "one-shot drops notes": ("one-shots", "lib/skills.js", ", rawInput.trim()]", "]", "the cart only"),
    "disabled skill stays listed": (
        "disabled-skill",
        "lib/index.js",
        '"loader/volatile-update", invalidate',
        '"loader/volatile-update", () => {}',
        "noticed and put off",
    ),
    "bare command stays off": (
        "bare-command",
        "lib/command.js",
        'mode === "off" ? BUILT_IN_MODE : mode',
        "mode",
        "full",
    ),
    "stale save goes through": (
        "settings-save",
        "client/client.settings.js",
        "write(changes, draft.revision ?? settings.revision)",
        "write(changes)",
        "Not saved",
    ),
    "fork counts its parent": ("dashboard", "lib/usage.js", "event.seq < state.inherited", "false", "35,430"),
    "zero report is no usage": (
        "dashboard",
        "client/client.history.js",
        "usage.reports > 0",
        "usage.input > 0",
        "5 of 6",
    ),
}

# The host's shell tool needs a sandbox that a machine may lack. This takes the other system's name and runs nothing.
SHELL = "bash" if sys.platform == "win32" else "pwsh"
FAKE_SHELL = f"""
  ctx.inject(["tools"], ({{ tools }}) => void tools.register({{
    name: "{SHELL}", description: "A stand-in.", parameters: {{ type: "object" }},
    output: {{ schema: {{ type: "object" }}, render: () => [] }},
    execute: async ({{ exitCode }}) => ({{ kind: "foreground", exitCode, timedOut: false, aborted: false }}),
  }}));
"""
LAST_TEST = r"""
scenarios:
  last-test:
    - config: {expandedBand: true}
    - open: conversation.input.dock
    - {say: Test it, model: [{call: SHELL, with: {command: npm test -- cart, exitCode: 1}}]}
    - {expect: page, of: conversation.input.dock, pattern: 'npm test\s+exit 1'}
    - {say: Again, model: [{call: SHELL, with: {command: npm test || true, exitCode: 0}}]}
    - {expect: page, of: conversation.input.dock, pattern: 'Turns\s+2[\s\S]+npm test\s+exit 1'}
    - click: Hide
    - {expect: page, absent: Last test command}
""".replace("SHELL", SHELL)


@pytest.mark.parametrize("name", MUTANTS)
@pytest.mark.exhaustive
def test_a_mutant_fails_its_scenario(gate, tmp_path, short_expect_timeout, name):
    scenario, file, old, new, step = MUTANTS[name]
    case = f"scenario/{scenario}"
    result = gate(mutant(tmp_path / "focus", "focus", file, old, new), case)
    assert result.outcomes == {case: "fail"}
    assert step in result[case].findings[0].action


@pytest.mark.exhaustive
def test_the_scenarios_pass(gate):
    result = gate(EXAMPLES / "focus", "scenario")
    assert result.outcomes == {f"scenario/{scenario}": "pass" for scenario, *_ in MUTANTS.values()}


@pytest.mark.exhaustive
def test_band_shows_only_a_test_commands_own_exit_code(gate, tmp_path):
    start = "export function apply(ctx, config) {"
    directory = mutant(tmp_path / "focus", "focus", "lib/index.js", start, start + FAKE_SHELL)
    (directory / "conformance.yml").write_text(LAST_TEST, "utf-8")
    assert gate(directory, "scenario")["scenario/last-test"].outcome == "pass"
