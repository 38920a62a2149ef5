"""One edit to an example must fail the case for it, under the example's unchanged contract."""

# ruff: noqa: E501

import textwrap

import pytest

from support.plugins import EXAMPLES, mutant

pytestmark = pytest.mark.host

MODES, INDEX, COMMAND = "focus/lib/modes.js", "focus/lib/index.js", "focus/lib/command.js"
PHRASES, SAVED = "focus/lib/phrases.js", "focus/lib/saved-default.js"
DIAL, PROJECTION = "dial/lib/dial.js", "dial/lib/projection.js"

FIRST_MATCH = "sources.find(({ mode }) => MODES.includes(mode))"
STORE = "this.#overrides.set(sessionId, mode);"
FORGET = "this.#overrides.delete(sessionId);"
LISTEN = '  ctx.on("agent/inbox/claimed"'
TURN_OFF = 'modes.override(agent.session.id, "off")'
SAVE = "await saveDefault(mode);"


def add_listener(code):
    return INDEX, LISTEN, f"  {code}\n{LISTEN}"


def add_event_listener(kind, code):
    return add_listener(f'ctx.on("session/event", (session, {{ type }}) => {{ if (type === "{kind}") {code} }});')


# fmt: off
MUTANTS = {
    "wrong-default": ("precedence/default", MODES, 'BUILT_IN_MODE = "full"', 'BUILT_IN_MODE = "lite"'),
    "misnamed-variable": ("precedence/each-source", MODES, "env.FOCUS_DEFAULT_MODE", "env.FOCUS_MODE"),
    "band-edge": ("precedence/each-source", DIAL, "position <= 0.25", "position < 0.25"),
    "env-beats-config": ("precedence/pairs", MODES, "mode: this.#config", "mode: MODES.includes(process.env.FOCUS_DEFAULT_MODE) ? undefined : this.#config"),
    "default-is-unset": ("precedence/pairs", MODES, FIRST_MATCH, "sources.find(({ source, mode }) => MODES.includes(mode) && !(source === 'environment' && mode === 'full'))"),
    "off-in-file-is-unset": ("precedence/off", SAVED, ".defaultMode;", '.defaultMode.replace("off", "");'),
    "zero-is-unset": ("precedence/off", DIAL, "isPosition(position) ?", "position && isPosition(position) ?"),
    "tool-turns-on": ("precedence/ignored-tool", DIAL, "dial.on ? { on: true, position } : dial", "{ on: true, position }"),
    "inherit-is-full": ("precedence/inherit", INDEX, "  const modes = new Modes(config);", '  const modes = new Modes({ defaultMode: { get: () => ctx.fiber.entry.options.config?.defaultMode?.replace("inherit", "full") } });'),
    "unchecked-variable": ("precedence/invalid-source", MODES, FIRST_MATCH, 'sources.find(({ mode }) => mode && mode !== "inherit")'),
    "corrupt-file-throws": ("precedence/invalid-source", SAVED, "} catch {\n", "} catch (error) {\n    if (error instanceof SyntaxError) throw error;\n"),
    "reset-to-built-in": ("precedence/reset", MODES, FORGET, "this.#overrides.set(sessionId, BUILT_IN_MODE);"),
    "mistake-resets": ("precedence/invalid-input", COMMAND, "return failure(`\"$", "return modes.reset(sessionId), failure(`\"$"),
    "no-upper-limit": ("precedence/invalid-input", DIAL, "isPosition(position) ?", "position >= 0 ?"),
    "status-shows-default": ("precedence/status", COMMAND, "{ mode, source } = modes.inForce(sessionId)", "{ mode, source } = modes.byDefault()"),
    "save-other-key": ("precedence/save-default", SAVED, "defaultMode: mode", "mode"),
    "save-failure-hidden": ("precedence/failed-save", COMMAND, SAVE, "await saveDefault(mode).catch(() => {});"),
    "save-beats-env": ("precedence/save-under-higher", COMMAND, SAVE, f"{SAVE} process.env.FOCUS_DEFAULT_MODE = mode;"),
    "shared-override": ("precedence/conversations", MODES, "this.#overrides.get(sessionId)", "sessionId && [...this.#overrides.values()].at(-1)"),
    "subagent-inherits": ("precedence/subagents", INDEX, "inForce(agent?.session.id)", 'inForce(agent?.session.header.origin === "subagent" ? agent.session.header.parentSession : agent?.session.id)'),
    "lost-after-a-turn": ("persistence/setting-idle", *add_event_listener("turn/end", "if (modes.inForce(session.id).mode !== 'off' && (session.turns = (session.turns ?? 0) + 1) === 2) modes.reset(session.id)")),
    "lost-at-compaction": ("persistence/setting-compaction", *add_event_listener("compaction/end", "modes.reset(session.id)")),
    "lost-at-save": ("persistence/setting-save", *add_listener('ctx.on("loader/volatile-update", () => ctx.get("agents").list().forEach(({ id }) => modes.reset(id)));')),
    "own-event-type": ("persistence/setting-restart", "dial/lib/index.js", 'return { kind: "success"', 'agent.session.append("dial/position", dial);\n        return { kind: "success"'),
    "fork-inherits": ("persistence/setting-fork", INDEX, "inForce(agent?.session.id)", "inForce(agent?.session.header.isSeeded ? agent.session.header.parentSession : agent?.session.id)"),
    "override-saved": ("persistence/override-not-saved", INDEX, TURN_OFF, f'{TURN_OFF}, ctx.get("settings").update("focus", {{ showBand: false }})'),
    "default-erased": ("persistence/saved-default", *add_listener('import("./saved-default.js").then(({ saveDefault, readSavedDefault }) => readSavedDefault() && saveDefault("full"));')),
    "phrase-missing": ("deactivation/phrases", PHRASES, "stop focus|normal mode", "stop focus"),
    "case-sensitive": ("deactivation/variants", PHRASES, "$/i;", "$/;"),
    "no-trim": ("deactivation/variants", PHRASES, "text.trim()", "text"),
    "phrase-is-global": ("deactivation/scope", INDEX, TURN_OFF, f'{TURN_OFF}, process.env.FOCUS_DEFAULT_MODE = "off"'),
    "phrase-sticks": ("deactivation/on-again", INDEX, TURN_OFF, f'{TURN_OFF}, modes.reset = () => {{}}'),
    "phrase-as-prefix": ("deactivation/near-misses", PHRASES, "[.!?]*$/i", "[.!?]*/i"),
    "any-speaker": ("deactivation/other-speakers", PHRASES, 'message.source.kind !== "user"', 'message.role !== "user"'),
    "trace-while-off": ("deactivation/no-trace", INDEX, ".mode),", '.mode) || "Focus is resting.",'),
}

