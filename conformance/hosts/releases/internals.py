"""Patterns that match a plugin's use of host internals, which change without notice."""

import re

HOST_CLASS = "a CSS class that the host's build generates"

INTERNALS = {
    "the name of the host's log files, which changes with their format": re.compile(
        r"(?<![\w-])session(?:\.v\d+)?\.jsonl(?:\.zstd)?(?=['\"`])"
    ),
    "a file inside a host package": re.compile(r"['\"`/]@deepseek-ai/dsh[\w-]*/(?:lib|src|dist)/[\w./-]+\.[cm]?[jt]s"),
    HOST_CLASS: re.compile(
        # A selector beside one for a role or a data attribute, in a list or after `??`, is only a fallback.
        r"(?<![?|]{2} document\.)(?:querySelector(?:All)?|closest|matches)\(\s*['\"`]"
        r"(?!(?=[^\n)]*,)[^\n)]*\[(?:data-|role))[^'\"`\n]*?"
        r"\.(?=[\w-]{0,5}[A-Z0-9][\w-]*[A-Z0-9_])[\w-]{6}_[a-z][A-Za-z]+"
    ),
    "a private field of the host": re.compile(r"\bctx\.(?:root\.)?(?:events\._hooks|fiber\._\w+|loader\.internal)\b"),
}
