"""Single tool calls and commands from the exploration of tools and commands, to be repeated under a fault."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

import msgspec

from dsh_conformance.contract.steps import Action, Step, get_step_kind
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.basic_uses import list_basic_uses
from dsh_conformance.explore.budget import STOP_AFTER_SECONDS
from dsh_conformance.explore.commands import has_exit_word
from dsh_conformance.explore.exploration_log import ExploredRun, get_exploration_log
from dsh_conformance.explore.workspace import refers_to_sample_files
from dsh_conformance.hosts.inventory import Inventory
from dsh_fakes.agent import Turn

_CAPTURED_VARIABLE = re.compile(r"\$\{?[a-z]")


@dataclass(frozen=True)
class Use:
    label: str
    """Such as "tool save_note", "command /note" or "turn"."""
    step: Action
    earlier_steps: tuple[Step, ...] = ()
    notice_kinds: frozenset[str] = frozenset()
    """Of the notices that followed when it was explored."""
    has_crashed: bool = False
    has_succeeded: bool = False
    is_basic: bool = False

    @property
    def file_steps(self) -> list[Step]:
        """The steps that wrote the files that it names."""
        if not any(map(refers_to_sample_files, [*(self.step.command or "").split(), *self._list_arguments()])):
            return []
        return list({repr(step): step for step in self.earlier_steps if get_step_kind(step) == "files"}.values())

    def _list_arguments(self) -> list[object]:
        return [reply.arguments for reply in self.step.model]


def list_uses(context: JobContext, added: Inventory) -> list[Use]:
    """Return the basic uses, and then each other tool call and command that the usage session has explored."""
    basic_uses = list_basic_uses(added, context.contract)
    uses = [
        Use(label, steps[-1], tuple(steps[:-1]), is_basic=True)
        for label, steps in basic_uses.items()
        if isinstance(steps[-1], Action)
    ]
    for explored in (entry for entry in list(get_exploration_log(context)) if entry.is_usage):
        history = list(explored.setup)
        for run in explored.runs:
            uses += (use for use in _split_run(run, history) if use.label in basic_uses and _is_repeatable(use))
            history += (step for step in run.steps if not get_step_kind(step).startswith("expect"))
    distinct: dict[tuple[str, bytes], Use] = {}
    for use in uses:
        key = (use.label, msgspec.json.encode([use.step.command, use.step.model]))
        first = distinct.setdefault(key, use)
        if use.notice_kinds - first.notice_kinds or use.has_crashed or use.has_succeeded > first.has_succeeded:
            kinds, has_succeeded = use.notice_kinds | first.notice_kinds, use.has_succeeded or first.has_succeeded
            distinct[key] = replace(use, notice_kinds=kinds, has_succeeded=has_succeeded, is_basic=first.is_basic)
    return [
        replace(use, step=msgspec.structs.replace(use.step, stop_after=STOP_AFTER_SECONDS)) for use in distinct.values()
    ]


def _is_repeatable(use: Use) -> bool:
    """A captured variable is defined only in its own executor, and stored {{braces}} may break every later turn."""
    text = msgspec.json.encode(use.step).decode()
    return not (_CAPTURED_VARIABLE.search(text) or "{{" in text or has_exit_word(use.step.command or ""))


def _split_run(run: ExploredRun, history: list[Step]) -> Iterator[Use]:
    """Yield a use for the last command of `run`, or for each tool call of its last turn."""
    turns = [(index, step) for index, step in enumerate(run.steps) if isinstance(step, Action) and _starts_turn(step)]
    for index, step in turns[-1:]:
        observed = ((*history, *run.steps[:index]), run.notice_kinds, run.has_crashed)
        turn = run.turn if run.turn and not run.turn.is_stopped else Turn()
        if step.command:
            is_success = bool(turn.result and turn.result.kind == "success")
            yield Use(f"command {step.command.split()[0]}", step, *observed, is_success)
            continue
        successes = [not call.result.is_error for call in turn.list_tool_calls()]
        for call_index, reply in enumerate(reply for reply in step.model if reply.call):
            single_call = msgspec.structs.replace(step, model=[msgspec.structs.replace(reply, same_reply=False)])
            yield Use(f"tool {reply.call}", single_call, *observed, any(successes[call_index : call_index + 1]))


def _starts_turn(step: Action) -> bool:
    return step.verb in ("say", "command")


def interleave_uses(uses: Iterable[Use]) -> list[Use]:
    """Return the first use of each label, then the second of each, and so on."""
    uses_by_label: defaultdict[str, list[Use]] = defaultdict(list)
    for use in uses:
        uses_by_label[use.label].append(use)
    return [use for group in zip_longest(*uses_by_label.values()) for use in group if use]
