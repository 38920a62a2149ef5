"""Find the origins that each use calls, and repeat the use while they refuse, fail, stall and succeed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from msgspec import UNSET
from msgspec.structs import replace

from dsh_conformance.contract.serialization import render_steps
from dsh_conformance.contract.steps import Action, ServiceResponse, Step
from dsh_conformance.explore.budget import STOP_AFTER_SECONDS, Deadline
from dsh_conformance.explore.explored_uses import Use
from dsh_conformance.explore.explorer import Explorer, Observation
from dsh_conformance.explore.reproduction import NO_CRASHES
from dsh_conformance.explore.service_replies import (
    ERROR_REPLIES,
    REFUSAL,
    SHORT_STALL,
    STALL,
    SUCCESS,
    build_serve_steps,
    list_origins,
)
from dsh_conformance.explore.tool_arguments import ToolArguments
from dsh_conformance.explore.tool_exploration import Call, build_call_step
from dsh_conformance.explore.workspace import WRITE_SAMPLE_FILES
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_fakes.wire import Tool
from dsh_reports.model import Finding, Level

_MAX_FAULTED_USES = 6
_MAX_FAULTED_USES_PER_SERVICE = 3
_MAX_VARIANTS = 96
_BATCH_SIZE = 32
_MAX_SUCCESS_ROUNDS = 3
_TIME_LIMIT_SECONDS = 60
_SLOW_STOP_SECONDS = 1
"""For the uses of a service after one of them was stopped between its retries."""
_TIMEOUT = re.compile(r"(?i)timeout")
_FOLLOW_UP = Action(say=PROMPT, stop_after=STOP_AFTER_SECONDS)


@dataclass(frozen=True)
class ServiceCall:
    """A use, and the origins that it connects to."""

    label: str
    step: Step
    origins: tuple[str, ...]
    working_origins: tuple[str, ...] = ()
    """The use reaches `origins` only after these have answered."""

    def build_steps(self, reply: ServiceResponse, stop_after: float | None = None) -> list[Step]:
        step = self.step
        if stop_after is not None and isinstance(step, Action):
            step = replace(step, stop_after=stop_after)
        return [*build_serve_steps(self.working_origins, SUCCESS), *build_serve_steps(self.origins, reply), step]


class ServiceExploration:
    """Only what follows a refusal, before any invented reply, can fail."""

    def __init__(self, explorer: Explorer, code: Sequence[str]) -> None:
        """`code` is the source of the plugin's server side."""
        self.origins: set[str] = set()
        self.ignored_stop: Finding | None = None
        self._explorer, self._code = explorer, code
        self._calls: list[ServiceCall] = []
        self._placeholder_steps: Sequence[Action] = ()
        self._file_steps: list[Step] = []
        self._slow_origins: set[str] = set()
        self._has_working_turn = True
        self._deadline = Deadline(_TIME_LIMIT_SECONDS)

    def start_plugin(self, placeholder_steps: Sequence[Action]) -> bool:
        """Start the host after `placeholder_steps`. Return False if the plugin rejects them."""
        self._placeholder_steps = placeholder_steps
        self._add_call("start", "reload", self._explorer.run(placeholder_steps, level=lambda _: None))
        return bool(self._calls) or (self._explorer.session.is_running and not self._explorer.state.find_broken_rows())

    def discover_calls(self, uses: Sequence[Use]) -> None:
        """Run `uses` with every connection refused, as it is for a user who is offline."""
        for use in self._take_within_limit(uses):
            origins = {*call.origins for call in self._calls if call.label == use.label}
            if origins and (use.step.model or not origins.isdisjoint(self._slow_origins)):
                continue  # `answer_calls` varies the arguments of a tool.
            self._write_files(use.file_steps)
            observation = self._explorer.run([use.step], level=self._get_discovery_level)
            if use.label == "turn" and not observation.is_complete and not self._list_blocked_origins():
                self._has_working_turn = False
            self._add_call(use.label, use.step, observation)
        self._run_follow_up((), "fail")

    def inject_faults(self) -> None:
        self._inject_faults(self._calls, ERROR_REPLIES)

    def answer_calls(self, tools: Iterable[Tool]) -> None:
        """Run the code behind a success. Call it last, because a plugin may cache that reply."""
        later_calls = []
        for call in self._calls:
            if not self._deadline.has_passed or call is self._calls[0]:
                observation = self._explorer.run(call.build_steps(SUCCESS), level=self._get_exit_level)
                if (origins := self._list_blocked_origins()) and not _is_stopped(observation):
                    later_calls.append(ServiceCall(call.label, call.step, origins, call.origins))
        self._inject_faults(later_calls, (REFUSAL, *ERROR_REPLIES))
        labels = {call.label for call in self._calls}
        self._call_variants([tool for tool in tools if f"tool {tool.name}" in labels])
        self._run_follow_up(self.origins, "warn")

    def _call_variants(self, tools: list[Tool]) -> None:
        """An argument may select another origin, so a batch is repeated until it reaches no new one."""
        variants = ((tool.name, ToolArguments(tool, ()).list_variants()) for tool in tools)
        calls = [Call(name, item) for name, items in variants for item in items[: _MAX_VARIANTS // len(tools)]]
        self._write_files([WRITE_SAMPLE_FILES] if calls else [])
        for batch in batched(calls, _BATCH_SIZE, strict=False):
            for _ in range(0 if self._deadline.has_passed else _MAX_SUCCESS_ROUNDS):
                steps = [*build_serve_steps(sorted(self.origins), SUCCESS), build_call_step(batch)]
                observation = self._explorer.run(steps, level=self._get_exit_level)
                has_new_origin = bool(self._list_blocked_origins())
                if _is_stopped(observation):
                    return
                if not has_new_origin:
                    break

    def _add_call(self, label: str, step: Step, observation: Observation) -> None:
        """Record the last run if it connected. If it failed, repeat it with a refusal that a step makes."""
        if origins := self._list_blocked_origins():
            self._calls.append(call := ServiceCall(label, step, origins))
            self._record_if_slow(call, observation)
            if observation.failures or not observation.is_complete:
                self._run_call(call, REFUSAL, "fail")

    def _inject_faults(self, calls: Sequence[ServiceCall], replies: Sequence[ServiceResponse]) -> None:
        calls = self._select_calls(calls)
        origins = {*call.origins for call in calls}
        for reply in replies if calls else ():
            stopped_origins: set[str] = set()
            for call in self._take_within_limit(calls):
                if not stopped_origins.issuperset(call.origins) and _is_stopped(self._run_reply(call, reply)):
                    stopped_origins.update(call.origins)
            self._run_follow_up(origins, "warn")
        for call in self._take_within_limit(calls):
            self._stall_call(call)
            self._run_follow_up(call.origins, "warn")

    def _run_reply(self, call: ServiceCall, reply: ServiceResponse) -> Observation:
        if reply.json is not UNSET:
            # The type of the body is a guess. A plugin whose service sends arrays may rely on that.
            for candidate in (reply, replace(reply, json=[])):
                if not (observation := self._run_call(call, candidate, self._get_exit_level)).failures:
                    return observation
        return self._run_call(call, reply, "warn")

    def _run_call(
        self, call: ServiceCall, reply: ServiceResponse, level: Level | Callable[[Finding], Level | None]
    ) -> Observation:
        steps = call.build_steps(reply, None if self._slow_origins.isdisjoint(call.origins) else _SLOW_STOP_SECONDS)
        if call.label == "turn" and self._has_working_turn and not callable(level):
            return self._run_turn(steps, level)
        observation = self._explorer.run(steps, level=level)
        self._record_if_slow(call, observation)
        return observation

    def _run_follow_up(self, origins: Iterable[str], level: Level) -> None:
        """Refusing `origins` also ends their stalled requests."""
        if self._has_working_turn and self._calls:
            self._run_turn([*build_serve_steps(sorted(origins), REFUSAL), _FOLLOW_UP], level)

    def _run_turn(self, steps: Sequence[Step], level: Level) -> Observation:
        """A turn that ends in an error that the plugin passed on only warns, and is reported once."""

        def get_level(_: Finding) -> Level:
            is_defect = not self._explorer.session.is_running or self._explorer.state.list_crashes()
            return level if is_defect else "warn"

        observation = self._explorer.run(steps, level=get_level, is_expectation_defect=True)
        self._has_working_turn = not observation.failures
        return observation

    def _stall_call(self, call: ServiceCall) -> None:
        """Stop ends only turns. A plugin that ignores it is healthy if a timeout ends its request."""
        if not (isinstance(call.step, Action) and call.step.say) or any(map(_TIMEOUT.search, self._code)):
            self._run_call(call, SHORT_STALL, "warn")
            return
        turn = self._explorer.run(call.build_steps(STALL, _SLOW_STOP_SECONDS), level="warn").turn
        if turn and turn.is_abandoned and not self.ignored_stop:
            steps = [*self._placeholder_steps, *self._file_steps, *call.build_steps(STALL, 0), NO_CRASHES]
            self.ignored_stop = Finding(
                f"{call.label}: Stop does not end the turn while {call.origins[0]} does not reply",
                action=render_steps(steps),
                level="warn",
                fix="Pass the turn's `signal` to the request, and give the request a timeout.",
            )

    def _write_files(self, steps: Sequence[Step]) -> None:
        if new_steps := [step for step in steps if step not in self._file_steps]:
            self._file_steps += new_steps
            self._explorer.run(new_steps, level=lambda _: None)

    def _get_discovery_level(self, _: Finding) -> Level | None:
        """A crash with no connection may be due to a placeholder. Without one, another case reports it."""
        return "warn" if self._placeholder_steps and not self._list_blocked_origins() else None

    def _get_exit_level(self, _: Finding) -> Level | None:
        """The plugin may rely on the shape of its service's replies, but no reply should end the host."""
        return None if self._explorer.session.is_running else "warn"

    def _list_blocked_origins(self) -> tuple[str, ...]:
        """Those of the last run. They are added to `origins`."""
        self.origins.update(origins := list_origins(self._explorer.list_notices(), self._code))
        return tuple(origins)

    def _record_if_slow(self, call: ServiceCall, observation: Observation) -> None:
        if _is_stopped(observation) and not self._slow_origins.issuperset(call.origins):
            self._slow_origins.update(call.origins)
            self._explorer.context.record_not_exercised(f"{call.label} after its last retry: it was stopped earlier")

    def _select_calls(self, calls: Sequence[ServiceCall]) -> list[ServiceCall]:
        """One call for each label and set of origins. The first call of each set comes before any second one."""
        counts: Counter[tuple[str, ...]] = Counter()
        ranked: dict[tuple[str, tuple[str, ...]], tuple[int, ServiceCall]] = {}
        for call in calls:
            if (call.label, call.origins) not in ranked:
                counts[call.origins] += 1
                ranked[call.label, call.origins] = counts[call.origins], call
        ordered = sorted(ranked.values(), key=lambda item: item[0])
        selected = [call for rank, call in ordered if rank <= _MAX_FAULTED_USES_PER_SERVICE][:_MAX_FAULTED_USES]
        if labels := sorted({call.label for call in calls} - {call.label for call in selected}):
            gap = f"{', '.join(labels)} with error replies: only {len(selected)} uses get each of them"
            self._explorer.context.record_not_exercised(gap)
        return selected

    def _take_within_limit[T](self, items: Sequence[T]) -> Iterator[T]:
        for item in items:
            if self._deadline.has_passed:
                gap = f"further service faults: the time limit of {_TIME_LIMIT_SECONDS} s had passed"
                self._explorer.context.record_not_exercised(gap)
                return
            yield item


def _is_stopped(observation: Observation) -> bool:
    return bool(observation.turn and observation.turn.is_stopped)
