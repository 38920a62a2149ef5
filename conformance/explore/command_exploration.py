"""Run a command with each subcommand that its hint, its description and its replies name."""

import re
from collections.abc import Callable

from dsh_conformance.contract.steps import Action
from dsh_conformance.explore.budget import STOP_AFTER_SECONDS, Deadline
from dsh_conformance.explore.command_usage import Words, parse_hint, parse_listed_words, parse_usages
from dsh_conformance.explore.commands import has_exit_word, may_end_host
from dsh_conformance.explore.explorer import Explorer, Observation
from dsh_conformance.explore.identifiers import ID_REFERENCE, build_id_capture
from dsh_conformance.explore.names import get_effect_rank
from dsh_conformance.explore.suggestions import SHELL_COMMAND, is_shell_command_name
from dsh_conformance.explore.values import WORDS
from dsh_conformance.hosts.inventory import Command
from dsh_fakes.wire import Tool

FOLLOW_UP = Action(say="Carry on.", stop_after=STOP_AFTER_SECONDS)
_MAX_LINES = 48
_MAX_LISTED_WORDS = 12
_MIN_COMPLETE_USAGES = 4
"""A reply with this many usages is a full help text, whose other lists are prose."""
_MAX_FOLLOW_UPS = 8
_RUN_WORDS = re.compile(r"\b(run|exec|sh\b|shell|bash|terminal|spawn|launch)|执行|运行|终端", re.IGNORECASE)
_UNKNOWN_WORD = "qzx"
"""Most commands reply to it with their usage."""


def build_command_step(line: str) -> Action:
    return Action(command=line, approve=True, may_fail=True, stop_after=STOP_AFTER_SECONDS)


def list_declared_arguments(command: Command) -> list[Words]:
    """Return no arguments, and those in the hint and the description of `command`, the destructive ones last."""
    hint = str((command.input or {}).get("hint", ""))
    if _takes_shell_command(command):
        return [(), (SHELL_COMMAND,)]
    declared = [*parse_usages(command.name, hint), *parse_hint(hint.removeprefix(f"/{command.name}"))]
    declared += [*parse_usages(command.name, command.description), *parse_listed_words(command.description)]
    return sorted(dict.fromkeys([(), *declared]), key=_get_order)


