"""Reduce a sequence that fails to the shortest and simplest one that still fails."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, product

from dsh_conformance.contract.setting import Setting
from dsh_conformance.contract.values import Value
from dsh_conformance.settings import actions as a
from dsh_conformance.settings.action_factory import list_setters
from dsh_conformance.settings.reference import Reference, is_specified

MAX_REPLAYS = 120

Replay = Callable[[a.ActionSequence], a.ActionSequence | None]
"""Runs a sequence. Returns it up to the action that failed, or None."""


def shrink(
    setting: Setting, sequence: a.ActionSequence, replay: Replay, max_replays: int = MAX_REPLAYS
) -> a.ActionSequence:
    def list_specified(current: a.ActionSequence) -> Iterator[a.ActionSequence]:
        return (candidate for candidate in _list_candidates(setting, current) if is_specified(setting, candidate))

    def replay_same_fault(candidate: a.ActionSequence) -> a.ActionSequence | None:
        # Another kind of last action would be another fault.
        failed = replay(candidate)
        return failed if failed and type(failed[-1]) is type(sequence[-1]) else None

    return minimize_sequence(sequence, list_specified, replay_same_fault, max_replays)


def minimize_sequence[S](
    sequence: S, list_candidates: Callable[[S], Iterable[S]], replay: Callable[[S], S | None], max_replays: int
) -> S:
    """Adopt each candidate that `replay` returns as still failing, until none fails or `max_replays` is reached."""
    tried = [sequence]
    while True:
        for candidate in list_candidates(sequence):
            if len(tried) > max_replays:
                return sequence
            if candidate in tried:
                continue
            tried.append(candidate)
            if failed := replay(candidate):
                sequence = failed
                break
        else:
            return sequence


def list_deletions[T](items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Yield `items` without all of them, then without each half, each quarter, and so on."""
    size = len(items)
    while size:
        yield from ((*items[:start], *items[start + size :]) for start in range(0, len(items), size))
        size //= 2


def _list_candidates(setting: Setting, sequence: a.ActionSequence) -> Iterator[a.ActionSequence]:
    *causes, last = sequence
    yield from ((*remaining, last) for remaining in list_deletions(causes))
    for index, action in enumerate(causes):
        for simpler in _list_simpler_actions(Reference(setting, causes[:index]), action):
            yield (*causes[:index], simpler, *causes[index + 1 :], last)
    for name in {action.name for action in causes if isinstance(action, a.Switch)} - {"main"}:
        yield tuple(a.Switch("main") if action == a.Switch(name) else action for action in sequence)
    for pair in combinations(range(len(causes)), 2) if len(causes) <= 6 else ():
        yield (*(action for index, action in enumerate(causes) if index not in pair), last)
    # A stored value may be needed only because a chosen one happens to equal the default.
    stored = [index for index, action in enumerate(causes) if isinstance(action, a.SetSource | a.Save)]
    for index, value in product(stored if len(causes) <= 6 else (), setting.samples[:3]):
        remaining = (*causes[:index], *causes[index + 1 :], last)
        yield tuple(_replace_default(setting, action, value) for action in remaining)


def _replace_default(setting: Setting, action: a.Action, value: Value) -> a.Action:
    if isinstance(action, a.SetOverride) and action.value == setting.sources[-1].default:
        other = a.SetOverride(action.source, value, action.by_tool)
        return other if other in list_setters(setting, action.source, value) else action
    return action


def _list_simpler_actions(reference: Reference, action: a.Action) -> list[a.Action]:
    setting = reference.setting
    match action:
        case a.Fork(name):
            return [a.Switch(name)]
        case a.SetSource() if reference.get_event(action) == "restart":
            return [a.Restart()]
        case a.Phrase() if setting.deactivate:
            return list_setters(setting, setting.phrase_source, setting.deactivate.to)[:1]
        case a.SetOverride(source, value, by_tool=True):
            return [setter for setter in list_setters(setting, source, value) if setter != action]
        case a.Compact() | a.NearMiss():
            return [a.AssertValue()]
    return []


def contains_cause(sequence: a.ActionSequence, cause: a.ActionSequence) -> bool:
    """Whether `sequence` ends like `cause`, and contains its other actions in order, whatever their values."""
    remaining, shapes = map(_get_shape, sequence[:-1]), map(_get_shape, cause[:-1])
    return _get_shape(sequence[-1]) == _get_shape(cause[-1]) and all(shape in remaining for shape in shapes)


def _get_shape(action: a.Action) -> tuple[object, ...]:
    if isinstance(action, a.Delegate) or (isinstance(action, a.AssertStatus) and not action.checks_request):
        return (a.AssertValue, None, None)
    return type(action), getattr(action, "source", None), getattr(action, "channel", None)
