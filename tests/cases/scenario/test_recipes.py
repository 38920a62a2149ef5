import re
from pathlib import Path

import pytest

from support.plugins import EXAMPLES

PAGE = (EXAMPLES.parent / "docs/recipes.md").read_text("utf-8")
RECIPES = {
    heading.lower().replace(" ", "-"): contract
    for heading, contract in re.findall(r"^## ([^\n]+)\n[^#]*?^```yaml\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
}
DATA = "a-plugin-that-stores-data"
RECALL = "a-hook-that-recalls-from-a-service"
RECORD_CASES = ("persistence/records", "persistence/records-crash", "persistence/records-two-hosts")
MUTANTS = {
    "a-prompt-section": ("follows-config", "text: () => `", "text: `"),
    "a-command-that-starts-a-turn": ("passes-notes-and-attachments-on", ", ...attachments]", "]"),
    "a-tool-that-calls-an-outside-service": ("service-down", ".status}`", ".status} for ${headers['x-key']}`"),
    RECALL: ("recalls-after-stop", "    if (signal.aborted) return decision\n", ""),
    "a-guard-that-blocks-tool-calls": ("blocks-writing-only", "call.name === 'write'", "true"),
    "a-notifier-that-minds-which-conversation-it-is-in": ("main-conversations-only", "=== 'subagent'", "=== 'child'"),
    "a-plugin-that-keeps-the-agent-going": ("respects-stop", " || data.reason.kind !== 'completed'", ""),
    "a-model-provider": ("completes-a-turn", "async *stream(", "async *generate("),
    DATA: ("shared-by-conversations", "dshHomePath('notes.jsonl')", "'notes.jsonl'"),
    "a-web-route": ("counts-turns", "? 200 : 405", "? 200 : 200"),
}


def read_source(recipe, old="", new=""):
    text = (Path(__file__).with_name("recipes") / f"{recipe}.js").read_text("utf-8")
    assert not old or text.count(old) == 1
    return text.replace(old, new) if old else text


def test_every_recipe_is_run():
    assert RECIPES.keys() == MUTANTS.keys()
    assert len(RECIPES) == PAGE.count("```yaml")


@pytest.mark.host
@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.exhaustive(but=["a-hook-that-recalls-from-a-service"])
def test_a_recipe_passes_a_correct_plugin(gate, plugin, recipe):
    cases = ("scenario", *RECORD_CASES) if recipe == DATA else ("scenario",)
    result = gate(plugin(read_source(recipe), contract=RECIPES[recipe]), *cases)
    assert set(result.outcomes.values()) == {"pass"}


@pytest.mark.host
@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.exhaustive(but=[RECALL])
def test_a_recipe_fails_a_mutant(gate, plugin, short_expect_timeout, recipe):
    scenario, old, new = MUTANTS[recipe]
    result = gate(plugin(read_source(recipe, old, new), contract=RECIPES[recipe]), f"scenario/{scenario}")
    assert result.outcomes == {f"scenario/{scenario}": "fail"}