# Each needs three or more steps, so no fixed sequence shows it.
DEEP_MUTANTS = {
    "overrides-stack": ("precedence/sequences", MODES, f"{STORE}\n  }}\n\n  reset(sessionId) {{\n    {FORGET}", f"(this.earlier ??= {{}})[sessionId] = this.#overrides.get(sessionId);\n{STORE}\n}}\nreset(sessionId) {{\nthis.#overrides.set(sessionId, this.earlier?.[sessionId]);"),
    "deaf-after-reset": ("precedence/sequences", MODES, FORGET, "if (this.#overrides.delete(sessionId)) this.override = () => {};"),
    "second-compaction": ("persistence/sequences", *add_event_listener("compaction/end", "if (session.compacted) modes.reset(session.id); else session.compacted = true;")),
    "save-after-compaction": ("persistence/sequences", *add_event_listener("compaction/end", 'ctx.on("loader/volatile-update", () => modes.reset(session.id))')),
    "compaction-restores": ("persistence/sequences", *add_listener('const last = {}, set = modes.override.bind(modes); modes.override = (id, mode) => set(id, last[id] = mode); ctx.on("session/event", ({ id }, { type }) => { if (type === "compaction/end") set(id, last[id]) });')),
    "compaction-replays-phrase": ("deactivation/sequences", INDEX, TURN_OFF, f'{TURN_OFF}, ctx.on("session/event", (session, {{ type }}) => {{ if (session === agent.session && type === "compaction/end") {TURN_OFF} }})'),
}

# One plugin for each line. No fault in it looks like the cause of a later case's failure.
COMBINATIONS = [
    ("wrong-default",),
    ("inherit-is-full", "reset-to-built-in", "mistake-resets", "save-failure-hidden", "lost-at-compaction", "no-trim", "phrase-as-prefix", "any-speaker", "trace-while-off"),
    ("env-beats-config", "off-in-file-is-unset", "save-beats-env", "subagent-inherits"),
    ("unchecked-variable", "status-shows-default", "save-other-key"),
    ("misnamed-variable", "shared-override", "override-saved", "phrase-missing"),
    ("lost-at-save", "fork-inherits", "phrase-sticks"),
    ("lost-after-a-turn", "default-erased", "phrase-is-global"),
    ("tool-turns-on", "own-event-type"),
]
DIAL_SKIPS = {
    *(f"precedence/{name}" for name in ("pairs", "inherit", "invalid-source", "reset", "save-default", "failed-save", "save-under-higher")),
    *("persistence/setting-save", "persistence/saved-default"),
    *(case_id for case_id, *_ in (MUTANTS | DEEP_MUTANTS).values() if case_id.startswith("deactivation/")),
}
# fmt: on


