import pytest

from dsh_conformance.contract.variables import expand_variables, replace_with_variables
from dsh_conformance.explore.endpoints import Endpoint
from dsh_conformance.explore.request_values import RequestGenerator
from dsh_conformance.hosts.bridge.records import Route
from dsh_conformance.hosts.runtime_errors import is_input_independent


def create_endpoint(method, path, **fields):
    return Endpoint(method, path, Route(path, "exact"), "source", body={"properties": fields} if fields else {})


def list_bodies(generator, endpoint):
    return [request.body for request in generator.list_requests(endpoint)]


def test_settings_are_sent_back_unchanged_and_then_with_switches_turned_on():
    generator = RequestGenerator({}, "marker")
    settings = {"sync": False, "cache": True, "lanAccess": False, "port": 80}
    generator.add_response(create_endpoint("GET", "/settings"), settings)
    first, *others = generator.list_requests(create_endpoint("POST", "/settings"))
    assert (first.body, first.is_own_output) == (settings, True)
    assert [request.body for request in others if request.body != settings] == [settings | {"sync": True}]


def test_a_list_is_not_taken_for_the_body_of_a_post_that_adds_an_item():
    generator = RequestGenerator({}, "marker")
    generator.add_response(create_endpoint("GET", "/items"), {"items": []})
    assert not any(request.is_own_output for request in generator.list_requests(create_endpoint("POST", "/items")))


def test_ids_come_from_responses_and_choices_from_errors():
    generator, endpoint = RequestGenerator({}, "marker"), create_endpoint("POST", "/items/move", itemId={}, lane={})
    generator.add_response(create_endpoint("GET", "/items"), {"items": [{"id": "a1"}]})
    generator.add_rejection(endpoint, "lane must be todo|done")
    bodies = list_bodies(generator, endpoint)
    assert bodies[0] == {"itemId": "a1", "lane": "todo"}
    assert {"itemId": "a1", "lane": "done"} in bodies


def test_no_body_has_a_pid_and_text_only_bodies_have_no_switch_or_secret():
    endpoint = create_endpoint("POST", "/save", pid={}, title={}, token={}, isPublic={"type": "boolean"})
    for is_text_only, expected in ((False, {"title", "token", "isPublic"}), (True, {"title"})):
        assert set().union(*list_bodies(RequestGenerator({}, "marker", is_text_only), endpoint)) == expected


def test_paths_become_variables_that_expand_to_the_same_value():
    value, variables = {"paths": ["/h/work/a", "/home", "$HOME"]}, {"WORKSPACE": "/h/work", "HOME": "/h"}
    replaced = replace_with_variables(value, variables)
    assert replaced == {"paths": ["$WORKSPACE/a", "/home", "$$HOME"]}
    assert expand_variables(replaced, variables) == value


@pytest.mark.parametrize(
    ("stack", "expected"),
    [
        ("ReferenceError: save is not defined", True),
        ("TypeError: ctx.sessions.gone is not a function", True),
        ("TypeError: body.tags.map is not a function", False),
        ("TypeError: Cannot read properties of undefined (reading 'trim')", False),
    ],
)
def test_errors_that_no_body_explains(stack, expected):
    assert is_input_independent(stack) is expected
