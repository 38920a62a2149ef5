"""Run fixtures and first attempts in parallel, in the order that their declared dependencies allow."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

import psutil

from dsh_conformance.engine.attempt import get_first_attempt, list_cases_of
from dsh_conformance.engine.case import Case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.engine.fixture import Fixture, get_spec_function, list_fixtures
from dsh_conformance.hosts.spec import Isolation

Node = Case | Fixture[Any]
_BYTES_PER_HOST = 600 << 20


def get_default_thread_count() -> int:
    """One more than the cores, because a host spends part of its time waiting."""
    return max(1, min((os.cpu_count() or 1) + 1, psutil.virtual_memory().available // _BYTES_PER_HOST))


class Scheduler[N: Hashable]:
    """Calls `run` for each node of `graph` after its predecessors. The longest remaining chain goes first."""

    def __init__(self, graph: Mapping[N, Iterable[N]], run: Callable[[N], object], thread_count: int) -> None:
        self._run = run
        self._chain_lengths = _measure_chains(graph)
        self._sorter = TopologicalSorter(graph)
        self._sorter.prepare()
        self._ready = list(self._sorter.get_ready())
        self._finished: set[N] = set()
        self._is_cancelled = False
        self._changed = threading.Condition()
        for _ in range(thread_count):
            # Daemon threads, unlike those of an executor, do not delay the exit after Ctrl-C.
            threading.Thread(target=self._work, daemon=True).start()

    def wait_for(self, node: N) -> None:
        """Return when `node` has run, or at once if it is not in the graph."""
        with self._changed:
            while not self._changed.wait_for(lambda: node in self._finished or node not in self._chain_lengths, 0.5):
                pass  # On Windows a wait without a timeout ignores Ctrl-C.

    def cancel(self) -> None:
        """Start no further node."""
        with self._changed:
            self._is_cancelled = True
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._ready or self._is_cancelled or not self._sorter.is_active())
                if self._is_cancelled or not self._ready:
                    return
                node = max(self._ready, key=self._chain_lengths.__getitem__)
                self._ready.remove(node)
            # The error is memoized, and is raised again for whoever uses the node.
            with suppress(Exception):
                self._run(node)
            with self._changed:
                self._finished.add(node)
                self._sorter.done(node)
                self._ready += self._sorter.get_ready()
                self._changed.notify_all()


def schedule_cases(cases: list[Case], context: JobContext, thread_count: int) -> Scheduler[Node]:
    """Start the first attempts of `cases`, and everything that they depend on."""
    graph, sequences = build_graph([case for case in cases if not case.needs_whole_run], context)
    context.planned.update(graph)
    sequences_by_last_case = {sequence[-1]: sequence for sequence in sequences}

    def run(node: Node) -> None:
        if isinstance(node, Fixture):
            node(context)
            return
        get_first_attempt(node, context)
        attempts = (get_first_attempt(case, context) for case in sequences_by_last_case.get(node, ()))
        for spec in {attempt.spec for attempt in attempts if attempt and attempt.spec}:
            context.shared.pool.close_idle_sessions(spec)

    return Scheduler(graph, run, thread_count)


def build_graph(cases: list[Case], context: JobContext) -> tuple[dict[Node, list[Node]], list[list[Case]]]:
    """Return each node's predecessors, and the sequences of cases that share a session."""
    graph: dict[Node, list[Node]] = {}
    pending: list[Node] = list(cases)
    for node in pending:
        if node not in graph:
            graph[node] = _list_dependencies(node, context)
            pending += graph[node]
    for node, predecessors in graph.items():
        predecessors += [earlier for earlier in node.after if earlier in graph]
    sequences = _list_session_sequences([node for node in graph if isinstance(node, Case)], context)
    for sequence in sequences:
        for earlier, later in pairwise(sequence):
            graph[later].append(earlier)
    return graph, sequences


def _list_dependencies(node: Node, context: JobContext) -> list[Node]:
    if isinstance(node, Fixture):
        cases = list_cases_of(node.after_cases_of, context) if node.after_cases_of else []
        return [*list_fixtures(node.function), *cases]
    prerequisites = map(context.shared.registry.find_case, node.depends_on)
    return [*prerequisites, *list_fixtures(node.skip_if), *list_fixtures(node.check)]


def _list_session_sequences(cases: list[Case], context: JobContext) -> list[list[Case]]:
    """Cases that can share a session run one at a time, in registry order."""
    sequences: defaultdict[Hashable, list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.disturbs_host, context.shared.registry.get_sort_key(case))):
        get_spec, isolation = get_spec_function(case.check), case.get_isolation(context.contract)
        if get_spec and isolation is not Isolation.PROCESS:
            sequences[get_spec, isolation].append(case)
    return list(sequences.values())


def _measure_chains[N: Hashable](graph: Mapping[N, Iterable[N]]) -> dict[N, int]:
    """For each node, the number of nodes in the longest chain that waits for it."""
    order = list(TopologicalSorter(graph).static_order())
    lengths = dict.fromkeys(order, 0)
    for node in reversed(order):
        for predecessor in graph.get(node, ()):
            lengths[predecessor] = max(lengths[predecessor], lengths[node] + 1)
    return lengths
