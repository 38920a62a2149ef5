import json
from functools import partial

import pytest

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.engine.context import RunContext
from dsh_conformance.hosts.access_paths import WRITABLE_VARIABLE
from support.gate import run_gate
from support.plugins import write_plugin

pytest_plugins = ["support.canaries", "support.case_coverage"]


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="Also run the further variants of a fault.")


def pytest_collection_modifyitems(config, items):
    def is_further_variant(item):
        mark = item.get_closest_marker("exhaustive")
        return mark and getattr(getattr(item, "callspec", None), "id", None) not in mark.kwargs.get("but", ())

    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if is_further_variant(item)])
        items[:] = [item for item in items if not is_further_variant(item)]


@pytest.fixture(scope="session")
def run_context():
    """Shared, so that each fixture of the plugin-free control runs once."""
    with RunContext(REGISTRY) as shared:
        yield shared


@pytest.fixture
def gate(run_context, tmp_path, record_property):
    """gate(target, *groups_or_cases, **options) checks a plugin on the real host."""

    def run(*arguments, **options):
        result = run_gate(run_context, tmp_path / "out", *arguments, **options)
        record_property("outcomes", json.dumps(result.outcomes))  # For support.case_coverage.
        return result

    return run


@pytest.fixture
def plugin(tmp_path):
    """plugin(source, files=..., contract=..., **manifest) writes a tiny plugin and returns its directory."""
    return partial(write_plugin, tmp_path / "plugin")


@pytest.fixture
def writable_tmp_path(tmp_path, monkeypatch):
    """`tmp_path`, in which confined hosts may write during this test."""
    monkeypatch.setenv(WRITABLE_VARIABLE, str(tmp_path))
    return tmp_path
