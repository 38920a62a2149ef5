"""Reduce steps that fail to the fewest and simplest that still fail."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from dsh_conformance.contract.steps import Action, ModelReply, Step
from dsh_conformance.explore.values import Schema
from dsh_conformance.settings.shrinking import list_deletions, minimize_sequence

Steps = tuple[Step, ...]


def shrink_steps(
    steps: Sequence[Step], replay: Callable[[Steps], Steps | None], schemas: Mapping[str, Schema], max_replays: int
) -> Steps:
    """`replay` returns its argument up to the step that failed in the same way, or None.

    `schemas` has the parameters of each tool, for which the arguments stay valid. Each phase has `max_replays`.
    """
    shrunk = tuple(steps)
    for list_candidates in (_list_shorter, _list_fewer_calls, partial(_list_simpler, schemas), _list_without_options):
        shrunk = minimize_sequence(shrunk, list_candidates, replay, max_replays)
    return shrunk


def _list_shorter(steps: Steps) -> Iterator[Steps]:
    *causes, last = steps
    yield from ((*remaining, last) for remaining in list_deletions(causes))


def _list_fewer_calls(steps: Steps) -> Iterator[Steps]:
    for index, step in _list_actions(steps):
        # `_list_shorter` has tried without the whole step.
        for replies in filter(None, list_deletions(step.model)):
            yield _replace_step(steps, index, replace(step, model=_separate_first_call(replies)))


def _list_simpler(schemas: Mapping[str, Schema], steps: Steps) -> Iterator[Steps]:
    for index, step in _list_actions(steps):
        yield from (_replace_step(steps, index, simpler) for simpler in _list_simpler_steps(step, schemas))


def _list_without_options(steps: Steps) -> Iterator[Steps]:
    def simplify_step(step: Step, *, keeps_approval: bool) -> Step:
        if not (isinstance(step, Action) and (step.say or step.command)):
            return step
        replies = [replace(reply, same_reply=False) for reply in step.model]
        return replace(step, model=replies, stop_after=0, approve=keeps_approval and step.approve)

    for keeps_approval in (False, True):
        yield tuple(simplify_step(step, keeps_approval=keeps_approval) for step in steps)


def _list_simpler_steps(step: Action, schemas: Mapping[str, Schema]) -> Iterator[Action]:
    for index, reply in enumerate(step.model):
        for arguments in _list_smaller_values(reply.arguments, schemas.get(reply.call or "")):
            simpler = replace(reply, arguments=arguments or None)
            yield replace(step, model=[*step.model[:index], simpler, *step.model[index + 1 :]])
    if step.command and " " in step.command:
        yield replace(step, command=step.command.rpartition(" ")[0])
    for verb in ("config", "files", "env"):
        entries = list((getattr(step, verb) or {}).items())
        yield from (replace(step, **{verb: dict(remaining)}) for remaining in list_deletions(entries) if remaining)


def _list_smaller_values(value: Any, schema: Any) -> Iterator[Any]:
    """Yield `value` without some of its optional fields or items, at any depth."""
    if not isinstance(schema, dict) or schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "prefixItems"}:
        return
    if isinstance(value, dict):
        required = schema.get("required") or ()
        for kept in list_deletions([name for name in value if name not in required]):
            yield {name: item for name, item in value.items() if name in required or name in kept}
        for name, item in value.items():
            part = schema.get("properties", {}).get(name)
            yield from (value | {name: smaller} for smaller in _list_smaller_values(item, part))
    elif isinstance(value, list):
        yield from (list(kept) for kept in list_deletions(value) if len(kept) >= max(schema.get("minItems", 0), 1))
        for index, item in enumerate(value):
            smaller_items = _list_smaller_values(item, schema.get("items"))
            yield from ([*value[:index], smaller, *value[index + 1 :]] for smaller in smaller_items)


def _list_actions(steps: Steps) -> list[tuple[int, Action]]:
    return [(index, step) for index, step in reversed(list(enumerate(steps))) if isinstance(step, Action)]


def _replace_step(steps: Steps, index: int, step: Step) -> Steps:
    return (*steps[:index], step, *steps[index + 1 :])


def _separate_first_call(replies: Sequence[ModelReply]) -> list[ModelReply]:
    return [*(replace(reply, same_reply=False) for reply in replies[:1]), *replies[1:]]
