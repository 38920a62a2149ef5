"""Plausible values for a parameter, from its name, description, default and examples.

No value leads out of the temporary home: paths are in the workspace, addresses are in the reserved .invalid domain,
and text from a description is used only if it is neither a path, an address nor a shell command.
"""

import re
from collections.abc import Iterator
from typing import Any

from dsh_conformance.explore import workspace
from dsh_conformance.explore.names import normalize_name
from dsh_conformance.explore.values import DOMAIN, UNPRIVILEGED_PORT, UUID, WORDS, Schema
from dsh_conformance.steps.state import CONVERSATION_VARIABLE

SENTENCE = "A sample note about the build."
TEMPLATE_SENTENCE = "The page shows {{ user.name }}."
SHELL_COMMAND = "echo sample"
_UNUSED_PID = 2**31 - 2
"""Above the maximum of Linux and macOS, and not a multiple of 4 as on Windows."""
_MAX_LITERALS = 8
_WORD = r"[^\W\d_][\w-]{0,23}"
_SAFE_TEXT = re.compile(r"(?!.*localhost)[\w#][\w #,+-]{0,59}|\d+(\.\d+){1,2}|\d\d:\d\d|\*\.\w+")
_QUOTED = re.compile(r"""(?<![A-Za-z])(?:"([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`|“([^”\n]+)”|「([^」\n]+)」)""")
_EXAMPLE = re.compile(
    r"(?:e\.g\.,?|such as|for example,?|[Dd]efaults?(?: to|:)?|例如|比如|如|默认)[:：]?\s*([A-Za-z\d#][\w#./:-]*)"
)
_CHOICE_LISTS = (
    re.compile(rf"(?<![\w/.\\:-]){_WORD}(?:(?:\s*[|｜、]\s*| / |/){_WORD})+(?![\w/\\-]|\.\w)"),
    re.compile(rf"(?:[:：(（]|one of|\bare\b)\s*({_WORD}(?:\s*[,，]\s*(?:or |and )?{_WORD})+(?: or {_WORD})?)"),
)
_LABELLED_CHOICE = re.compile(r"(?:^|[:：;；,，(（]\s*)([a-z][a-z_-]{1,23})(?: ?[(（]| ?=)", re.MULTILINE)
_COORDINATES = re.compile(r"\bx\w?, ?y\w?(, ?\w{1,6}, ?\w{1,6})?\b")
_PATH_NAMES = r"paths?|files?|filename|filepath|dir|directory|folder|cwd|root|workdir|路径|文件|目录"
_PATH_DESCRIPTION = re.compile(
    r"(file|image|local|absolute|relative|output|workspace)[ -]paths?\b|\bpaths? (to|of)\b|\bdirectory\b|路径|目录",
    re.IGNORECASE,
)
_FILES_BY_TOPIC = {
    r"image|photo|picture|screenshot|png|jpe?g|图片|图像|截图": workspace.IMAGE_FILE,
    r"\b(dir|directory|folder|cwd|root|workdir|repo\w*)\b|目录": workspace.DIRECTORY,
    r"json": workspace.JSON_FILE,
    r"csv|spreadsheet|表格": workspace.TABLE_FILE,
    r"html": workspace.HTML_FILE,
    r"source|code|script|module|源码|代码": workspace.SOURCE_FILE,
}
_URLS = [f"https://{DOMAIN}/sample"]
_DATES = ["2026-03-12", "2026-03-12T14:20:00Z"]
_TEXTS_BY_FORMAT = {
    **dict.fromkeys(("uri", "url", "uri-reference"), _URLS),
    "date": _DATES[:1],
    "date-time": _DATES[1:],
    "time": ["14:20:00Z"],
    "email": [f"sample@{DOMAIN}"],
    "hostname": [DOMAIN],
    "uuid": [UUID],
}
_TEXTS_BY_NAME = {
    r"urls?|uri|links?|href|endpoint|webhook|proxy|remote|网址|链接": _URLS,
    r"host|hostname|site|server|address|ip": [DOMAIN],
    r"pids?": [str(_UNUSED_PID)],
    r"port": [str(UNPRIVILEGED_PORT)],
    r"e?mail": _TEXTS_BY_FORMAT["email"],
    r"(session|conversation)( ids?)?|会话": [f"${CONVERSATION_VARIABLE}", WORDS[0]],
    r"date|day|due|deadline|since|until|after|before|at|when|timestamp|datetime|time|日期|时间": _DATES,
    r"glob": ["**/*.md", "*"],
    r"cron": ["0 9 * * 1"],
    r"timezone|tz|zone": ["Asia/Shanghai", "UTC"],
    r"lang|language|locale|语言": ["en", "zh"],
    r"colou?r|颜色": ["#ff0000", "red"],
    r"version|版本": ["1.0.0"],
    r"json": ['{"name": "sample"}'],
    r"sql": ["SELECT 1"],
    r"code|expression|expr": ["1 + 1"],
    r"n|count|number|num|limit|index|days|amount|数量|序号|编号": ["1", "2"],
    r"content|text|body|message|note|description|summary|prompt|question|task|reason|comment|内容|文本|消息": [
        SENTENCE,
        WORDS[0],
        "# 样例\n\nA second sample.",
    ],
}
_SHELL_NAMES = re.compile(r"\b(cmd|command|commands|shell|script|program|executable|argv|bin)$|(?<!子)命令")


