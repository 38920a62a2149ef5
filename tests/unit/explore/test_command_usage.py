import pytest

from dsh_conformance.explore.command_exploration import list_declared_arguments
from dsh_conformance.explore.command_usage import parse_hint, parse_listed_words, parse_usages
from dsh_conformance.hosts.inventory import Command


def join_words(arguments):
    return {" ".join(words) for words in arguments}


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        ("on|off", {"on", "off"}),
        ("[<key> | none | list]", {"sample", "none", "list"}),
        ("add <name> | remove <id>", {"add sample", "remove $id"}),
        ("mode <brief|full> [--save]", {"mode brief", "mode full", "mode brief --save", "mode full --save"}),
        ("mode on|off", {"mode on", "mode off", "off"}),
        ("export FILE", {"export sample/notes.md"}),
        ("开启｜导入 ＜文件＞", {"开启", "导入 sample/notes.md"}),
        ("open /etc/hosts", {"open"}),
        ("[[[", set()),
    ],
)
def test_a_hint_is_expanded(hint, expected):
    assert join_words(parse_hint(hint)) == expected


def test_usages_are_found_in_prose():
    text = "Usage: /notes list - shows all\n用法：/notes find <name>；或 /notes sync now，/other x"
    assert join_words(parse_usages("notes", text)) == {"list", "find sample", "sync now"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Subcommands:\n  list         shows all\n  show <id>    shows one", {"list", "show $id"}),
        ("Expected one of: low, medium or high", {"low", "medium", "high"}),
        ("可选：开启、关闭", {"开启", "关闭"}),
        ("Saved in /home/user/notes", set()),
    ],
)
def test_listed_words_are_found(text, expected):
    assert join_words(parse_listed_words(text)) == expected


def test_what_destroys_data_runs_last():
    command = Command("notes", "x", {"hint": "clear | list | add"})
    assert list_declared_arguments(command) == [(), ("add",), ("list",), ("clear",)]


def test_the_examples_of_a_shell_command_are_not_run():
    command = Command("run", "For example /run reboot", {"hint": "<command>"})
    assert join_words(list_declared_arguments(command)) == {"", "echo sample"}
