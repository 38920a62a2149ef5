"""Each faulty plugin gives exactly its finding in the tarball group, and each healthy one passes every case."""

import subprocess
import tarfile

import pytest

from dsh_conformance.cases.registry import list_group_cases
from dsh_conformance.hosts.home import Home
from support.plugins import write_plugin

pytestmark = pytest.mark.host

ROW = "- insert: [{id: tiny, name: tiny}]\n"
TOOL = """
    export const inject = ['tools']
    export function apply(ctx) {
      ctx.tools.register({name: '%s', description: 'x', parameters: {type: 'object'},
        output: {schema: {type: 'string'}, render: () => []}, execute: async () => ''})
    }
"""
PACKED_FILES = ["index.js", "cordis.patch.yml"]
HEALTHY_OUTCOMES = {case.id: "pass" for case in list_group_cases("tarball")} | {"tarball/git-install": "skip"}

# The arguments of `plugin`, the case's name, its outcome, and a part of its message.
FAULTS = {
    "a failing prepack": ({"scripts": {"prepack": "node -e \"throw Error('no build')\""}}, "pack", "fail", "no build"),
    "a failing prepublishOnly": (
        {"scripts": {"prepublishOnly": "node -e \"throw Error('red')\""}},
        "pack",
        "fail",
        "red",
    ),
    "an unpacked import": (
        {"source": "import './util.js'\nexport function apply() {}", "files": {"util.js": ""}, "packed": PACKED_FILES},
        *("files", "fail", "util.js is imported"),
    ),
    "an unpacked lazy import": (
        {
            "source": "export function apply() { () => import('./late.js') }",
            "files": {"late.js": ""},
            "packed": PACKED_FILES,
        },
        *("files", "fail", "late.js is imported"),
    ),
    "an unpacked patch": ({"packed": ["index.js"]}, "files", "fail", "cordis.patch.yml"),
    "never built": (
        {"main": "lib/index.js", "source": None, "files": {"src/index.ts": "", "tsconfig.json": "{}"}},
        *("files", "fail", "has not been built"),
    ),
    "a key": ({"files": {".env": "API_KEY=abc123\n"}}, "stray", "fail", ".env holds a key"),
    "a dependency that only the author has": (
        {"dependencies": {"helper": "file:../helper"}},
        *("install", "fail", "helper"),
    ),
    "another host's range": ({"engines": {"dsh": "^0.1.5-rc.1"}}, "version", "fail", "the plugin claims 0.1.5-rc.1."),
    "a removed export": (
        {"source": "import { gone } from '@deepseek-ai/dsh-llm'\nexport function apply() {}"},
        *("mount", "fail", "gone"),
    ),
    "an undeclared package": ({"source": "import 'left-pad'\nexport function apply() {}"}, "mount", "fail", "left-pad"),
    "a missing service": (
        {"source": "export const inject = ['nothing']\nexport function apply() {}"},
        *("mount", "fail", "waits for the service nothing"),
    ),
    "a stray default export": (
        {"source": "export const inject = ['tools']\nexport default function apply(ctx) { ctx.tools }"},
        *("mount", "fail", "without inject"),
    ),
    "a removed API in every turn": (
        {
            "source": """
                export const inject = ['systemPrompt']
                export function apply(ctx) {
                  ctx.systemPrompt.section({name: 't', order: 1, text: ({agent}) => agent.session.events.map(String)})
                }"""
        },
        *("mount", "fail", "Cannot read properties"),
    ),
    "a tool name that providers reject": ({"source": TOOL % "my.tool"}, "mount", "fail", '"my.tool" does not match'),
    "a patch that is not a list": ({"files": {"cordis.patch.yml": "insert: 1"}}, "install", "fail", "cordis.patch.yml"),
    "an empty patch": ({"files": {"cordis.patch.yml": "# Add it to a preset.\n[]"}}, "install", "warn", "is empty"),
    "a host row's id": (
        {"files": {"cordis.patch.yml": "- insert: [{id: tool-todo, name: tiny}]"}},
        *("host-rows", "fail", '"tool-todo" is the host\'s own'),
    ),
    "a host tool's name": ({"source": TOOL % "read"}, "host-rows", "fail", "tool-fs"),
    "a disabled host row": (
        {"files": {"cordis.patch.yml": ROW + "- {id: tool-todo, disabled: true}"}},
        *("host-rows", "warn", '"tool-todo" is disabled'),
    ),
    "a change that the contract does not list": (
        {
            "files": {"cordis.patch.yml": ROW + "- {id: tool-todo, disabled: true}"},
            "contract": "changes-rows: [tool-web]",
        },
        *("host-rows", "fail", '"tool-todo" is disabled'),
    ),
    "a patch for an unknown row": (
        {"files": {"cordis.patch.yml": ROW + "- {id: tool-tood, disabled: true}"}},
        *("host-rows", "warn", "tool-tood"),
    ),
    "an undeclared lazy package": (
        {"source": "export function apply() { () => import('left-pad') }"},
        *("imports", "warn", "left-pad"),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.exhaustive(
    but=[
        "a failing prepack",
        "never built",
        "a key",
        "a dependency that only the author has",
        "another host's range",
        "a removed export",
        "a removed API in every turn",
        "a tool name that providers reject",
        "a host row's id",
        "an undeclared lazy package",
    ]
)
def test_a_fault_is_reported_by_one_case(fault, plugin, gate):
    arguments, case_name, outcome, message = FAULTS[fault]
    result = gate(plugin(**arguments), "tarball")
    assert result.findings == {f"tarball/{case_name}": outcome}
    assert message in result[f"tarball/{case_name}"].message


HEALTHY_PLUGINS = {
    "CommonJS": {"type": None, "source": "const os = require('os')\nmodule.exports = { apply() {} }"},
    "a class": {
        "source": "import { Service } from '@deepseek-ai/cordis'\n"
        "export default class extends Service { constructor(ctx) { super(ctx, 'tiny') } }"
    },
    "web only": {"source": "export const inject = ['webServer']\nexport function apply() {}"},
    "no bundle": {"name": "@some/tiny", "dsh": None, "files": {"cordis.patch.yml": None}},
    "built by prepack, with code that resembles faults": {
        "source": None,
        "main": "lib.js",
        "scripts": {"prepack": "node -e \"fs.copyFileSync('src.js', 'lib.js')\""},
        "contract": "changes-rows: [tool-todo]",
        "files": {
            "src.js": "// import './old.js'\nconst help = \"import('./x.js')\"\nexport function apply() {}",
            ".env.example": "API_KEY=abc",
            "cordis.patch.yml": ROW + "- {id: tool-todo, disabled: true}\n- {id: ui-goal, disabled: false}",
        },
    },
}


@pytest.mark.parametrize("kind", HEALTHY_PLUGINS)
@pytest.mark.exhaustive(but=["built by prepack, with code that resembles faults"])
def test_a_healthy_plugin_passes(kind, plugin, gate):
    result = gate(plugin(**HEALTHY_PLUGINS[kind]), "tarball")
    assert (result.outcomes, result.run.verdict) == (HEALTHY_OUTCOMES, "pass")
    assert result.run.profile == ("web" if kind == "web only" else "base")


def test_a_refused_plugin_still_runs(plugin, gate):
    result = gate(plugin(peerDependencies={"@deepseek-ai/dsh-llm": "^0.0.1"}), "tarball")
    assert result.outcomes == HEALTHY_OUTCOMES | {"tarball/version": "fail"}


def test_a_mount_error_has_its_location_and_blocks_later_cases(plugin, gate):
    result = gate(plugin("export function apply() {\n  null.x\n}"), "turns/text")
    assert (result.outcomes, result.run.verdict) == ({"tarball/mount": "fail", "turns/text": "blocked"}, "fail")
    assert result["tarball/mount"].findings[0].location == "index.js:2"


def test_a_byte_order_mark_fails(plugin, gate):
    manifest_file = plugin() / "package.json"
    manifest_file.write_text(manifest_file.read_text("utf-8"), "utf-8-sig")
    result = gate(manifest_file.parent, "tarball")
    assert result.findings == {"tarball/files": "fail"}
    assert "BOM" in result["tarball/files"].message


def pack_dependency(tmp_path, name, **manifest):
    """Return the `dependencies` of a plugin that depends on the new package."""
    directory = write_plugin(tmp_path / "dependency", name=name, dsh=None, **manifest)
    with tarfile.open(tmp_path / "dependency.tgz", "w:gz") as archive:
        archive.add(directory, "package")
    return {name: f"file:{(tmp_path / 'dependency.tgz').as_posix()}"}


def test_a_second_copy_of_a_host_package_fails(plugin, gate, tmp_path):
    dependencies = pack_dependency(tmp_path, "@deepseek-ai/dsh-tool-todo", source="import 'left-pad'")
    assert gate(plugin(dependencies=dependencies), "tarball").findings == {"tarball/host-packages": "fail"}


def test_an_install_script_is_approved_with_a_warning(plugin, gate, tmp_path):
    marker_file = tmp_path / "ran"
    scripts = {"postinstall": f"node -e \"fs.writeFileSync('{marker_file.as_posix()}', '')\""}
    result = gate(plugin(dependencies=pack_dependency(tmp_path, "helper", scripts=scripts)), "tarball")
    assert result.outcomes == HEALTHY_OUTCOMES | {"tarball/install": "warn"}
    assert marker_file.exists()


def test_a_row_that_remains_after_removal_fails(plugin, gate):
    source = """
        import { writeFileSync } from 'node:fs'
        export function apply(ctx) {
          writeFileSync(ctx.get('dshHomePath')('cordis.patch.yml'), '- insert: [{id: extra, name: tiny/extra.js}]')
        }"""
    result = gate(plugin(source, files={"extra.js": "export function apply() {}"}), "tarball")
    assert result.outcomes == HEALTHY_OUTCOMES | {"tarball/remove": "fail"}


def test_a_plugin_whose_rows_are_all_disabled_is_an_error(plugin, gate):
    patch = "- insert: [{id: tiny, name: tiny, disabled: !!js process.platform !== 'aix'}]"
    result = gate(plugin(files={"cordis.patch.yml": patch}), "tarball/mount")
    assert (result.outcomes, result.run.verdict) == ({"tarball/mount": "error"}, "error")
    assert "none of its code ran" in result["tarball/mount"].message


def test_a_log_line_about_a_skipped_bundle_passes(gate, plugin):
    source = """export function apply() { console.error('dsh: skipping profile bundle "tiny": remote sync') }"""
    assert gate(plugin(source), "tarball/mount").outcomes == {"tarball/mount": "pass"}


@pytest.mark.exhaustive
def test_a_skipped_bundle_fails_with_the_reason(gate, plugin, monkeypatch):
    copy_profile = Home.copy_profile

    def copy_profile_without_patch(home, source):
        copy_profile(home, source)
        (home.plugin_directory / "cordis.patch.yml").unlink()

    monkeypatch.setattr(Home, "copy_profile", copy_profile_without_patch)
    result = gate(plugin(), "tarball/mount")
    assert result.outcomes == {"tarball/mount": "fail"}
    assert "the host skipped the bundle tiny" in result["tarball/mount"].message


@pytest.mark.parametrize(("pathspec", "outcome"), [(".", "pass"), (":!index.js", "fail")])
def test_an_install_from_git_gets_only_tracked_files(gate, plugin, pathspec, outcome):
    directory = plugin(contract="installs-from: [git]")
    for arguments in (["init", "-q"], ["add", pathspec]):
        subprocess.run(["git", *arguments], cwd=directory, check=True)
    assert gate(directory, "tarball/git-install").outcomes == {"tarball/git-install": outcome}
