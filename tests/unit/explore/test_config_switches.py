from types import SimpleNamespace

from dsh_conformance.explore.config_switches import list_combinations, list_switches
from dsh_conformance.packages import config_flags


def create_flag(default):
    return {"type": "boolean", "default": default}


def list_changes(properties, config=None):
    switches = list_switches({"properties": properties}, None, {})
    return [
        {".".join(path): value for path, value in item.items()} for item in list_combinations(switches, config or {})
    ]


def test_features_are_turned_on_first_and_off_last():
    properties = {
        "enabled": create_flag(True),
        "dryRun": create_flag(False),
        "compact": create_flag(True),
        "sync": {"properties": {"push": create_flag(False)}},
        "mode": {"enum": ["off", "fast", "full"], "default": "fast"},
        "name": {"type": "string"},
    }
    assert list_changes(properties) == [
        {"sync.push": True},
        {"sync.push": True, "mode": "full"},
        {"compact": False},
        {"enabled": False, "dryRun": True, "mode": "off"},
    ]


def test_the_shipped_config_overrides_a_default():
    assert list_changes({"sync": create_flag(False)}, {"sync": True}) == [{"sync": False}]


def test_the_number_of_combinations_does_not_grow_with_the_fields():
    properties = {f"flag{index}": create_flag(index % 2 == 0) for index in range(100)}
    properties |= {f"mode{index}": {"enum": list("abc"), "default": "a"} for index in range(50)}
    combinations = list_changes(properties)
    assert len(combinations) == 4
    assert {*changes for changes in combinations} == properties.keys()


def test_flags_are_read_from_the_source(monkeypatch):
    source = """const DEFAULTS = {sync: false, /* old: true, */ ui: {'badge': true}, name: 'x'}
        const other = {unrelated: false}
        if (config.cache !== false && (config?.debug ?? false)) run()"""
    monkeypatch.setattr(config_flags, "get_loaded_code", lambda _: {"index.js": source})
    flags = config_flags.find_config_flags(SimpleNamespace(has_client=False))
    assert flags == {("sync",): False, ("ui", "badge"): True, ("cache",): True, ("debug",): False}
