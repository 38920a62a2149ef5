"""Fixtures, and the injection of parameters by their annotations.

A case or a fixture may take `JobContext`, `Contract`, `Package`, and `Annotated[Record, some_fixture]`. A case may also
take `name: str`, and `Annotated[Session, get_spec]`, where `get_spec` is injected in turn and returns a HostSpec.
`Annotated[Record | None, some_fixture]` receives None if that fixture raises Skip.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from types import NoneType
from typing import Any, get_args

from dsh_conformance.contract import Contract
from dsh_conformance.engine.context import JobContext
from dsh_conformance.hosts.session import Session
from dsh_conformance.hosts.spec import HostSpec
from dsh_conformance.packages.package import Package
from dsh_conformance.system.errors import Skip

SpecFunction = Callable[..., HostSpec]


@dataclass(frozen=True, eq=False)
class Fixture[R]:
    """An observation that several cases share. Calling it returns its record, which is computed once for each job."""

    function: Callable[..., R]
    after: tuple[Fixture[Any], ...] = ()
    """Fixtures that use the same home, and so run first if they are planned. Their errors are ignored."""
    after_cases_of: SpecFunction | None = None
    """Every case whose session has this spec function runs first, selected or not."""

    def __call__(self, context: JobContext) -> R:
        return context.memo.get(self, lambda: self._compute(context))

    def _compute(self, context: JobContext) -> R:
        for earlier in context.planned.intersection(self.after):
            with suppress(Exception):
                earlier(context)  # type: ignore[operator]
        return call_with_injection(self.function, context)


def fixture[R](
    *, after: tuple[Fixture[Any], ...] = (), after_cases_of: SpecFunction | None = None
) -> Callable[[Callable[..., R]], Fixture[R]]:
    return lambda function: Fixture(function, after, after_cases_of)


def call_with_injection[R](function: Callable[..., R], context: JobContext, **values: Any) -> R:
    """Call `function`. `values` supplies the parameters `session` and `name`."""
    arguments: dict[str, Any] = {}
    for name, (kind, source) in _get_parameters(function).items():
        if isinstance(source, Fixture):
            arguments[name] = None
            with suppress(Skip) if NoneType in get_args(kind) else nullcontext():
                arguments[name] = source(context)
        elif kind is JobContext:
            arguments[name] = context
        elif kind in (Contract, Package):
            arguments[name] = context.contract if kind is Contract else context.package
        else:
            arguments[name] = values[name.removeprefix("_")]
    return function(**arguments)


def list_fixtures(function: Callable[..., Any] | None) -> Iterator[Fixture[Any]]:
    """Yield the fixtures that `function` declares as parameters."""
    sources = (source for _, source in _get_parameters(function).values()) if function else ()
    return (source for source in sources if isinstance(source, Fixture))


def get_spec_function(function: Callable[..., Any]) -> SpecFunction | None:
    """Return the spec function of the session parameter of `function`, if it has one."""
    return next((source for kind, source in _get_parameters(function).values() if kind is Session), None)


@cache
def _get_parameters(function: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """For each parameter, its type and the metadata of its `Annotated`."""
    parameters = {}
    for name, parameter in inspect.signature(function).parameters.items():
        hint = parameter.annotation
        parameters[name] = (hint.__origin__, hint.__metadata__[0]) if hasattr(hint, "__metadata__") else (hint, None)
    return parameters
