"""Credentials are found in any packed text file. All values here are derived from a hash."""

import base64
import hashlib

import pytest

from dsh_conformance.packages.secrets import find_credentials, find_file_credential

DIGEST = hashlib.sha512(b"credential").digest()
HEX = DIGEST.hex()[:32]
BASE62 = "".join(filter(str.isalnum, base64.b64encode(DIGEST).decode()))
API_KEY = "sk-" + HEX
PEM_HEADER = "-----BEGIN " + "PRIVATE KEY-----"

CREDENTIALS = {
    "prod.env": "DB_PASSWORD=hunter2",
    ".envrc": f"export SERVICE_KEY={HEX}",
    ".env.example": f"API_KEY={API_KEY}",
    ".npmrc": f"//registry.test/:_authToken={BASE62[:20]}",
    "config.json": f'{{"accounts": [{{"clientSecret": "{BASE62[:24]}"}}]}}',
    "keys.json": f'{{"apiKeys": ["{HEX}"]}}',
    "index.js": f"const client = connect('{'ghp_' + BASE62[:36]}')",
    "header.js": f"fetch(url, {{headers: {{Authorization: 'Bearer {HEX}'}}}})",
    "key.js": f"const pem = '{PEM_HEADER}\\n' + '{BASE62[:64]}'",
    "conformance.yml": f"env: {{SERVICE_API_KEY: {HEX}}}",
    "AuthKey.p8": f"{PEM_HEADER}\n{BASE62[:64]}",
    "encrypted.pem": f"{PEM_HEADER}\nProc-Type: 4,ENCRYPTED\n\n{BASE62[:64]}",
    "notes.md": f"Use {'AKIA' + BASE62[:16].upper()}.",
    "database.toml": f'url = "postgres://admin:{BASE62[:14]}@db.corp.internal/app"',
}


@pytest.mark.parametrize("path", CREDENTIALS)
def test_a_credential_is_found_at_its_line(path):
    assert [credential.line for credential in find_credentials(path, f"\n\n{CREDENTIALS[path]}\n")] == [3]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("prod.env", "TOKENIZER=gpt2\nHOTKEY=ctrl+k\nSORT_KEY=name\nMAX_TOKENS=4096\nUSE_TOKEN=true\nTOKEN=\nA=b"),
        ("prod.env", "API_KEY=your-api-key\nTOKEN=<token>\nSECRET=${SECRET}\nPASSWORD=changeme\nAPP_KEY=test-key"),
        ("README.md", f"{'sk-' + 'x' * 32} {'sk-' + '1234567890abcdef' * 2} {'AKIA' + 'IOSFODNN7EXAMPLE'}"),
        ("README.md", f"{PEM_HEADER}\n...\npostgres://user:password@db.corp.internal/app"),
        ("index.js", f"if (pem.startsWith('{PEM_HEADER}')) token = readTokenFromDisk2024(); const sha = '{HEX}'"),
        (
            "index.js",
            "const a = {token: 'dsh-notes-access-token-v2', apiKey: 'DEEPSEEK_API_KEY', b: 'sk-fading-circle-delay'}",
        ),
        ("index.js", f"const CACHE_KEY = '{HEX}', publicKey = '{BASE62}', secret = 'getOAuth2AccessTokenForUser'"),
        ("conformance.yml", f"config: {{apiKey: {'sk-test-' + HEX}, token: canaryTopLevelConfig}}"),
    ],
)
def test_placeholders_and_ordinary_values_are_not_credentials(path, text):
    assert find_credentials(path, text) == []


@pytest.mark.parametrize(
    ("path", "content", "is_secret"),
    [
        (".env", "API_KEY=abc", True),
        ("lib/.env.production", 'export DB_PASSWORD="abc"\r\n', True),
        ("id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXk" * 4, True),
        (".env", "API_KEY=\nMAX_TOKENS=4096\nTOKEN=${TOKEN}\n# KEY=abc", False),
        (".env.example", "API_KEY=abc", False),
        ("ca.pem", "-----BEGIN CERTIFICATE-----\n" + "A" * 40, False),
    ],
)
def test_credential_files(path, content, is_secret):
    assert bool(find_file_credential(path, content.encode())) == is_secret
