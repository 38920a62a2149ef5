"""Call tools in batches, and continue with each tool for as long as its calls reach new code."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dsh_conformance.contract.steps import Action, ModelReply
from dsh_conformance.explore.budget import STOP_AFTER_SECONDS, Deadline
from dsh_conformance.explore.commands import has_exit_word
from dsh_conformance.explore.explorer import Explorer
from dsh_conformance.explore.identifiers import build_id_capture
from dsh_conformance.explore.names import get_effect_rank
from dsh_conformance.explore.suggestions import SENTENCE, TEMPLATE_SENTENCE, extract_choices
from dsh_conformance.explore.tool_arguments import Arguments, ToolArguments
from dsh_conformance.explore.values import WORDS
from dsh_conformance.explore.workspace import WRITE_SAMPLE_FILES
from dsh_conformance.packages.package import iter_strings
from dsh_fakes.agent import ECHO_TOOL, LoggedCall, Turn
from dsh_fakes.wire import Tool

_BATCH_SIZE = 32
_MAX_CALLS = 600
"""After this many, no further input is mutated."""
_MAX_VARIANTS = 256
_MAX_VARIANTS_PER_TOOL = 64
_MAX_MUTATION_ROUNDS = 4
_MUTANTS_PER_ROUND = 12
_MAX_ID_PRODUCERS = 6
_OFFLINE_STOP_SECONDS = 1
_MAX_OFFLINE_STOPS = 6
_MAX_CORRECTIONS = 8
_DESTRUCTIVE_RANK = 2
_VARIABLE_TEXT = re.compile(r"\w*\d[\w-]*|sample[\w-]*")


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Arguments


def build_call_step(calls: Sequence[Call], stop_after_seconds: float = STOP_AFTER_SECONDS) -> Action:
    """Return a turn in which the model makes `calls` in one reply."""
    replies = [
        ModelReply(call=call.name, arguments=call.arguments or None, same_reply=index > 0)
        for index, call in enumerate(calls)
    ]
    return Action(say="Use the tool.", model=replies, approve=True, stop_after=stop_after_seconds)


def call_host_tools(explorer: Explorer, tools: Sequence[Tool]) -> int:
    """Call each of the host's `tools` once, and return the number of calls."""
    excluded_names = explorer.context.contract.explore.exclude.tools
    generators = [ToolArguments(tool) for tool in tools if tool.name not in excluded_names]
    calls = [Call(item.name, item.first) for item in generators if item.first]
    if calls:
        explorer.run([WRITE_SAMPLE_FILES, build_call_step(calls)])
    return len(calls)


