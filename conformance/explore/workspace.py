"""The files that generated arguments refer to."""

from dsh_conformance.contract.steps import Action
from dsh_conformance.packages.package import iter_strings

DIRECTORY = "sample"
TEXT_FILE = "sample/notes.md"
JSON_FILE = "sample/data.json"
SOURCE_FILE = "sample/main.js"
TABLE_FILE = "sample/table.csv"
HTML_FILE = "sample/page.html"
IMAGE_FILE = "sample/picture.png"
_IMAGE_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAIAAAD8GO2jAAAALklEQVR42mP4T2PAMGrBqAVD2QIGBtLQ"
    "qAWjFoxaMGrBqAXD04LRKnPUgpFjAQD1KfaIwbpbxAAAAABJRU5ErkJggg=="
)
"""32 by 32 pixels: a red square on white."""

WRITE_SAMPLE_FILES = Action(
    files={
        TEXT_FILE: "# Sample\n\nA sample note.\n\n- [ ] TODO: 样例\n",
        JSON_FILE: {"name": "sample", "items": [{"id": 1, "name": "sample"}]},
        SOURCE_FILE: "export function sample(count) {\n  return count + 1\n}\n",
        TABLE_FILE: "name,count\nsample,1\nsample-two,2\n",
        HTML_FILE: "<!doctype html><title>Sample</title><h1>Sample</h1>\n",
        IMAGE_FILE: f"data:image/png;base64,{_IMAGE_BASE64}",
    }
)


def refers_to_sample_files(value: object) -> bool:
    return any(text.startswith(("$WORKSPACE/", f"{DIRECTORY}/")) for text in iter_strings(value))
