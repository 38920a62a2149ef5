import base64
import json
from urllib.parse import quote

import pytest

from dsh_conformance.packages.source_maps import Origin, SourceMap, SourceMapError, load_source_map
from support.plugins import write_files

MAP = {"version": 3, "sources": ["../src/a.ts"], "names": ["total"], "mappings": "AAAA,IAEKA,E;;EADL"}
MAP_TEXT = json.dumps(MAP)
FIRST_ORIGIN = Origin("src/a.ts", 0, 0, "")


def parse_map(checkout=None, **fields):
    return SourceMap(json.dumps(MAP | fields).encode(), "lib", checkout)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ((0, 0), None, FIRST_ORIGIN),
        ((0, 4), None, Origin("src/a.ts", 2, 5, "total")),
        ((0, 5), None, Origin("src/a.ts", 2, 5, "")),
        ((0, 2), (0, 4), Origin("src/a.ts", 2, 5, "")),
        ((0, 2), (0, 3), FIRST_ORIGIN),
        ((0, 6), None, None),
        ((1, 0), (2, 9), None),
        ((2, 0), None, None),
        ((2, 2), None, Origin("src/a.ts", 1, 0, "")),
    ],
)
def test_a_position_has_the_origin_of_the_nearest_mapping_on_its_line(start, end, expected):
    assert parse_map().find_origin(start, end) == expected


@pytest.mark.parametrize(
    ("fields", "expected_path"),
    [
        ({"sources": ["a.ts"], "sourceRoot": "../src"}, "src/a.ts"),
        ({"sources": ["..\\src\\a.ts"]}, "src/a.ts"),
        ({"sources": ["webpack://@scope/name/./src/a.ts?1f2e"]}, "src/a.ts"),
        ({"sources": ["../../shared/b.ts"]}, "../shared/b.ts"),
        ({"sources": ["../node_modules/.pnpm/zod@4/node_modules/zod/index.js"]}, None),
        ({"sources": ["webpack://name/webpack/runtime/make namespace object"]}, None),
        ({"sources": ["\0rolldown/runtime.js"]}, None),
        ({"sources": ["css-module:panel.css"]}, None),
        ({"sources": [None]}, None),
        ({"sources": []}, None),
        ({"ignoreList": [0]}, None),
    ],
)
def test_a_source_is_relative_to_the_package_unless_it_is_foreign(fields, expected_path):
    origin = parse_map(**fields).find_origin((0, 0))
    assert (origin and origin.path) == expected_path


def test_an_absolute_source_in_the_checkout_becomes_relative(tmp_path):
    for source in (str(tmp_path / "src/a.ts"), (tmp_path / "src/a.ts").as_uri()):
        assert parse_map(tmp_path, sources=[source]).find_origin((0, 0)) == FIRST_ORIGIN


def test_each_section_of_an_index_map_has_its_own_sources():
    sections = [
        {"offset": {"line": 0, "column": 0}, "map": MAP},
        {"offset": {"line": 2, "column": 10}, "map": MAP | {"sources": ["b.ts"], "names": ["count"]}},
    ]
    source_map = SourceMap(json.dumps({"version": 3, "sections": sections}).encode(), "lib")
    assert source_map.find_origin((0, 4)) == Origin("src/a.ts", 2, 5, "total")
    assert source_map.find_origin((2, 14)) == Origin("lib/b.ts", 2, 5, "count")


@pytest.mark.parametrize("content", [b"<html>", b"[]", b"\xff", b'{"mappings": "A!AA"}', b'{"mappings": ";;"}'])
def test_an_invalid_map_is_an_error(content):
    with pytest.raises(SourceMapError):
        SourceMap(content, "")


@pytest.mark.parametrize(
    ("comment", "map_path"),
    [
        (f"//# sourceMappingURL=data:application/json;base64,{base64.b64encode(MAP_TEXT.encode()).decode()}", "x"),
        (f"//# sourceMappingURL=data:application/json,{quote(MAP_TEXT)}\r\n", "x"),
        ("//# sourceMappingURL=../maps/my%20map.json\n//# debugId=1\n", "maps/my map.json"),
        ("/*# sourceMappingURL=b.map */", "lib/b.map"),
        ("", "lib/a.js.map"),
    ],
    ids=["base64", "percent-encoded", "external", "block comment", "hidden"],
)
def test_a_map_is_found_inline_or_in_a_file(tmp_path, comment, map_path):
    write_files(tmp_path, {map_path: MAP, "lib/a.js": ""})
    (tmp_path / "lib/a.js").write_bytes(content := f"run()\n{comment}".encode())
    assert load_source_map("lib/a.js", content, [tmp_path], None).find_origin((0, 0)) == FIRST_ORIGIN


def test_the_map_of_another_build_is_ignored(tmp_path):
    write_files(tmp_path, {"lib/a.js.map": MAP, "lib/a.js": "newer()"})
    assert load_source_map("lib/a.js", b"older()", [tmp_path], tmp_path) is None


def test_a_map_outside_the_directory_is_not_read(tmp_path):
    content = "//# sourceMappingURL=../outside.map"
    write_files(tmp_path, {"outside.map": MAP, "plugin/a.js": content})
    assert load_source_map("a.js", content.encode(), [tmp_path / "plugin"], None) is None
