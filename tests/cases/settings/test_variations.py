"""Plugins that are built differently from the examples, each with the contract that describes it."""

import pytest

pytestmark = pytest.mark.host

SETTING_CASES = (
    *("precedence", "deactivation", "persistence/sequences", "persistence/saved-default"),
    *(f"persistence/setting-{event}" for event in ("idle", "compaction", "save", "restart", "fork")),
)

SHARED_AND_DURABLE = """
    const { existsSync, readFileSync, writeFileSync } = require("node:fs")
    const file = require("node:path").join(require("node:os").homedir(), "tone.txt")
    const TEXTS = { 文言: "用文言文回答。", plain: "Answer plainly.", off: "" }
    let tone = existsSync(file) ? readFileSync(file, "utf8") : "off"
    exports.inject = ["systemPrompt", "commands"]
    exports.apply = (ctx) => {
      ctx.systemPrompt.section({ name: "tone", order: 700, text: () => TEXTS[tone] })
      for (const [name, value] of [["tone-old", "文言"], ["tone-plain", "plain"], ["tone-off", "off"]]) {
        const handler = () => (writeFileSync(file, tone = value), { kind: "success" })
        ctx.commands.register({ name, description: name, handler })
      }
    }
"""
SHARED_CONTRACT = """
    settings:
      tone:
        values: [文言, plain, off]
        observe: {prompt: {文言: 用文言文回答, plain: Answer plainly, off: null}}
        sources:
          - process: {set: {文言: /tone-old, plain: /tone-plain, off: /tone-off}}
          - default: off
        survives: [restart]
"""

IN_MESSAGE_AND_TITLE = """
    import { createUserMessage } from "@deepseek-ai/dsh-llm"
    import z from "@deepseek-ai/schemastery"
    export const Config = z.object({ bold: z.boolean().default(false)VOLATILE })
    export const inject = ["commands", "sessionTitle"]
    export function apply(ctx) {
      const levels = new Map()
      ctx.commands.register({ name: "level", description: "Set", input: { hint: "1|2" }, handler({ agent, rawInput }) {
        if (!["1", "2"].includes(rawInput.trim())) return { kind: "error", text: "1 or 2" }
        levels.set(agent.id, rawInput.trim())
        return { kind: "success" }
      } })
      ctx.on("agent/pre-step", async ({ agent }, next) => {
        const step = await next(), level = levels.get(agent.id) ?? "1"
        ctx.sessionTitle.rename(agent.session, `[L${TITLED}] Chat`)
        const source = { kind: "plugin:tiny", form: "notice", summary: "Level" }
        const notice = createUserMessage({ content: [{ type: "text", text: `Level is ${level}.` }], source })
        return { ...step, messages: [...step.messages, notice] }
      })
    }
"""
MESSAGE_CONTRACT = """
    settings:
      level:
        values: [1, 2]
        observe: {message: "Level is {value}.", title: "[L{value}]"}
        sources: [{session: {set: "/level {value}"}}, {default: 1}]
        survives: [compaction, settings-save]
"""

FIXED_AT_START = """
    import { readFileSync, writeFileSync } from "node:fs"
    const file = `${process.env.DSH_HOME}/pace.yml`
    const valid = (pace) => (["slow", "fast"].includes(pace) ? pace : undefined)
    function stored() {
      try { return /^pace: (\\w+)/.exec(readFileSync(file, "utf8"))?.[1] } catch {}
    }
    export const inject = ["systemPrompt", "commands"]
    export function apply(ctx) {
      const paces = new Map()
      const usual = () => valid(stored()) ?? valid(process.env.PACE) ?? "slow"
      ctx.on("agent/created", ({ agent }) => void paces.set(agent.id, usual()))
      ctx.systemPrompt.section({ name: "pace", order: 700, text: ({ agent }) => `Pace: ${paces.get(agent?.id)}` })
      ctx.commands.register({ name: "pace", description: "Save", input: { hint: "slow|fast" }, handler({ rawInput }) {
        if (!valid(rawInput.trim())) return { kind: "error", text: "slow or fast" }
        writeFileSync(file, `pace: ${rawInput.trim()}`)
        return { kind: "success" }
      } })
    }
"""
FIXED_CONTRACT = """
    settings:
      pace:
        values: [slow, fast]
        observe: {prompt: "Pace: {value}"}
        sources: [{file: {path: $DSH_HOME/pace.yml, key: pace, save: "/pace {value}"}}, {env: PACE}, {default: slow}]
        survives: []
        fixed-at-start: FIXED
"""


@pytest.mark.exhaustive
def test_one_command_per_value_shared_by_the_process_and_durable(gate, plugin):
    result = gate(plugin(SHARED_AND_DURABLE, contract=SHARED_CONTRACT, type="commonjs"), *SETTING_CASES)
    assert result.findings == {}
    assert result["persistence/setting-restart"].outcome == "pass"


@pytest.mark.exhaustive
def test_state_that_outlives_a_reload_is_a_warning_that_blocks_nothing(gate, plugin):
    source = SHARED_AND_DURABLE.replace("let tone =", "globalThis.tone ??=")
    directory = plugin(source, contract=SHARED_CONTRACT, type="commonjs")
    result = gate(
        directory,
        "precedence/each-source",
        "precedence/invalid-input",
        "precedence/sequences",
        "persistence/setting-restart",
    )
    assert set(result.outcomes.values()) <= {"pass", "skip", "warn"}
    assert all("only in a reused host process" in result[case_id].message for case_id in result.findings)
    assert result.findings


@pytest.mark.exhaustive
def test_a_value_in_a_message_and_a_title(gate, plugin):
    source = IN_MESSAGE_AND_TITLE.replace("VOLATILE", ".volatile()").replace("TITLED", "level")
    result = gate(plugin(source, contract=MESSAGE_CONTRACT), *SETTING_CASES)
    assert result.findings == {}
    assert result["persistence/setting-save"].outcome == "pass"


@pytest.mark.exhaustive
def test_a_stale_title(gate, plugin):
    stale = IN_MESSAGE_AND_TITLE.replace("VOLATILE", "").replace("TITLED", "1")
    result = gate(plugin(stale, contract=MESSAGE_CONTRACT), "precedence/each-source")
    assert 'the title should show "[L2]"' in result["precedence/each-source"].message


@pytest.mark.exhaustive
def test_a_save_that_remounts(gate, plugin):
    remounting = IN_MESSAGE_AND_TITLE.replace("VOLATILE", "").replace("TITLED", "level")
    result = gate(plugin(remounting, contract=MESSAGE_CONTRACT), "persistence/setting-save")
    assert "config: {bold: true}" in result["persistence/setting-save"].findings[0].action


@pytest.mark.parametrize(("is_fixed", "findings"), [("true", {}), ("false", {"precedence/save-default": "fail"})])
@pytest.mark.exhaustive
def test_a_value_fixed_at_the_start_of_a_conversation(gate, plugin, is_fixed, findings):
    directory = plugin(FIXED_AT_START, contract=FIXED_CONTRACT.replace("FIXED", is_fixed))
    result = gate(directory, *SETTING_CASES)
    assert result.findings == findings
    assert result["precedence/failed-save"].outcome == "pass"  # The command throws.


@pytest.mark.exhaustive
def test_a_saved_default_that_is_erased_at_start(gate, plugin):
    source = FIXED_AT_START.replace("const paces =", 'writeFileSync(file, "")\n const paces =')
    result = gate(plugin(source, contract=FIXED_CONTRACT.replace("FIXED", "true")), "persistence/saved-default")
    assert result.outcomes == {"persistence/saved-default": "fail"}
