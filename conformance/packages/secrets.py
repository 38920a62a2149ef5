"""Find credentials in text files. A result holds the kind and the line, never the value."""

import base64
import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from dsh_reports.credentials import CREDENTIAL_PATTERNS, PRIVATE_KEY_PATTERN, is_secret_name

_PRIVATE_KEY = "a private key"
_TOKEN = "a key, token or password"

_ENV_FILE = re.compile(r"\.(?:npmrc|yarnrc|envrc|pypirc)|(?:.*\.)?env|\.env[._-].+|\.dev\.vars|credentials")
_TEMPLATE_FILE = re.compile(r"(?:^|[._-])(?:example|sample|template|dist|test)(?:\.|$)")
_CODE_FILE = re.compile(r"\.(?:[cm]?[jt]sx?|py|map|html|vue|svelte)$")
# The key material follows the header, after optional PEM headers and any quotes that join string literals.
_KEY_BODY = re.compile(r"""(?:\s|\\+[nr]|["'`+,]|[\w-]+: [^\n\\]{1,80}){1,200}?([A-Za-z0-9+/]{40,})""")
_ASSIGNMENT = re.compile(
    r"""(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|pat|credential|auth(?:orization)?|cookie)s?
    (?P<separator>\\?["']?\]?[ \t]{0,40}[:=]\s{0,40}?(?:\[\s{0,40}|-[ ])?)
    (?P<quote>\\?["'`])?(?:(?:bearer|basic|token)[ ])?(?P<value>[^\s"'`\\,;]{1,4096})""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_NAME_AT_END = re.compile(r"[\w.-]*\Z", re.ASCII)
_URL_PASSWORD = re.compile(r"://[^\s/:@\"'`]{0,100}:(?P<value>[^\s/@\"'`]{1,200})@(?P<host>[\w.-]+)")
_LOCAL_HOST = re.compile(r"[\w-]+|127\.[\d.]+|(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|localhost)")
_PLACEHOLDER = re.compile(
    r"your|xxxx|example|sample|dummy|fake|mock|test|placeholder|change[_-]?(?:me|this)|replace|redacted|todo"
    r"|[_-]here\b|\.\.\.|\*\*\*|…|[\u4e00-\u9fff]",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"[$<{\[(%#!*]|\.{0,2}/|~/|[A-Za-z]:$|\w+://|process\.env")
_NON_SECRET_VALUE = re.compile(
    r"true|false|yes|no|on|off|null|none|undefined|auto|unset|x+|\d{1,7}|(?:my[_-]?)?(?:secret|password|token|key)",
    re.IGNORECASE,
)
_NON_WORD = re.compile(r"^[a-f]+$|^[^aeiouy]+$|[^aeiouy]{4}", re.IGNORECASE)
_MIN_RANDOM_LENGTH = 16
_MIN_ENTROPY_BITS = 3.0


class Credential(Struct, frozen=True, order=True):
    line: int
    kind: str


def find_credentials(path: str, text: str) -> list[Credential]:
    """At most one credential for each line of `text`, in order. `path` decides which syntax applies."""
    matches = [*_match_formats(text), *_match_assignments(path, text), *_match_url_passwords(text)]
    kinds_by_line: dict[int, str] = {}
    line, previous_offset = 1, 0
    for offset, kind in sorted(matches):
        line, previous_offset = line + text.count("\n", previous_offset, offset), offset
        kinds_by_line.setdefault(line, kind)
    return [Credential(line, kind) for line, kind in kinds_by_line.items()]


def find_file_credential(path: str, content: bytes) -> str | None:
    """The kind of credential in an environment file or a key file. Code and the contract are never such files."""
    is_env_file = _is_env_file(path)
    if not is_env_file and (path.endswith("js") or b"PRIVATE KEY" not in content):
        return None
    credentials = find_credentials(path, content.decode("utf-8", "replace"))
    return next((item.kind for item in credentials if is_env_file or item.kind == _PRIVATE_KEY), None)


def _is_env_file(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return bool(_ENV_FILE.fullmatch(name)) and not _TEMPLATE_FILE.search(name) and not _CODE_FILE.search(name)


def _match_formats(text: str) -> Iterator[tuple[int, str]]:
    for pattern in CREDENTIAL_PATTERNS:
        for match in pattern.finditer(text):
            if pattern is PRIVATE_KEY_PATTERN:
                body = _KEY_BODY.match(text, text.index("-----", match.start() + 5) + 5)
                if body and not _PLACEHOLDER.search(body[1]) and len(set(body[1])) > 10:
                    yield match.start(), _PRIVATE_KEY
            elif _is_random(match[0]):
                yield match.start(), _TOKEN


def _match_assignments(path: str, text: str) -> Iterator[tuple[int, str]]:
    """Values of secret names. Outside an environment file the value must also be random."""
    is_env_file, is_code = _is_env_file(path), bool(_CODE_FILE.search(path))
    for match in _ASSIGNMENT.finditer(text):
        value, name_end = match["value"] if is_env_file else match["value"].rstrip("}]"), match.start("separator")
        if (is_code and not match["quote"]) or _REFERENCE.match(value):
            continue
        prefix = text[max(0, name_end - 200) : name_end].rpartition("\n")[2]
        name = _NAME_AT_END.findall(prefix)[0]
        is_secret = is_secret_name(name, include_key_suffix=False)
        if is_secret and is_env_file and not prefix.lstrip().startswith(("#", ";")):
            is_non_secret = _is_placeholder(value) or _NON_SECRET_VALUE.fullmatch(value)
            is_credential = "\n" not in match["separator"] and not is_non_secret
        else:
            is_secret = is_secret or (not is_code and is_secret_name(name))
            is_credential = is_secret and _is_random(value) and not re.search(r"[(){}<>]", value)
        if is_credential:
            yield match.start("value"), _TOKEN


def _match_url_passwords(text: str) -> Iterator[tuple[int, str]]:
    for match in _URL_PASSWORD.finditer(text):
        value = match["value"]
        if not (_LOCAL_HOST.fullmatch(match["host"]) or _REFERENCE.match(value)) and _is_random(value, min_length=10):
            yield match.start(), "a password in a URL"


def _is_placeholder(value: str) -> bool:
    """Whether `value` has a placeholder word, or 8 consecutive characters such as 12345678."""
    steps = "".join("1" if ord(second) - ord(first) == 1 else "0" for first, second in pairwise(value))
    return bool(_PLACEHOLDER.search(value)) or "1" * 7 in steps


def _is_public_jwt(value: str) -> bool:
    """Whether `value` is a JSON Web Token with placeholder claims, or one for anonymous clients."""
    if not (match := re.match(r"eyJ[\w-]+\.((?:[\w-]{4})+)", value, re.ASCII)):
        return False
    claims = base64.urlsafe_b64decode(match[1]).decode("utf-8", "replace")
    return _is_placeholder(claims) or '"role":"anon"' in claims


def _is_random(value: str, min_length: int = _MIN_RANDOM_LENGTH) -> bool:
    """Whether `value` looks generated, unlike a placeholder or an identifier such as dsh-notes-token-v2."""
    if len(value) < min_length or _is_placeholder(value) or _is_public_jwt(value):
        return False
    entropy_bits = -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())
    # Words are long runs of one character class; generated text changes class every few characters.
    segments = re.findall(r"[A-Za-z0-9]{4,}", value)
    run_count = sum(len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", segment)) for segment in segments)
    transition_count = run_count - len(segments)
    min_transition_count = min(len(value) // 4, 5 if re.search(r"\d", value) else 9)
    words = (word for word in re.findall(r"[A-Z]?[a-z]{3,}", value) if not _NON_WORD.search(word))
    is_words = sum(map(len, words)) > 0.65 * len(value)
    is_aws_key = bool(re.fullmatch(r"A[KS]IA[A-Z0-9]{16}", value))
    is_irregular = transition_count >= min_transition_count and not is_words
    return entropy_bits >= _MIN_ENTROPY_BITS and (is_aws_key or is_irregular)
