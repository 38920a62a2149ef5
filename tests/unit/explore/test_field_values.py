import pytest

from dsh_conformance.browser.controls import PageControl, index_controls
from dsh_conformance.explore.field_values import is_secret_field, suggest_field_value


def build_field(name, value="", input_type="text", **attributes):
    return PageControl("textbox", name, "input", input_type, value=value, attributes=attributes, is_editable=True)


@pytest.mark.parametrize(
    ("control", "expected"),
    [
        (build_field("Retries", "3", "number"), "4"),
        (build_field("Retries", "5", "number", max="5"), "4"),
        (build_field("Opacity", "0.5", "range", max="1", step="0.25"), "0.75"),
        (build_field("Volume", "100", "range"), "99"),
        (build_field("Timeout", "99"), "100"),
        (build_field("Server", "https://example.test/v1"), "https://sample.invalid/sample"),
        (build_field("Rules", '{"a": 1}'), '{"a": 1} '),
        (build_field("Shell command"), "echo sample"),
        (build_field("Initials", maxlength="2"), "sa"),
    ],
)
def test_a_new_value_respects_what_the_field_shows(control, expected):
    assert suggest_field_value(control) == expected


def test_fields_without_a_hint_get_different_texts():
    assert suggest_field_value(build_field("Greeting", "Hi")) != suggest_field_value(build_field("Farewell", "Hi"))


def test_keys_and_passwords_are_secret_fields():
    names = ["API key", "Access token", "API 密钥", "Greeting", "Max tokens"]
    assert [is_secret_field(build_field(name)) for name in names] == [True, True, True, False, False]


def test_equal_buttons_of_different_forms_have_different_keys():
    save = PageControl("button", "Save", "button")
    first, second = (list(index_controls([build_field(name), save])) for name in ("Greeting", "Port"))
    assert first[1] != second[1]
    counters = (list(index_controls([PageControl("button", name, "button")])) for name in ("3 cards", "12 cards"))
    assert next(counters) == next(counters)
