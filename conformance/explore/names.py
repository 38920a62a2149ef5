"""What the name of a tool, command, route, field or control says about it."""

import re

_DESTRUCTIVE_WORDS = re.compile(
    r"\b(delete|del|remove|rm|clear|reset|purge|drop|retract|forget|uninstall|unset|disable|off|stop|cancel|close"
    r"|archive|reject|kill|prune|release)\b|删除|清空|清除|移除|重置|关闭"
)
_CREATING_WORDS = re.compile(
    r"\b(add|create|new|define|save|write|set|store|put|insert|remember|record|start|init|enable|on|open)\b"
    r"|添加|新建|创建|保存|开启"
)
_HOST_ENDING_WORDS = re.compile(
    r"\b(restart|reboot|relaunch|shut ?down|quit|exit|install|uninstall|upgrade)\b|重启|退出|安装|卸载|升级"
)
_DISMISSING_WORDS = re.compile(
    r"^(close|cancel|dismiss|skip|back|done|later|not now|got it|no|x|关闭|取消|跳过|返回|知道了|完成)\b|^$"
)


def split_words(name: str) -> list[str]:
    """Return the lower-case words of `name`, which may be in camelCase, snake_case or kebab-case."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", " ", name).lower().split()


def normalize_name(name: str) -> str:
    """Return the words of `name`, with spaces between them."""
    return " ".join(split_words(name))


def get_last_word(name: str) -> str:
    return "".join(split_words(name)[-1:])


def is_destructive_name(name: str) -> bool:
    return bool(_DESTRUCTIVE_WORDS.search(normalize_name(name)))


def may_end_host_name(name: str) -> bool:
    """Whether `name` says that it ends the host, or changes the installed packages."""
    return bool(_HOST_ENDING_WORDS.search(normalize_name(name)))


def is_dismissing_name(name: str) -> bool:
    """Whether a button `name` closes its dialog. A name such as "×" has no words."""
    return bool(_DISMISSING_WORDS.search(normalize_name(name)))


def get_effect_rank(name: str) -> int:
    """A sort key that puts what creates data first (0) and what destroys it last (2)."""
    return 2 if is_destructive_name(name) else 0 if _CREATING_WORDS.search(normalize_name(name)) else 1


def is_id_name(name: str) -> bool:
    return get_last_word(name) in ("id", "ids", "uuid") or "编号" in name


def is_reference_name(name: str) -> bool:
    """Whether a parameter `name` takes a value from an earlier result."""
    return is_id_name(name) or get_last_word(name) in ("handle", "ref", "token")
