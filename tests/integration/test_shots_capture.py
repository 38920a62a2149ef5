"""A screenshot holds the whole surface, in the state that the steps produced."""

import json

import pytest
from PIL import Image

from dsh_reports.redaction import MASK
from support.clients import SMALL_DEMO, build_client_source, write_client
from support.gate import run_cli

pytestmark = pytest.mark.host

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
MARKER_AREA = 20 * 20
ONE_VARIANT = ("--out", "out", "--lang", "en", "--theme", "light")

# `content` has a red marker at its start and a green one at its end. `footer` is a blue marker.
HELPERS = """
    const marker = (background, style) => h('div', { style: { width: 20, height: 20, background, ...style } })
    const content = (height, width) => h('div', { style: { height, width, position: 'relative', flex: 'none' } },
      marker('#f00', { position: 'absolute', left: 10, top: 10 }),
      marker('#0f0', { position: 'absolute', right: 10, bottom: 10 }))
    const footer = marker('#00f', { margin: 10, flex: 'none' })
    const scroller = (style, child) => h('div', { style: { overflow: 'auto', ...style } }, child)
    const add = (slot, id, child, style) =>
      fill(slot, () => h('div', { style }, child, footer), { id, key: id, label: () => id })
"""
SURFACES = {
    "settings.plugins.tab/tall": "content(1500)",
    "settings.section/inner": "scroller({ maxHeight: 200 }, content(900))",
    "main/long": "content(5000), { height: '100%', overflow: 'auto' }",
    "conversation.input.dock/wide": "scroller({}, content(80, 2000))",
}
EXHAUSTIVE_SURFACES = {
    "settings.section/wide": "content(100, 1800)",
    "conversation.input.dock/inner": "scroller({ maxHeight: 100 }, content(1200))",
    "sidebar.footer.action/inner": "scroller({ maxHeight: 60, width: 100 }, content(1000))",
    "conversation.view/nested": "scroller({ height: 300 }, scroller({ height: 500 }, content(3000, 1500)))",
    "shell.overlay/popup": "content(1400), { position: 'fixed', top: '50%', left: '50%', width: 300, "
    "transform: 'translate(-50%, -50%)', maxHeight: '50vh', overflow: 'auto', background: 'white' }",
}


def count_pixels(file, color):
    image = Image.open(file)
    return {value: count for count, value in image.getcolors(image.width * image.height)}.get(color, 0)


def read_crops(directory):
    images = json.loads((directory / "manifest.json").read_bytes())["pictures"]
    return {(image["name"], image["language"]): directory / image["file"] for image in images if image["cropped"]}


@pytest.mark.parametrize(
    "surfaces",
    [SURFACES, *({name: source} for name, source in EXHAUSTIVE_SURFACES.items())],
    ids=["common", *EXHAUSTIVE_SURFACES],
)
@pytest.mark.exhaustive
def test_a_screenshot_contains_all_scrolled_content(tmp_path, surfaces):
    body = HELPERS + "\n".join(f"add(...'{name}'.split('/'), {source})" for name, source in surfaces.items())
    directory = write_client(tmp_path / "plugin", build_client_source(body))
    process = run_cli("shots", directory, *ONE_VARIANT, cwd=tmp_path)
    assert (process.returncode, "truncated" in process.stdout) == (0, False)
    crops = read_crops(tmp_path / "out")
    counts = {name: [count_pixels(crops[name, "en"], color) for color in (RED, GREEN, BLUE)] for name in surfaces}
    assert counts == {name: [pytest.approx(MARKER_AREA, abs=40)] * 3 for name in surfaces}


@pytest.mark.exhaustive
def test_a_surface_beyond_the_size_limit_is_reported(tmp_path):
    body = HELPERS + "add('settings.section', 'endless', scroller({ maxHeight: 200 }, content(500000)))"
    process = run_cli("shots", write_client(tmp_path / "plugin", build_client_source(body)), *ONE_VARIANT, cwd=tmp_path)
    assert "settings.section/endless: truncated at the size limit" in process.stdout


@pytest.mark.exhaustive
def test_a_pixel_baseline_detects_a_change_below_the_fold(gate, tmp_path):
    def write_variant(name, opacity):
        body = (
            f"{HELPERS}add('settings.plugins.tab', 'tall', [content(1500), marker('#000', {{ opacity: {opacity} }})])"
        )
        contract = SMALL_DEMO + "snapshots: {folder: ../baselines, pixels: true}\n"
        return write_client(tmp_path / name, build_client_source(body), contract=contract)

    case = "ui/pixel-snapshot"
    gate(write_variant("original", 1), case, update_snapshots=True)
    assert gate(write_variant("same", 1), case)[case].outcome == "pass"
    assert gate(write_variant("changed", 0), case)[case].outcome == "fail"