class CommandExploration:
    def __init__(self, explorer: Explorer, command: Command, deadline: Deadline) -> None:
        self.lines: list[str] = []
        """Those that ran."""
        self._explorer, self._command, self._deadline = explorer, command, deadline
        self._pending = list_declared_arguments(command)
        self._seen = set(self._pending)
        self._replies: set[str] = set()
        self._has_id = False

    def run_declared_lines(self, max_count: int) -> None:
        """Run only what the hint and the description name, without learning from the replies."""
        for words in self._pending[:max_count]:
            self._run_line(words)

    def explore_command(self, on_turn: Callable[[list[Tool]], None]) -> None:
        """Run the declared lines, and learn further ones from the replies.

        A command may register tools, so `on_turn` receives those that each later turn offers.
        """
        self._add_arguments([] if _takes_shell_command(self._command) else [(_UNKNOWN_WORD,), ("help",), (WORDS[0],)])
        follow_up_count = 0
        self._explorer.take_coverage_gain()
        while self._pending and len(self.lines) < _MAX_LINES and not (self.lines and self._deadline.has_passed):
            words = self._pending.pop(0)
            if not (observation := self._run_line(words)):
                continue
            has_gained = self._explorer.take_coverage_gain() > 0
            if observation.response:
                self._learn_from_reply(words, observation.response.text, has_gained=has_gained)
            # A mode that the line has set shows only in a turn.
            is_success = observation.response and not observation.response.is_error
            if is_success and has_gained and words and (follow_up_count := follow_up_count + 1) <= _MAX_FOLLOW_UPS:
                self._run_turn(on_turn)
                self._explorer.take_coverage_gain()
        if self._pending and self._deadline.has_passed:
            reason = "the time limit of exploration had passed"
            self._explorer.context.record_not_exercised(f"further subcommands of /{self._command.name}: {reason}")
        self._run_turn(on_turn)

    def _run_turn(self, on_turn: Callable[[list[Tool]], None]) -> None:
        if self._explorer.session.is_running and (turn := self._explorer.run([FOLLOW_UP]).turn) and turn.requests:
            on_turn(turn.requests[-1].tools)

    def _format_line(self, words: Words) -> str:
        operands = ("1" if word == ID_REFERENCE and not self._has_id else word for word in words)
        return " ".join((f"/{self._command.name}", *operands))

    def _run_line(self, words: Words) -> Observation | None:
        explorer, line = self._explorer, self._format_line(words)
        if explorer.context.contract.explore.exclude.excludes_command(line) or explorer.is_exhausted:
            return None
        explorer.expects_exit |= may_end_host(self._command) or has_exit_word(line)
        # A command that ends the host does so after its reply.
        wait = [Action(expect="crashes", absent=True, throughout=0.3)] if has_exit_word(line) else []
        observation = explorer.run([build_command_step(line), *wait])
        self.lines.append(line)
        if observation.turn and observation.turn.is_stopped:
            explorer.context.record_not_exercised(f"command {line}: it was stopped after {STOP_AFTER_SECONDS} s")
            self._pending = [other for other in self._pending if words and other[:1] != words[:1]]
        elif not explorer.session.is_running and not words:
            self._pending = []
        elif observation.response and not observation.response.is_error and get_effect_rank(" ".join(words[:2])) == 0:
            capture = build_id_capture(observation.response.text)
            self._has_id |= bool(capture and explorer.run([capture]).is_complete)
        return observation

    def _learn_from_reply(self, words: Words, reply: str, *, has_gained: bool) -> None:
        if _takes_shell_command(self._command):
            return
        is_top_level = words in ((), (_UNKNOWN_WORD,), ("help",))
        if (shape := reply.replace(" ".join(words), "") if words else reply) not in self._replies:
            self._replies.add(shape)
            self._add_arguments(usages := parse_usages(self._command.name, reply))
            listed = parse_listed_words(reply)[:_MAX_LISTED_WORDS] if len(usages) < _MIN_COMPLETE_USAGES else []
            if is_top_level:
                self._add_arguments(listed)
            elif len(words) == 1 and words not in listed:
                self._add_arguments([(*words, *other) for other in listed])
        has_operand_form = any(other[: len(words)] == words and other != words for other in self._seen)
        if has_gained and len(words) == 1 and not (is_top_level or has_operand_form or words[0] == WORDS[0]):
            self._add_arguments([(*words, WORDS[0]), (*words, ID_REFERENCE)])

    def _add_arguments(self, arguments: list[Words]) -> None:
        # Each subcommand also runs without its operands.
        new = [words for full in arguments for words in (full, full[:1]) if words not in self._seen]
        self._seen.update(new)
        self._pending = sorted(dict.fromkeys([*self._pending, *new]), key=_get_order)


def _get_order(words: Words) -> tuple[bool, int, bool]:
    """Lines that show the usage come first, those with an id after what creates it, and flags last."""
    is_usage = words in ((), (_UNKNOWN_WORD,))
    has_flag = any(word.startswith("-") for word in words[1:])
    return has_flag, -1 if is_usage else get_effect_rank(" ".join(words[:2])), ID_REFERENCE in words


def _takes_shell_command(command: Command) -> bool:
    """The examples of such a command are programs, which must not be run."""
    operand = re.fullmatch(r"[<\[]([^<>\[\]|]+)[>\]]", str((command.input or {}).get("hint", "")).strip())
    # `<command>` alone may stand for a subcommand.
    return bool(
        operand and is_shell_command_name(operand[1]) and _RUN_WORDS.search(f"{command.name} {command.description}")
    )
