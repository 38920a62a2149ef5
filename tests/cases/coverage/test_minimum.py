"""The coverage of a run, and the contract's minimum."""

import shutil

import pytest

from dsh_conformance.cases.registry import Registry
from dsh_conformance.packages.target import parse_target
from support.clients import BODY_LINE, SMALL_DEMO, build_client_source, write_client
from support.plugins import BUNDLED_PLUGIN, write_files, write_plugin

pytestmark = pytest.mark.host

SOURCE = """
    export function apply(ctx) {
      ctx.effect(() => function dispose() {})
      ctx.on('tiny/never', function importLater() { return import('./lazy.js').then(() => {}) })
      return import(`./${'computed'}.js`).then(({ run }) => run())
    }
"""
FILES = {
    "lazy.js": "export function neverLoaded() {}",
    "computed.js": "export function run(isLate) { if (isLate) import('./minified.js') }",
    "minified.js": f"{';' * 200}function late() {{}}",
    "unreachable.js": "export function notCounted() {}",
}


@pytest.fixture
def limit_whole_run(monkeypatch):
    """limit_whole_run(*case_ids) makes a run without --only consist of these cases and the minimums."""
    select_cases = Registry.select_cases

    def limit(*case_ids):
        def select_fewer_cases(self, contract, only):
            return select_cases(self, contract, only or (*case_ids, "coverage"))

        monkeypatch.setattr(Registry, "select_cases", select_fewer_cases)

    return limit


def summarize(coverage):
    return coverage.covered, coverage.functions, [(item.name, item.location) for item in coverage.largest_uncovered]


def test_the_server_reaches_its_minimum_and_the_client_does_not(gate, tmp_path, limit_whole_run):
    limit_whole_run("ui/load", "lifecycle/restart")
    client = build_client_source("""
        fill('conversation.input.dock', () => h('button', { onClick() { [].map(() => '😀') } }, 'Save'))
    """)
    directory = write_client(tmp_path / "plugin", client, source=SOURCE, contract=SMALL_DEMO)
    write_files(directory, FILES | {"conformance.yml": f"{SMALL_DEMO}coverage: {{server: 55, client: 63}}"})
    write_files(directory, {"client.later.js": "function neverFetched() {}"})
    result = gate(directory)
    assert result.outcomes == {
        "lifecycle/restart": "pass",
        "ui/load": "pass",
        "coverage/server": "pass",
        "coverage/client": "fail",
    }
    uncovered = [("importLater", "index.js:3"), ("neverLoaded", "lazy.js:1"), ("late", "minified.js:1:201")]
    assert summarize(result.run.coverage.server) == (5, 9, uncovered)
    assert result["coverage/client"].message.splitlines() == [
        "client function coverage is 62% (5/8); expected at least 63%",
        f"never ran: onClick at client.js:{BODY_LINE}",
        "never ran: neverFetched at client.later.js:1",
    ]
    assert "--only" not in result["coverage/client"].rerun


def test_a_bundle_is_mapped_by_the_checkouts_map_and_only_skips_the_minimum(gate, plugin):
    directory = plugin(None, main="lib/index.js", packed=["lib/*.js", "*.yml"], contract="coverage: {server: 100}")
    shutil.copytree(BUNDLED_PLUGIN, directory, dirs_exist_ok=True)
    result = gate(directory, "tarball/mount", "coverage")
    assert result.outcomes == {"tarball/mount": "pass", "coverage/server": "skip"}
    assert summarize(result.run.coverage.server) == (2, 4, [("neverCalled", "src/format.ts:5")])
    assert summarize(result.run.coverage.client) == (0, 0, [])


@pytest.mark.exhaustive
def test_a_failure_blocks_a_missed_minimum_and_a_side_without_code_fails(gate, plugin, limit_whole_run):
    limit_whole_run("scenario/broken")
    contract = """
        coverage: {server: 100, client: 1}
        scenarios:
          broken: [{command: /missing}, {expect: result, contains: x}]
    """
    result = gate(plugin(SOURCE, files=FILES, contract=contract))
    assert result.outcomes == {"scenario/broken": "fail", "coverage/server": "blocked", "coverage/client": "fail"}
    assert "has no client function" in result["coverage/client"].message


@pytest.mark.exhaustive
def test_an_old_release_adds_nothing(gate, plugin, tmp_path):
    source = """
        import { VERSION } from './version.js'
        export function apply() { if (VERSION === 1) onlyOld() }
        function onlyOld() {}
    """
    old = write_plugin(tmp_path / "old", source, files={"version.js": "export const VERSION = 1"}, version="0.9.0")
    new = plugin(source, files={"version.js": "export const VERSION = 2"})
    result = gate(new, "upgrade/install", old_release=parse_target(str(old)))
    assert result.outcomes == {"upgrade/install": "pass"}
    assert summarize(result.run.coverage.server) == (1, 2, [("onlyOld", "index.js:3")])