def test_the_secrets_of_the_contract_are_masked(tmp_path):
    texts_by_name = {"secret": "my-private-value", "mask": MASK, "other": "my-public-value"}
    body = HELPERS + "".join(
        f"add('main', '{name}', h('p', null, 'Key: {text}', h('input', {{ defaultValue: '{text}' }}), "
        f"h('input', {{ placeholder: '{text}' }})))\n"
        for name, text in texts_by_name.items()
    )
    contract = SMALL_DEMO + "config: {apiKey: my-private-value}\n"
    directory = write_client(tmp_path / "plugin", build_client_source(body), contract=contract)
    assert run_cli("shots", directory, *ONE_VARIANT, cwd=tmp_path).returncode == 0
    crops = read_crops(tmp_path / "out")
    secret, mask, other = (crops[f"main/{name}", "en"].read_bytes() for name in texts_by_name)
    assert secret == mask != other


LEVEL_HOST = """
    export const inject = ['commands', 'connection']
    export function apply(ctx) {
      let level = 'low'
      ctx.commands.register({ name: 'level', description: 'Set the level', input: { hint: 'level' },
        handler: ({ rawInput }) => rawInput.trim() === 'high'
          ? (level = 'high', { kind: 'success', text: 'Set' }) : { kind: 'error', text: 'Unknown level' } })
      ctx.connection.fetch.register({ path: '/api/tiny/level', methods: ['GET'], requestBody: 'buffered',
        fetch: async () => Response.json(level) })
    }
"""
# Two markers turn green when a poll sees the level "high". A click shows a blue marker for a minute.
POLLING_CLIENT = f"""{HELPERS}
    const getLevel = () => fetch('/api/tiny/level').then((response) => response.json())
    fill('conversation.input.dock', () => {{
      const [first, setFirst] = React.useState(), [second, setSecond] = React.useState()
      const [hasToast, setHasToast] = React.useState(false)
      React.useEffect(() => {{
        let timeout
        const poll = () => getLevel().then((level) => {{ setSecond(level); timeout = setTimeout(poll, 60000) }})
        const interval = setInterval(() => getLevel().then(setFirst), 60000)
        poll(), getLevel().then(setFirst)
        return () => (clearInterval(interval), clearTimeout(timeout))
      }}, [])
      const save = () => getLevel().then(() => {{
        setHasToast(true)
        setTimeout(setHasToast, 60000, false)
      }})
      return h('div', null, ...[first, second].map((level) => marker(level === 'high' ? '#0f0' : '#f00')),
        navigator.language.startsWith('zh') ? '级别' : `Level: ${{first}}`,
        h('button', {{ onClick: save }}, 'Save it'), hasToast && footer)
    }})
"""
SHOTS = """
shots:
  high:
    steps:
      - command: /level nonsense
      - {expect: error, contains: Unknown level}
      - command: /level high
      - open: conversation.input.dock
      - {expect: page, contains: "Level: %s", within: 1}
      - click: Save it
"""


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.exhaustive
def test_a_shot_refreshes_a_polling_client_and_keeps_a_toast(tmp_path, language):
    contract = SMALL_DEMO + SHOTS % "high"
    directory = write_client(
        tmp_path / "plugin", build_client_source(POLLING_CLIENT), source=LEVEL_HOST, contract=contract
    )
    options = ("--out", "out", "--only", "high", "--lang", language, "--theme", "light")
    assert run_cli("shots", directory, *options, cwd=tmp_path).returncode == 0
    crop = read_crops(tmp_path / "out")["high", language]
    assert [count_pixels(crop, color) for color in (RED, GREEN, BLUE)] == [0, 2 * MARKER_AREA, MARKER_AREA]


@pytest.mark.exhaustive
def test_a_failed_expectation_is_an_error_and_no_screenshot(tmp_path):
    contract = SMALL_DEMO + SHOTS % "medium"
    directory = write_client(
        tmp_path / "plugin", build_client_source(POLLING_CLIENT), source=LEVEL_HOST, contract=contract
    )
    process = run_cli("shots", directory, *ONE_VARIANT, "--only", "high", cwd=tmp_path)
    assert process.returncode == 1
    assert "ERROR shot high: expected page" in process.stderr
    assert "(conformance.yml:12)" in process.stderr
    assert read_crops(tmp_path / "out") == {}
