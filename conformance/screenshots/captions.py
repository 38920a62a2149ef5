"""The caption of a screenshot, in the screenshot's language."""

from dsh_conformance.browser.capture import LABEL
from dsh_conformance.browser.observations import Surface
from dsh_conformance.browser.tab import Language, Theme

_SLOT_CAPTIONS = {
    "command": ("The /{key} command", "/{key} 命令"),
    "conversation.input.dock": ("Above the message box", "输入框上方"),
    "conversation.composer.dock": ("Below the message box", "输入框下方"),
    "conversation.input": ("In the message box", "输入框"),
    "conversation.session.header": ("In the conversation's header", "对话标题栏"),
    "conversation.view": ("A tab of the conversation", "对话标签页"),
    "conversation": ("In the conversation", "对话"),
    "main": ("The main panel", "主面板"),
    "plugins": ("On the Plugins page", "插件页"),
    "settings": ("In Settings", "设置"),
    "sidebar.right": ("In the right sidebar", "右侧栏"),
    "sidebar": ("In the sidebar", "侧栏"),
    "": ("In the app", "应用界面"),
}
"""(English, Chinese), by the prefix of the slot's name."""

PAGE_CAPTIONS: dict[Language, str] = {"en": "A conversation", "zh": "对话"}


def build_caption(surface: Surface, siblings: list[Surface], language: Language) -> str:
    """`siblings` are all of the plugin's surfaces. A panel's label is that of its row in the sidebar."""
    row_labels = (other.label for other in siblings if other.name == f"sidebar.panellist/{surface.key}")
    label = next(row_labels, "") if surface.slot == "main" else surface.label
    english, chinese = next(captions for prefix, captions in _SLOT_CAPTIONS.items() if surface.slot.startswith(prefix))
    caption, colon = (chinese, "：") if language == "zh" else (english, ": ")
    return colon.join(filter(None, (caption.format(key=surface.key), label)))


def append_label(caption: str, theme: Theme, language: Language) -> str:
    if language == "zh":
        return f"{caption}（{'深色' if theme == 'dark' else '浅色'}）。演示数据（{LABEL}）。"
    return f"{caption} ({theme}). {LABEL}."
