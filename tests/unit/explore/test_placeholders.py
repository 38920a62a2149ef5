import pytest

from dsh_conformance.contract.steps import Action
from dsh_conformance.explore.placeholders import (
    PLACEHOLDER_KEY,
    PLACEHOLDER_URL,
    find_placeholder_config,
    find_placeholder_env,
    list_placeholder_setups,
)
from dsh_conformance.explore.service_replies import list_origins
from dsh_fakes.agent import Notice


def test_variables_are_keys_and_endpoints_that_the_code_names():
    source = """process.env.A_API_KEY; env?.B_URL; resolve('C_TOKEN'); process.env['SET_TOKEN']; env.HTTPS_PROXY_URL
        env.MAX_TOKENS; env.LOG_LEVEL; fail("MISSING_API_KEY"); const LOCAL_TOKEN = 1"""
    expected = {"A_API_KEY": PLACEHOLDER_KEY, "B_URL": PLACEHOLDER_URL, "C_TOKEN": PLACEHOLDER_KEY}
    assert find_placeholder_env([source], ["SET_TOKEN"]) == expected


def test_only_empty_key_and_endpoint_fields_get_a_placeholder():
    text = {"type": "string"}
    fields = {
        "apiKey": text,
        "apiKeyEnv": text,
        "token": text,
        "pin": text | {"writeOnly": True},
        "baseURL": text | {"default": "https://api.example.test"},
        "maxTokens": {"type": "integer"},
        "hook": {"properties": {"url": text | {"default": ""}}},
    }
    assert find_placeholder_config([], {"properties": fields}, {"token": "set"}) == {
        ("apiKey",): PLACEHOLDER_KEY,
        ("pin",): PLACEHOLDER_KEY,
        ("hook", "url"): PLACEHOLDER_URL,
    }


def test_without_a_schema_the_fields_are_those_that_the_code_reads():
    source = "fetch(config.endpoint, config?.apiKey ?? '', config.baseUrl ?? 'https://api.example.test', config.name)"
    assert find_placeholder_config([source], None, {}) == {("apiKey",): PLACEHOLDER_KEY, ("endpoint",): PLACEHOLDER_URL}


def test_setups_fall_back_to_keys_and_then_to_nothing():
    env = Action(env={"A_TOKEN": PLACEHOLDER_KEY})
    setups = list_placeholder_setups(env.env, {("hook", "url"): PLACEHOLDER_URL}, {"hook": {"retries": 2}, "other": 1})
    assert setups == [[env, Action(config={"hook": {"retries": 2, "url": PLACEHOLDER_URL}})], [env], []]


@pytest.mark.parametrize(
    ("address", "protocol", "stack", "expected"),
    [
        ("a.example.test:443", "tls", "at node:internal/deps/undici/undici:1", ["https://a.example.test"]),
        ("a.example.test:8080", "tcp", "at node:_http_agent:1", ["http://a.example.test:8080"]),
        ("a.example.test:53", "dns", "", ["https://a.example.test"]),
        ("a.example.test:6379", "tcp", "at node:net:1", []),
        ("127.0.0.1:11434", "tcp", "at node:_http_agent:1", ["http://127.0.0.1:11434"]),
        ("127.0.0.1:40123", "tcp", "at node:_http_agent:1", []),
        ("/run/a.sock", "tcp", "at node:_http_agent:1", []),
    ],
)
def test_origins_are_those_of_http_clients(address, protocol, stack, expected):
    assert list_origins([Notice("connection", address, stack, data=protocol)], ["port = 11434"]) == expected
