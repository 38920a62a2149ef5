import pytest

pytestmark = pytest.mark.host


def write_configurable_plugin(plugin, fields, text, shipped="{}", start=""):
    schema = f"export const Config = z.object({{ {fields} }})" if fields else ""
    source = f"""
        import z from '@deepseek-ai/schemastery'
        export const inject = ['systemPrompt']
        {schema}
        export function apply(ctx, config) {{
          {start}
          ctx.systemPrompt.section({{ name: 'tiny', order: 1, text: () => {text} }})
        }}
    """
    return plugin(source, files={"cordis.patch.yml": f"- insert: [{{id: tiny, name: tiny, config: {shipped}}}]"})


@pytest.mark.parametrize("field", ["z.string()", "z.string().min(3).default('a')"])
@pytest.mark.exhaustive(but=["z.string()"])
def test_defaults_that_do_not_work(gate, plugin, field):
    result = gate(
        write_configurable_plugin(plugin, f"name: {field}", "config.name.trim()", "{name: Ada}"), "config/defaults"
    )
    assert result.outcomes == {"config/defaults": "fail"}


@pytest.mark.exhaustive
def test_a_valid_choice_that_crashes_is_found_behind_a_refused_value(gate, plugin):
    fields = "url: z.string().default(''), size: z.natural().default(3), tone: z.union(['dry', 'warm']).default('dry')"
    start = "if (config.url) throw new Error('url must begin with https://')"
    result = gate(
        write_configurable_plugin(plugin, fields, "({ dry: ['Be dry.'] })[config.tone].join()", start=start), "config"
    )
    assert result.outcomes == {
        "config/defaults": "pass",
        "config/valid": "fail",
        "config/invalid": "pass",
        "config/volatile": "skip",
    }
    (finding,) = result["config/valid"].findings
    assert (finding.action, finding.location) == ('set tone: "warm"; mount, take a turn', "index.js:6")
    assert result.run.discovered["config"] == ['url: string = ""', "size: integer = 3", 'tone: "dry" | "warm" = "dry"']


@pytest.mark.parametrize(
    ("fields", "outcome"), [("", "fail"), ("name: z.string().default('Ada').loose()", "warn")], ids=["none", "loose"]
)
@pytest.mark.exhaustive(but=["none"])
def test_a_wrong_type_that_the_schema_accepts(gate, plugin, fields, outcome):
    result = gate(write_configurable_plugin(plugin, fields, "config.name.trim()", "{name: Ada}"), "config/invalid")
    assert result.outcomes == {"config/invalid": outcome}


@pytest.mark.exhaustive
def test_a_console_warning_about_a_wrong_type_passes(gate, plugin):
    start = "if (typeof config.name !== 'string') console.warn('name must be text')"
    assert gate(write_configurable_plugin(plugin, "", "'Hi'", "{name: Ada}", start), "config/invalid").outcomes == {
        "config/invalid": "pass"
    }


@pytest.mark.parametrize(
    ("extra_fields", "start", "text", "expected_message"),
    [
        ("", "const tone = config.tone.get()", "tone", "only when the plugin is mounted again"),
        ("", "", "`Be ${config.tone}.`", "[object Object]"),
        (", id: z.transform(z.string(), Math.random).default('')", "", "config.tone.get()", "mounts the plugin again"),
    ],
    ids=["read once", "no get", "remounts"],
)
@pytest.mark.exhaustive(but=["read once"])
def test_a_volatile_field_that_does_not_update_in_place(gate, plugin, extra_fields, start, text, expected_message):
    fields = f"tone: z.union(['dry', 'warm']).default('dry').volatile(){extra_fields}"
    result = gate(write_configurable_plugin(plugin, fields, text, start=start), "config/volatile")
    assert result.outcomes == {"config/volatile": "fail"}
    assert expected_message in result["config/volatile"].message


TONE = "tone: z.union(['dry', 'warm']).default('dry').volatile()"


@pytest.mark.exhaustive
def test_a_plugin_that_updates_on_an_event_passes(gate, plugin):
    fields = f"{TONE}, size: z.natural().default(3).volatile(), url: z.string().default('').volatile()"
    start = """
        if (config.url.get()) throw new Error('no')
        let tone = config.tone.get(), size = config.size.get()
        ctx.on('settings/document-updated', () => { tone = config.tone.get() })
        ctx.on('session/event', (_, event) => { if (event.type === 'turn/start') size = config.size.get() })
    """
    text = "`Be ${tone}.\\nSize ${size}.\\nNonce ${Math.random()}`"
    case_result = gate(write_configurable_plugin(plugin, fields, text, start=start), "config/volatile")[
        "config/volatile"
    ]
    assert (case_result.outcome, case_result.message) == ("pass", "2 volatile fields")


@pytest.mark.exhaustive
def test_a_stale_field_is_found_among_many_and_behind_a_switch(gate, plugin):
    others = ", ".join(f"n{index}: z.natural().default(1).volatile()" for index in range(150))
    fields = f"enabled: z.boolean().default(true).volatile(), {TONE}, {others}"
    text = "config.enabled.get() ? `Be ${tone}.\\n${config.n99.get()}` : ''"
    result = gate(
        write_configurable_plugin(plugin, fields, text, start="const tone = config.tone.get()"), "config/volatile"
    )
    assert result.outcomes == {"config/volatile": "fail"}
    assert [finding.action for finding in result["config/volatile"].findings] == ['save tone: "warm"; take a turn']


def test_a_rejection_is_known_by_its_class_and_location(gate, plugin):
    fields = "mode: z.union(['a', 'b', 'c', 'd', 'e', 'required']).default('a')"
    start = """
        if (config.mode === 'b') throw new Error('Das geht leider nicht')
        if (config.mode === 'c') throw new Error('that is not a function of this edition')
        if (config.mode === 'd') throw new RangeError('だめ')
        if (config.mode === 'e') throw 'nope'
        if (config.mode === 'required') modeIsRequired()
    """
    case_result = gate(write_configurable_plugin(plugin, fields, "'Hi'", start=start), "config/valid")["config/valid"]
    assert case_result.outcome == "fail"
    assert [finding.action for finding in case_result.findings] == ['set mode: "required"; mount']


@pytest.mark.exhaustive
def test_a_failure_that_only_a_remount_causes_warns(gate, plugin):
    start = "if (globalThis.hasMounted) ctx.get('absent').start(); globalThis.hasMounted = true"
    result = gate(
        write_configurable_plugin(plugin, "loud: z.boolean().default(false)", "'Hi'", start=start), "config/valid"
    )
    assert result.outcomes == {"config/valid": "warn"}
    assert result["config/valid"].message.endswith("only in a reused host process, and not in a new one.")
