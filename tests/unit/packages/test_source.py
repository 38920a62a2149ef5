import re

from dsh_conformance.packages.source import find_locations


def test_a_match_in_a_comment_is_left_out():
    source = "run() // 旧的 legacy\n/*\nlegacy\n*/\nconst url = 'https://x.test//legacy'\nconst size = 2\n  * legacy"
    assert [location for location, _ in find_locations(re.compile("legacy"), {"a.js": source})] == ["a.js:5", "a.js:7"]
