"""Bundle the modules of page/ in one scope, because an init script must be a classic script."""

import json
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path

_ENTRY_FILE = Path(__file__).resolve().with_name("page") / "main.js"
_IMPORT = re.compile(r"^import .* from '(.+)'$", re.MULTILINE)


def build_page_script(**options: object) -> str:
    return f"window.__conformanceOptions = {json.dumps(options)};\n(() => {{\n{_bundle_modules()}\n}})()"


def read_axe_script() -> str:
    return files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")


@cache
def _bundle_modules() -> str:
    sources: dict[Path, str] = {}
    imports: dict[Path, list[Path]] = {}
    pending = [_ENTRY_FILE]
    while pending:
        if (path := pending.pop()) not in sources:
            sources[path] = path.read_text("utf-8")
            imports[path] = [(path.parent / name).resolve() for name in _IMPORT.findall(sources[path])]
            pending += imports[path]
    bundle = ";\n".join(sources[path] for path in TopologicalSorter(imports).static_order())
    return re.sub(r"^export ", "", _IMPORT.sub("", bundle), flags=re.MULTILINE)