def is_shell_command_name(name: str) -> bool:
    return bool(_SHELL_NAMES.search(normalize_name(name)))


def suggest_values(name: str, schema: Schema) -> list[Any]:
    """Return values for a string or a number, the most plausible first. They may break the constraints of `schema`."""
    words, description = normalize_name(name), str(schema.get("description", ""))
    examples = schema.get("examples")
    declared = [schema.get("default"), *(examples if isinstance(examples, list) else ())]
    if schema.get("type") in ("integer", "number"):
        return _suggest_numbers(words, [value for value in declared if isinstance(value, int | float)])
    if is_shell_command_name(name) or re.search(r"\b(shell|bash|command line)\b", description[:80], re.IGNORECASE):
        return [SHELL_COMMAND]
    if texts := _TEXTS_BY_FORMAT.get(str(schema.get("format"))) or _suggest_paths(words, description):
        return texts
    literals = [value for value in declared if isinstance(value, str) and _SAFE_TEXT.fullmatch(value)]
    named = next((texts for names, texts in _TEXTS_BY_NAME.items() if re.search(rf"\b({names})$", words)), [])
    described = [*_suggest_by_format(description), *extract_literals(description)]
    # Names and ids start with the same word in every tool, so that one finds what another has stored.
    is_key = bool(re.search(r"\b(ids?|names?|keys?|titles?|tags?|query|keywords?|match|search)$", words))
    preferred = [*literals, *named, *([WORDS[0]] if is_key else []), *described]
    return list(dict.fromkeys([*preferred, *(() if named else WORDS[:2])]))


def extract_choices(text: str) -> list[str]:
    """Return the words of each list of alternatives in `text`, such as `on|off` and `one of: a, b`."""
    lists = (match[match.lastindex or 0] for pattern in _CHOICE_LISTS for match in pattern.finditer(text))
    words = [*re.split(r"\s*(?:[|｜、/,，]\s*(?:or |and )?| or )\s*", choices) for choices in lists]
    labelled = _LABELLED_CHOICE.findall(text)
    words += labelled if len(labelled) > 1 else []
    return [word for word in dict.fromkeys(words) if _SAFE_TEXT.fullmatch(word)]


def extract_literals(description: str) -> list[str]:
    """Return the quoted values, the examples and the alternatives in `description`."""
    quoted = ["".join(groups) for groups in _QUOTED.findall(description)]
    examples = [example.rstrip(".:") for example in _EXAMPLE.findall(description)]
    literals = dict.fromkeys([*quoted, *extract_choices(description), *examples])
    return [literal for literal in literals if _SAFE_TEXT.fullmatch(literal)][:_MAX_LITERALS]


def _suggest_numbers(words: str, declared: list[float]) -> list[float]:
    if re.search(r"\bpids?$|\bprocess id$", words):
        return [_UNUSED_PID]
    if re.search(r"\bport$", words):
        return [UNPRIVILEGED_PORT]
    if re.search(r"\b(ms|millis\w*)$", words):
        return [500]
    if re.search(r"\b(timeout|wait|delay|sleep|seconds|duration)\b", words):
        return [1]
    if re.search(r"\b(limit|max|width|height|size|x2|y2|top k|length)\b", words):
        return [*declared, 16, 1]
    return [*declared, 1, 2, 0]


def _suggest_paths(words: str, description: str) -> list[str]:
    is_named = re.search(rf"\b({_PATH_NAMES}|images?)$", words)
    is_described = _PATH_DESCRIPTION.search(description[:80])
    if not (is_named or (is_described and not re.search(r"\b(ids?|name|query|mode|action|content|text)$", words))):
        return []
    topics = (words, description.lower())
    files = [file for text in topics for topic, file in _FILES_BY_TOPIC.items() if re.search(topic, text)]
    if re.search(r"\b(out|output|dest|destination|save|export)\b", words) and workspace.DIRECTORY not in files[:1]:
        files = [re.sub(r"/\w+", "/output", [*files, workspace.TEXT_FILE][0])]
    first, *others = dict.fromkeys([*files, workspace.TEXT_FILE, workspace.DIRECTORY])
    return [f"$WORKSPACE/{first}", first, *others[:2], f"{workspace.DIRECTORY}/missing.txt"]


def _suggest_by_format(description: str) -> Iterator[str]:
    if coordinates := _COORDINATES.search(description):
        yield "4,4,20,20" if coordinates[1] else "4,4"
    if re.search(r"YYYY-MM-DD|ISO[ -]?8601", description, re.IGNORECASE):
        yield from _DATES
    if re.search(r"\bJSON\b", description[:40]):
        yield '{"name": "sample"}'
    if re.search(r"\bURL\b", description[:40]):
        yield from _URLS
