"""Credential formats and secret names, shared by redaction and by the tarball scan."""

import re


def _compile_token(prefix: str, suffix_pattern: str) -> re.Pattern[str]:
    """Match a token at a word start or after an escape. `prefix` precedes the lookbehinds, as `re` finds it fast."""
    boundary = rf"(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix}))"
    return re.compile(rf"{prefix}{boundary}{suffix_pattern}", re.ASCII)


PRIVATE_KEY_PATTERN = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[\s\w+/=\\]*-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----|[\s\w+/=\\]*)"
)

CREDENTIAL_PATTERNS: tuple[re.Pattern[str], ...] = (
    PRIVATE_KEY_PATTERN,
    _compile_token("sk-", r"[\w-]{20,}"),  # DeepSeek, OpenAI, Anthropic, OpenRouter, Moonshot, DashScope
    _compile_token("sk_live_", r"[A-Za-z0-9]{20,}"),  # Stripe
    _compile_token("rk_live_", r"[A-Za-z0-9]{20,}"),
    _compile_token("npm_", r"[A-Za-z0-9]{30,}"),
    _compile_token("pypi-AgE", r"[\w-]{50,}"),
    _compile_token("gh[pousr]_", r"[A-Za-z0-9]{30,}"),
    _compile_token("github_pat_", r"\w{30,}"),
    _compile_token("glpat-", r"[\w-]{20,}"),  # GitLab
    _compile_token("A[KS]IA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),  # AWS
    _compile_token("LTAI", r"[A-Za-z0-9]{12,20}(?![A-Za-z0-9+/])"),  # Alibaba Cloud
    _compile_token("AKID", r"[A-Za-z0-9]{32}(?![A-Za-z0-9+/])"),  # Tencent Cloud
    _compile_token("AIza", r"[\w-]{35}(?![\w+/-])"),  # Google
    _compile_token("hf_", r"[A-Za-z0-9]{34,}"),  # Hugging Face
    _compile_token("gsk_", r"[A-Za-z0-9]{48,}"),  # Groq
    _compile_token("xai-", r"[A-Za-z0-9]{60,}"),
    _compile_token("pplx-", r"[A-Za-z0-9]{40,}"),  # Perplexity
    _compile_token("tvly-", r"(?:[a-z]{3,4}-)?[\w-]{30,}"),  # Tavily
    _compile_token("xox[abeprs]-", r"\d[A-Za-z0-9-]{20,}"),  # Slack
    _compile_token(r"SG\.", r"[\w-]{22}\.[\w-]{43}"),  # SendGrid
    _compile_token("eyJ", r"(?<![_-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),  # JSON Web Token
    re.compile(r"https://hooks\.slack\.com/services/T\w+/B\w+/\w{20,}"),
    re.compile(r"https://discord(?:app)?\.com/api/webhooks/\d+/[\w-]{60,}"),
    re.compile(r"https://open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/[0-9a-f-]{36}"),
)
"""The whole match of each pattern is the credential."""

SECRET_WORD_PATTERN = r"(?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d|credentials?|_auth)"

_SECRET_NAME = re.compile(
    rf"(?:{SECRET_WORD_PATTERN}|(?:signing|encryption|license|master|app|auth|subscription|account)_?key"
    r"|passphrase|authorization|cookie|_pwd|_pat|(?:^|_)pass)s?$"
)
_KEY_SUFFIX = re.compile(r"_keys?$", re.IGNORECASE)
_NON_SECRET_PREFIX = re.compile(r"(?:^|_)(?:max|min|num|public_key|publishable)(?:_|$)")


def is_secret_name(name: str, *, include_key_suffix: bool = True) -> bool:
    """Whether a variable, field or header called `name` holds a secret.

    `include_key_suffix` accepts any NAME_KEY, which covers both DEEPSEEK_KEY and SORT_KEY.
    """
    snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name).lower()
    if _NON_SECRET_PREFIX.search(snake_case):
        return False
    return bool(_SECRET_NAME.search(snake_case) or (include_key_suffix and _KEY_SUFFIX.search(name)))
