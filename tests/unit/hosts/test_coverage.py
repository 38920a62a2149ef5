"""What V8 reports through bridge/coverage.js, in a plain Node.js process, is matched with the source."""

import hashlib
import json
import re
import subprocess

import msgspec
import pytest

from dsh_conformance.hosts.coverage import ExecutedCode, ScriptCoverage, V8Function, V8Range
from dsh_conformance.hosts.coverage_mapping import map_coverage
from dsh_conformance.hosts.overlay import BRIDGE_DIRECTORY
from dsh_conformance.packages.outline import parse_outline
from dsh_conformance.packages.source_maps import load_source_map
from support.plugins import BUNDLED_PLUGIN

SOURCE = """\
const text = '中文 😀'
function ranDeclaration() {
  if (!text) {
    return 'skipped'
  }
  return 1
}
function neverOuter() {
  const neverInner = () => 'skipped'; return 'skipped'
}
async function* ranGenerator() {}
class Store {
  ranField = () => 1
  neverField = () => 1
  constructor() {}
  static async ranStatic() {}
  get ranGetter() { return this.#ranPrivate() }
  set neverSetter(value) {}
  #ranPrivate() {}
}
const object = { ranMethod() {}, neverProperty: function () {}, async *neverGenerator() {} }
const ranCurried = (first) => (second) => ({ first, second })
object.neverAssigned = async (value = function neverDefault() {}) => value
ranDeclaration(); ranGenerator().next(); Store.ranStatic(); object.ranMethod(); ranCurried(1)
new Store().ranField(new Store().ranGetter);
[].map((item) => item)
function neverLast() {}"""


def run_script(directory, path, statements=""):
    """Import `path` as `plugin`. `statements` may call `take()`. Return each collection, with the one at the exit."""
    settings = {"pluginDirectory": str(directory), "outputFile": str(directory / "final.json")}
    program = f"""
        import {{ startCoverage, takeCoverage }} from {json.dumps((BRIDGE_DIRECTORY / "coverage.js").as_uri())}
        startCoverage({json.dumps(settings)})
        const take = () => console.log(JSON.stringify(takeCoverage()))
        const plugin = await import({json.dumps((directory / path).as_uri())})
        {statements}
    """
    output = subprocess.run(["node", "--input-type=module"], input=program.encode(), capture_output=True, check=True)
    lines = [*output.stdout.splitlines(), (directory / "final.json").read_bytes()]
    return [msgspec.json.decode(line, type=list[ScriptCoverage]) for line in lines]


def measure_script(directory, path, statements=""):
    executed_code, content = ExecutedCode(), (directory / path).read_bytes()
    for scripts in run_script(directory, path, statements):
        executed_code.add_scripts(scripts)
    masks = executed_code.get_masks(path, hashlib.sha256(content).hexdigest())
    outline = parse_outline(path, content.decode("utf-8-sig"))
    return map_coverage(path, outline, masks, load_source_map(path, content, [directory], None))


@pytest.mark.parametrize(
    ("path", "prefix", "newline"),
    [("a.mjs", "", "\n"), ("a.mjs", "\ufeff", "\r\n"), ("a.cjs", "\ufeff", "\n"), ("a.mts", "", "\n")],
)
def test_every_kind_of_function_and_line_is_matched(tmp_path, path, prefix, newline):
    (tmp_path / path).write_text(prefix + SOURCE, "utf-8", newline=newline)
    file = measure_script(tmp_path, path)[path]
    expected = {name: "ran" in name[:4] for name in re.findall(r"#?\b(?:ran|never)[A-Z]\w+", SOURCE)}
    expected["object.neverAssigned"] = expected.pop("neverAssigned")
    expected |= {"constructor": True, "(anonymous)": False, "(callback of map)": False}
    assert sorted((function.name, function.is_covered) for function in file.functions) == sorted(expected.items())
    nested_names = [function.name for function in file.functions if function.is_in_uncovered_function]
    assert nested_names == ["neverInner", "neverDefault"]
    assert [line for line, has_run in file.lines.items() if not has_run] == [4, 9]


def test_a_minified_bundle_is_mapped_to_the_authors_files(tmp_path):
    BUNDLED_PLUGIN.joinpath("lib").copy_into(tmp_path)
    files = measure_script(tmp_path, "lib/index.js", "plugin.apply({ on() {} })")
    assert {path: [(item.line, item.name, item.is_covered) for item in files[path].functions] for path in files} == {
        "src/format.ts": [(1, "formatTotal", True), (5, "neverCalled", False), (6, "(callback of r.map)", False)],
        "src/index.ts": [(4, "apply", True)],
    }
    assert files["src/format.ts"].lines == {2: True, 6: False}


def test_only_a_new_block_is_a_gain(tmp_path):
    source = "export async function run(flag, pause) { if (flag) { await pause; flag++ } else { flag-- } }"
    (tmp_path / "a.mjs").write_text(source)
    statements = """
        take(); const { promise, resolve } = Promise.withResolvers()
        await plugin.run(0); take()
        await plugin.run(0); take()
        const pending = plugin.run(1, promise); take()
        resolve(); await pending; take()
    """
    executed_code = ExecutedCode()
    gains = [executed_code.add_scripts(scripts) for scripts in run_script(tmp_path, "a.mjs", statements)]
    assert [gain > 0 for gain in gains] == [True, True, False, True, True, False]


def test_dependencies_are_left_out(tmp_path):
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/b.mjs").write_text("export const b = 1")
    (tmp_path / "a.mjs").write_text("import './node_modules/b.mjs'")
    assert [script.path for script in run_script(tmp_path, "a.mjs")[0]] == ["a.mjs"]


def test_another_content_of_a_file_is_kept_apart():
    executed_code = ExecutedCode()
    executed_code.add_scripts([ScriptCoverage("a.js", "old", [V8Function("run", [V8Range(5, 8, 1)], True)])])
    assert (executed_code.get_masks("a.js", "old"), executed_code.get_masks("a.js", "new")) == ({(5, 8): 0b111}, {})


def test_a_function_without_block_counters_covers_no_line():
    source = "function run() { step() }"
    executed_code = ExecutedCode()
    executed_code.add_scripts([ScriptCoverage("a.js", "", [V8Function("run", [V8Range(0, len(source), 1)], False)])])
    file = map_coverage("a.js", parse_outline("a.js", source), executed_code.get_masks("a.js", ""), None)["a.js"]
    assert (file.functions[0].is_covered, file.lines) == (True, {1: False})
