"""The engine with sessions that start no process, and with cases that a test declares."""

from contextlib import closing
from dataclasses import replace
from typing import Annotated

from dsh_conformance.engine.case import Case, Control
from dsh_conformance.engine.context import JobContext, RunContext
from dsh_conformance.engine.evaluator import Evaluator
from dsh_conformance.engine.job import Job, Options
from dsh_conformance.engine.scheduler import schedule_cases
from dsh_conformance.hosts.pool import HostPool
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec, Isolation
from dsh_conformance.packages.target import Target


class StubSession:
    def __init__(self, spec, isolation):
        self.spec, self.isolation = spec, isolation
        self.is_reused = self.is_dirty = self.has_failed = False
        self.has_started = self.is_alive = True
        self.calls = []

    @property
    def is_reusable(self):
        return self.is_alive and not self.is_dirty

    def mark_dirty(self):
        self.is_dirty = True

    def begin_reuse(self):
        self.calls.append("begin_reuse")

    def retire(self):
        self.calls.append("retire")

    def close(self):
        self.calls.append("close")


class StubRegistry:
    def __init__(self, cases):
        self.cases = list(cases)

    def list_cases(self):
        return self.cases

    def find_case(self, case_id):
        return next(case for case in self.cases if case.id == case_id)

    def get_sort_key(self, case):
        return 0, self.cases.index(case)


def get_stub_spec(context: JobContext):
    return HostSpec(context.temp_scope, None, "base")


SharedSession = Annotated[Session, get_stub_spec]


def create_case(case_id, check, **fields):
    case = Case(case_id, "statement", "why", "default fix", Control.ATTRIBUTION, check, depends_on=())
    return replace(case, **{"isolation": Isolation.CONVERSATION, **fields})


def evaluate_cases(*cases, selected=None, **options):
    """Return the result of each selected case, by id."""
    selected = selected or list(cases)
    with RunContext(StubRegistry(cases)) as run_context:
        run_context.pool = HostPool(StubSession)
        with closing(JobContext(run_context, Job(Target("plugin", "folder", "plugin")), Options(**options))) as context:
            evaluator = Evaluator(context, schedule_cases(selected, context, 3).wait_for)
            return {case.id: evaluator.evaluate_case(case) for case in selected}