def create_mutant(directory, *edits):
    """Return a copy of an example with `edits`, each a path that starts with the example, old text and new text."""
    (path, old, new), *others = edits
    mutant(directory, *path.split("/", 1), old, new)
    for path, old, new in others:
        file = directory / path.partition("/")[2]
        source = file.read_text("utf-8")
        assert source.count(old) == 1
        file.write_text(source.replace(old, new), "utf-8")
    return directory


@pytest.mark.parametrize(
    ("example", "skipped_ids"), [("focus", {"precedence/ignored-tool"}), ("dial", DIAL_SKIPS)], ids=["focus", "dial"]
)
def test_an_example_passes(gate, example, skipped_ids):
    case_ids = {case_id for case_id, *_ in (MUTANTS | DEEP_MUTANTS).values()}
    result = gate(EXAMPLES / example, *case_ids)
    assert result.outcomes == {case_id: "skip" if case_id in skipped_ids else "pass" for case_id in case_ids}


@pytest.mark.parametrize("names", COMBINATIONS, ids=lambda names: names[0])
def test_independent_faults_each_fail_their_case(gate, tmp_path, names):
    case_ids = [MUTANTS[name][0] for name in names]
    directory = create_mutant(tmp_path / "plugin", *(MUTANTS[name][1:] for name in names))
    assert gate(directory, *case_ids).outcomes == dict.fromkeys(case_ids, "fail")


@pytest.mark.parametrize("name", MUTANTS)
@pytest.mark.exhaustive
def test_a_mutant_fails_its_case(gate, tmp_path, name):
    case_id, *edit = MUTANTS[name]
    assert gate(create_mutant(tmp_path / "plugin", edit), case_id).outcomes == {case_id: "fail"}


@pytest.mark.parametrize("name", DEEP_MUTANTS)
@pytest.mark.exhaustive(but=["deaf-after-reset", "save-after-compaction", "compaction-replays-phrase"])
def test_the_state_machine_finds_and_shrinks_a_deep_fault(gate, tmp_path, name):
    case_id, *edit = DEEP_MUTANTS[name]
    result = gate(create_mutant(tmp_path / "plugin", edit), case_id)
    assert result.outcomes == {case_id: "fail"}
    lines = result[case_id].findings[0].action.splitlines()
    steps = [line for line in lines if "say: Hello" not in line and "Tell me" not in line]
    assert len(steps) == 4  # Three causes and the expectation.


@pytest.mark.parametrize(
    "name",
    [
        "status-shows-default",
        "save-failure-hidden",
        "subagent-inherits",
        "override-saved",
        "any-speaker",
        "trace-while-off",
        "zero-is-unset",
    ],
)
@pytest.mark.exhaustive
def test_a_pasted_reproduction_fails_in_the_same_way(gate, tmp_path, name):
    case_id, *edit = MUTANTS[name]
    directory = create_mutant(tmp_path / "plugin", edit)
    assert_reproduces(gate, directory, gate(directory, case_id)[case_id].findings[0])


def test_one_cause_gives_one_failure_whose_steps_fail_as_a_scenario(gate, tmp_path):
    directory = create_mutant(tmp_path / "plugin", (MODES, FORGET, ""))
    blocked_ids = ["precedence/sequences", "deactivation/on-again", "deactivation/sequences"]
    result = gate(directory, "precedence/reset", "precedence/conversations", *blocked_ids)
    assert result.outcomes == {
        "precedence/reset": "fail",
        "precedence/conversations": "pass",
        **dict.fromkeys(blocked_ids, "blocked"),
    }
    assert {result[case_id].blocked_by for case_id in blocked_ids} == {"precedence/reset"}
    assert_reproduces(gate, directory, result["precedence/reset"].findings[0])


def assert_reproduces(gate, directory, finding):
    """Paste the steps of `finding` into the contract: the same steps must run, and the last give the same message."""
    file = directory / "conformance.yml"
    settings = file.read_text("utf-8").partition("scenarios:")[0]
    file.write_text(f"{settings}scenarios:\n  pasted:\n{textwrap.indent(finding.action, '    ')}", "utf-8")
    result = gate(directory, "scenario")
    assert result.outcomes == {"scenario/pasted": "fail"}
    (pasted,) = result["scenario/pasted"].findings
    assert pasted.message in finding.message
    assert [f"- {line}" for line in pasted.transcript if line[0] != " "] == finding.action.splitlines()