class ToolExploration:
    """Explores the tools that the model is offered, also those that appear meanwhile, except `ignored_names`."""

    def __init__(self, explorer: Explorer, ignored_names: Collection[str], deadline: Deadline) -> None:
        self.call_count = 0
        self.called_names: set[str] = set()
        self._explorer, self._deadline = explorer, deadline
        self._ignored_names = {*ignored_names, ECHO_TOOL, *explorer.context.contract.explore.exclude.tools}
        self.offered_tools: dict[str, Tool] = {}
        self.generators: dict[str, ToolArguments] = {}
        self._explored_names: set[str] = set()
        self._slow_names: set[str] = set()
        self._lost_names: set[str] = set()
        self._stopped_operations: list[tuple[str, str]] = []
        self._stop_counts: Counter[str] = Counter()
        self._successful_names: set[str] = set()
        self._result_shapes: set[tuple[str, str]] = set()
        self._corpus: defaultdict[str, list[Arguments]] = defaultdict(list)
        """For each tool, the arguments that gave a new kind of result in a batch that reached new code."""
        self._corrections: defaultdict[str, list[Arguments]] = defaultdict(list)
        self._stored_words: dict[str, None] = dict.fromkeys(WORDS[:2])
        """The names in the arguments of successful calls that create data."""
        self._text_calls: list[Call] = []
        """The successful calls that have SENTENCE among their arguments."""
        self._creating_calls: dict[str, Call] = {}
        self._id_producers: dict[tuple[str, str], tuple[Call, Action]] = {}

    def explore_tools(self, tools: Iterable[Tool]) -> None:
        """`tools` are those that the model is offered now. The most valuable calls come first."""
        self.offered_tools = {tool.name: tool for tool in tools}
        while generators := self._add_new_generators():
            self._explorer.run([WRITE_SAMPLE_FILES])
            self._run_calls(
                [Call(item.name, item.first) for item in generators if item.first is not None], is_first=True
            )
            self._explorer.take_coverage_gain()
            share = min(_MAX_VARIANTS_PER_TOOL, _MAX_VARIANTS // len(generators))
            variants = {item.name: item.list_variants(share) for item in generators}
            destructive_calls = []
            for item in generators:
                calls = sorted((Call(item.name, arguments) for arguments in variants[item.name]), key=self._get_rank)
                destructive_calls += [call for call in calls if self._get_rank(call) == _DESTRUCTIVE_RANK]
                self._run_steered([call for call in calls if self._get_rank(call) != _DESTRUCTIVE_RANK])
            self._pass_ids()
            for item in generators:
                self._run_steered([call for call in destructive_calls if call.name == item.name])
            self._run_mutation_rounds(generators)
            # Later cases need data, which the destructive calls may have removed.
            self._run_calls(list(self._creating_calls.values()))

    def store_template_text(self) -> None:
        """Repeat the calls that took free text, with {{braces}} in it. This may break every later turn."""
        calls = sorted(self._text_calls, key=self._get_rank)
        kept = [call for call in calls if self._get_rank(call) != _DESTRUCTIVE_RANK][:_BATCH_SIZE]
        self._run_calls([Call(call.name, _replace_sentence(call.arguments)) for call in kept])

    def repeat_operations(self, generators: Iterable[ToolArguments], tools: Iterable[Tool]) -> None:
        """Call each operation of each of `generators` once, if it is among the offered `tools`."""
        self.offered_tools = {tool.name: tool for tool in tools}
        generators = [item for item in generators if item.name not in self._ignored_names]
        self.generators |= {item.name: item for item in generators}
        calls = [Call(item.name, arguments) for item in generators for arguments in item.list_operations()]
        if calls:
            self._explorer.run([WRITE_SAMPLE_FILES])
        self._run_calls(sorted(calls, key=self._get_rank))

    def record_gaps(self) -> None:
        """Tell the report which tools were not called, or never succeeded."""
        record = self._explorer.context.record_not_exercised
        for name, generator in ((name, item) for name, item in self.generators.items() if name in self._explored_names):
            if generator.first is None:
                record(f"tool {name}: no arguments could be generated, so give examples under `tools`")
            elif name in self._lost_names:
                record(f"tool {name}: a call did not return, and no other was tried")
            elif name in self._stop_counts:
                record(f"tool {name}: a slow call was stopped, and that operation was not tried again")
            elif name not in self.called_names:
                record(f"tool {name}: exploration ended before it was called")
            elif name not in self._successful_names:
                record(f"tool {name}: it refused every generated call, so give examples under `tools`")
        if self.generators and self._deadline.has_passed:
            record("further tool calls: the time limit of exploration had passed")

    def _add_new_generators(self) -> list[ToolArguments]:
        names = [name for name in self.offered_tools if name not in (*self._ignored_names, *self.generators)]
        examples = self._explorer.context.contract.tools
        added = [ToolArguments(self.offered_tools[name], examples.get(name, ())) for name in names]
        self.generators |= {item.name: item for item in added}
        self._explored_names.update(names)
        return sorted(added, key=lambda item: get_effect_rank(item.name))

    def _get_rank(self, call: Call) -> int:
        return self.generators[call.name].get_rank(call.arguments)

    def _run_mutation_rounds(self, generators: list[ToolArguments]) -> None:
        for index in range(_MAX_MUTATION_ROUNDS):
            gaining = []
            for item in (item for item in generators if self.call_count < _MAX_CALLS):
                inputs = [*self._corrections.pop(item.name, []), *(item.examples if index == 0 else ())]
                inputs += item.generate_mutants(self._corpus[item.name], _MUTANTS_PER_ROUND, list(self._stored_words))
                if inputs != [{}] and self._run_steered([Call(item.name, arguments) for arguments in inputs]):
                    gaining.append(item)
            generators = gaining

    def _pass_ids(self) -> None:
        """Repeat each call that returned an id, capture the id, and pass it to every operation that takes one."""
        producers, self._id_producers = list(self._id_producers.values()), {}
        for producer, capture in producers[:_MAX_ID_PRODUCERS]:
            generators = sorted(self.generators.values(), key=lambda item: item.name != producer.name)
            uses = [Call(item.name, arguments) for item in generators for arguments in item.list_id_uses()]
            if (
                uses
                and self._can_call(producer)
                and self._explorer.run([build_call_step([producer]), capture]).is_complete
            ):
                self._run_steered(sorted(uses[:_BATCH_SIZE], key=self._get_rank))

    def _run_steered(self, calls: Sequence[Call]) -> bool:
        """Return whether `calls` reached new code."""
        novel_calls = self._run_calls(calls)
        if not (calls and self._explorer.take_coverage_gain()):
            return False
        accepted_calls = [call for call, is_error in novel_calls if not is_error]
        for call in accepted_calls or [call for call, _ in novel_calls] or calls[:1]:
            self._corpus[call.name].append(call.arguments)
        return True

    def _can_call(self, call: Call, *, is_first: bool = False) -> bool:
        is_within_budget = is_first or not self._deadline.has_passed
        is_available = call.name in self.offered_tools and call.name not in self._slow_names | self._lost_names
        was_stopped = (call.name, self.generators[call.name].get_operation(call.arguments)) in self._stopped_operations
        return is_within_budget and is_available and not was_stopped and not self._explorer.is_exhausted

    def _run_calls(self, calls: Sequence[Call], *, is_first: bool = False) -> list[tuple[Call, bool]]:
        """Return each call that gave a new kind of result, and whether that is an error."""
        pending, novel_calls = list(calls), []
        while pending := [call for call in pending if self._can_call(call, is_first=is_first)]:
            batch, pending = pending[:_BATCH_SIZE], pending[_BATCH_SIZE:]
            self._explorer.expects_exit |= any(has_exit_word(call.name) for call in batch)
            is_offline = all(call.name in self._stop_counts for call in batch)
            step = build_call_step(batch, _OFFLINE_STOP_SECONDS if is_offline else STOP_AFTER_SECONDS)
            turn = self._explorer.run([step]).turn
            self.call_count += len(batch)
            if not turn or turn.is_abandoned:
                self._handle_lost_batch(batch)
                continue
            if turn.requests:
                self.offered_tools = {tool.name: tool for tool in turn.requests[-1].tools}
            logged_calls = turn.list_tool_calls()
            if turn.is_stopped and (index := _find_stopped_index(logged_calls)) < len(batch):
                self._record_stop(batch[index], turn)
                batch, pending = batch[:index], [*batch[index + 1 :], *pending]
            pairs = zip(batch, logged_calls, strict=False)
            novel_calls += [
                (call, logged.result.is_error) for call, logged in pairs if self._record_result(call, logged)
            ]
        return novel_calls

    def _record_stop(self, call: Call, turn: Turn) -> None:
        """A tool that retries a blocked connection has other operations to try, with less time for each."""
        self.called_names.add(call.name)
        self._stopped_operations.append((call.name, self.generators[call.name].get_operation(call.arguments)))
        is_offline = any(notice.kind == "connection" for notice in turn.notices)
        self._stop_counts[call.name] += 1
        if not is_offline or self._stop_counts[call.name] >= _MAX_OFFLINE_STOPS:
            self._slow_names.add(call.name)

    def _handle_lost_batch(self, batch: list[Call]) -> None:
        """The host ended or ignored Stop, so it is not known which calls ran. The others of their tools are dropped."""
        names = {call.name for call in batch}
        if len(names) == 1:
            self.called_names |= names
            self._lost_names |= names
        else:
            for call in {call.name: call for call in reversed(batch)}.values():
                self._run_calls([call], is_first=True)

    def _record_result(self, call: Call, logged: LoggedCall) -> bool:
        """Return whether the result is of a new kind."""
        text = logged.result.text
        self.called_names.add(call.name)
        if not logged.result.is_error:
            self._successful_names.add(call.name)
            if self._get_rank(call) == 0:
                self._creating_calls.setdefault(call.name, call)
                self._stored_words |= dict.fromkeys(_list_names(call.arguments))
        if (shape := (call.name, _VARIABLE_TEXT.sub("", text)[:80])) in self._result_shapes:
            return False
        self._result_shapes.add(shape)
        if not logged.result.is_error and SENTENCE in iter_strings(call.arguments):
            self._text_calls.append(call)
        if logged.result.is_error:
            choices = extract_choices(text[:1000])[:_MAX_CORRECTIONS]
            self._corrections[call.name] += self.generators[call.name].list_corrections(call.arguments, text, choices)
        elif self._get_rank(call) != _DESTRUCTIVE_RANK and (capture := build_id_capture(text)):
            self._id_producers.setdefault((call.name, str(capture.pattern)), (call, capture))
        return True


def _list_names(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        yield from (*_list_names(item, name) for name, item in value.items())
    elif isinstance(value, list):
        yield from (*_list_names(item, key) for item in value)
    elif isinstance(value, str) and key in ("id", "name", "key") and "$" not in value:
        yield value


def _replace_sentence(arguments: Arguments) -> Arguments:
    replaced: Arguments = json.loads(json.dumps(arguments).replace(SENTENCE, TEMPLATE_SENTENCE))
    return replaced


def _find_stopped_index(calls: Sequence[LoggedCall]) -> int:
    """Return the index of the call that was running when the user pressed Stop."""
    skipped_indexes = (index for index, call in enumerate(calls) if call.error_code == "ABORTED_BEFORE_DISPATCH")
    last_started_index = next(skipped_indexes, len(calls)) - 1
    aborted_indexes = (index for index, call in enumerate(calls) if call.error_code == "ABORTED")
    return max(next(aborted_indexes, last_started_index), 0)
