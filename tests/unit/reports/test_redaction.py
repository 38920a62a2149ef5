import json
from urllib.parse import quote, quote_plus

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_reports.credentials import is_secret_name
from dsh_reports.model import Finding, Result
from dsh_reports.redaction import MAX_FINDINGS, MAX_TEXT_LENGTH, find_secrets, redact_value
from support.reports import DETERMINISTIC, create_filled_report, injection_texts

VALUE = "Zq7" * 12


@pytest.mark.parametrize(
    "text",
    [
        f"http://127.0.0.1:3080/?token={VALUE}&a=1",
        f"git+https://someone:{VALUE}@example.test/a.git",
        f"https://{VALUE}@example.test/a.git",
        f"Authorization: Bearer {VALUE}",
        f"authorization: Basic {VALUE}",
        f"//example.test/:_authToken={VALUE}",
        f'{{"apiKey": "{VALUE}"}}',
        f'"{{\\"password\\":\\"{VALUE}\\"}}"',
        f"bad key sk-{VALUE}",
        f"npm_{VALUE}",
        f"glpat-{VALUE}",
        f"escaped\\nhf_{VALUE}",
        f"ghp_{VALUE}",
        f"eyJ{VALUE}.{VALUE}.{VALUE}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{VALUE}\n{VALUE}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_detected_by_its_pattern(text):
    assert "Zq7" not in redact_value(text)
    assert redact_value(redact_value(text)) == redact_value(text)


@pytest.mark.parametrize(
    "text",
    [
        "SyntaxError: Unexpected token: undefined",
        "maxTokens: 12345678",
        "http://127.0.0.1:3080/node_modules/@scope/name",
        "git+ssh://git@example.test/a.git",
        "dsh-task-with-a-rather-long-package-name",
    ],
)
def test_other_text_is_unchanged(text):
    assert redact_value(text) == text


@DETERMINISTIC
@given(injection_texts, injection_texts, st.sampled_from([0, MAX_TEXT_LENGTH - 20]))
def test_a_known_value_is_nowhere_in_the_model(before, after, padding):
    report = create_filled_report("." * padding + before + VALUE + after, "b")
    assert b"Zq7" not in msgspec.json.encode(redact_value(report, [VALUE]))


def test_values_are_taken_from_the_environment_and_from_settings(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "plain words")
    assert redact_value("it said plain words") == "it said [redacted]"
    assert find_secrets({"mode": "lite-or-full", "auth": {"apiKey": VALUE}, "SHORT_TOKEN": "on"}) == {VALUE}


def test_long_text_and_long_lists_are_truncated():
    long_text = "x" * 50_000
    result = redact_value(Result("turns/reply", "fail", long_text, findings=[Finding("x")] * 2000))
    assert (len(result.message), len(result.findings)) == (MAX_TEXT_LENGTH, MAX_FINDINGS)


def test_secrets_are_found_through_lists_mappings_and_headers():
    settings = {
        "accounts": [{"name": "work-account", "apiKey": "secret-in-list"}],
        "apiKeys": ["secret-list-item"],
        "credentials": {"work": ["secret-nested"]},
        "env": [{"name": "DB_PASSWORD", "value": "secret-in-pair"}, {"name": "MODE", "value": "production"}],
        "headers": {"Authorization": "Token secret-header", "Cookie": "a=1; id=secret-cookie", "Accept": "text/html"},
        "password": 31415926,
        "maxTokens": 10000000,
    }
    assert find_secrets(settings) == {
        *("secret-in-list", "secret-list-item", "secret-nested", "secret-in-pair", "31415926"),
        *("Token secret-header", "secret-header", "a=1; id=secret-cookie", "secret-cookie"),
    }


def test_a_struct_does_not_inherit_a_secret_name():
    step = msgspec.defstruct("Step", ["say", "env"])("Hello there", {"STEP_API_KEY": "secret-in-step"})
    assert find_secrets({"missing-token": [step]}) == {"secret-in-step"}


@pytest.mark.parametrize(
    "encode",
    [
        str,
        quote,
        quote_plus,
        lambda text: quote(quote(text, safe="")),
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    ],
)
def test_an_encoded_secret_is_masked(encode):
    secret = 'p"a\\s/s w\t密😀+rd'
    assert redact_value(f"<{encode(secret)}>", [secret]) == "<[redacted]>"


def test_secret_names():
    secret_names = ["apiKey", "X-Api-Key", "_authToken", "DEEPSEEK_KEY", "DB_PWD", "pass", "tokens", "Set-Cookie"]
    other_names = ["TOKENIZER", "HOTKEY", "PWD", "OLDPWD", "maxTokens", "sortKey", "PUBLIC_KEY", "bypass", "author"]
    assert list(filter(is_secret_name, secret_names + other_names)) == secret_names
