"""The GitHub workflow that `init` writes."""

import json
import re
from pathlib import Path

from dsh_conformance.packages.target import parse_manifest
from dsh_conformance.system.errors import UsageError

SETUP_INSTRUCTIONS = (
    "On GitHub, under Settings > Secrets and variables > Actions, set the variable DSH_CONFORMANCE_REPOSITORY\n"
    "to the OWNER/NAME that you cloned dsh-conformance from."
)
PUBLISH_INSTRUCTIONS = "To publish on a version tag, also set the secret NPM_TOKEN."

_DEFAULT_INSTALL_COMMAND = "npm install --no-package-lock --legacy-peer-deps"
_INSTALL_COMMANDS_BY_LOCKFILE = {
    "pnpm-lock.yaml": "npm install --global corepack --force && corepack enable && pnpm install --frozen-lockfile",
    "yarn.lock": "npm install --global corepack --force && corepack enable && yarn install",
    "package-lock.json": "npm ci",
}


def is_private(plugin: Path) -> bool:
    return bool(parse_manifest((plugin / "package.json").read_bytes(), str(plugin)).get("private"))


def build_workflow(plugin: Path) -> tuple[Path, str]:
    """Return the path and the text of the workflow for the plugin in the directory `plugin`."""
    plugin = plugin.resolve()
    directories = [plugin, *plugin.parents]
    root = next((directory for directory in directories if (directory / ".git").exists()), plugin)
    relative_path = plugin.relative_to(root)
    if re.search(r"\$\{\{|[\r\n]", str(relative_path)):
        raise UsageError(f"a workflow cannot name the directory {relative_path}")
    install_candidates = (
        (directory, command)
        for directory in directories[: directories.index(root) + 1]
        for lockfile, command in _INSTALL_COMMANDS_BY_LOCKFILE.items()
        if (directory / lockfile).is_file()
    )
    install_directory, install_command = next(install_candidates, (plugin, _DEFAULT_INSTALL_COMMAND))
    # In a monorepo each plugin has a workflow, and tags, of its own.
    slug = "-".join(re.findall(r"[\w.]+", relative_path.as_posix())) if relative_path.parts else ""
    values = {
        "NAME": f"Conformance {slug}".strip(),
        "TAGS": f"{slug}-v*" if slug else "v*",
        "PLUGIN": Path("./source", relative_path).as_posix(),
        "INSTALL_IN": Path("source", install_directory.relative_to(root)).as_posix(),
        "INSTALL": install_command,
    }
    template = Path(__file__).with_name("workflow.yml").read_text("utf-8")
    text = re.sub(r"__([A-Z_]+)__", lambda match: json.dumps(values[match[1]], ensure_ascii=False), template)
    if is_private(plugin):
        text = text.partition("\n  publish:\n")[0]
    return root / ".github/workflows" / (f"conformance-{slug}.yml" if slug else "conformance.yml"), text
