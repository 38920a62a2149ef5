"""Write tiny plugins, and mutants of the examples."""

import json
import shutil
import textwrap
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
BUNDLED_PLUGIN = Path(__file__).with_name("bundled_plugin")
"""TypeScript sources, and their minified bundle with a source map."""
BASELINES = "conformance-snapshots"


def write_plugin(directory, source="export function apply() {}", *, name="tiny", files=None, contract=None, **manifest):
    """A bundle whose one row loads `source`. In `files` and `manifest`, None omits an entry."""
    manifest = {
        "name": name,
        "version": "1.0.0",
        "type": "module",
        "main": "index.js",
        "dsh": {"bundle": {"patch": "./cordis.patch.yml"}},
        **manifest,
    }
    if "packed" in manifest:
        manifest["files"] = manifest.pop("packed")
    contents = {
        "package.json": json.dumps({key: value for key, value in manifest.items() if value is not None}, indent=2),
        "index.js": source,
        "cordis.patch.yml": f"- insert:\n    - id: {name.split('/')[-1]}\n      name: '{name}'\n",
        "conformance.yml": contract,
        **(files or {}),
    }
    write_files(
        directory, {path: textwrap.dedent(text).lstrip("\n") for path, text in contents.items() if text is not None}
    )
    return directory


def write_files(directory, contents_by_path):
    """Content that is not a string is written as JSON."""
    for path, content in contents_by_path.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def mutant(directory, example, file, old, new):
    """A copy of an example with one edit. It has no baselines, which would report the edit a second time."""
    shutil.copytree(EXAMPLES / example, directory, dirs_exist_ok=True, ignore=shutil.ignore_patterns(BASELINES))
    source = (directory / file).read_text("utf-8")
    assert source.count(old) == 1, f"{old!r} occurs {source.count(old)} times in {example}/{file}"
    (directory / file).write_text(source.replace(old, new), "utf-8")
    return directory
