import pytest

from dsh_conformance.explore.config_changes import apply_changes, bisect_failure
from dsh_conformance.explore.config_fields import list_fields


def test_fields_that_may_act_outside_the_temporary_home_are_recognized():
    names = ["port", "httpPort", "auto_install", "openBrowser", "report", "planMode"]
    fields = list_fields({"properties": {name: {"type": "boolean"} for name in names}})
    assert [field.name for field in fields if not field.may_have_external_effect] == ["report", "planMode"]


def test_a_change_keeps_the_rest_of_the_config():
    config = {"a": {"b": 1, "c": 2}, "d": 3}
    assert apply_changes(config, {("a", "b"): 5, ("e", "f"): 6}) == {"a": {"b": 5, "c": 2}, "d": 3, "e": {"f": 6}}
    assert config == {"a": {"b": 1, "c": 2}, "d": 3}


@pytest.mark.parametrize(
    ("causes", "expected"), [(["b"], ["b"]), (["a", "d"], ["a", "d"]), (["cd"], ["cd"]), (["bc"], ["abcd"])]
)
def test_bisection_finds_each_smallest_failing_part(causes, expected):
    def find_failure(changes):
        names = "".join(name for (name,) in changes)
        return names if any(cause in names for cause in causes) else None

    parts = bisect_failure({(name,): 1 for name in "abcd"}, "abcd", find_failure)
    assert [failure for _, failure in parts] == expected
