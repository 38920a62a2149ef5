"""What the contract lists under `explore.exclude`."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import Literal

from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.engine.context import JobContext
from dsh_conformance.steps.state import StepState


def matches_route(path: str, patterns: Iterable[str]) -> bool:
    """Whether one of the contract's `patterns` is `path`, a prefix of it, or a glob that matches it."""
    return any(fnmatchcase(path, pattern) or path.startswith(f"{pattern.rstrip('/')}/") for pattern in patterns)


def block_excluded_routes(context: JobContext, state: StepState) -> None:
    """Make the requests of each page that `state` opens fail, if they are for an excluded route."""
    if patterns := context.contract.explore.exclude.routes:
        state.on_page_open = lambda ui: ui.tab.block_paths(partial(matches_route, patterns=patterns))


def require_known_exclusions(
    context: JobContext, kind: Literal["tools", "commands", "routes", "controls"], known_names: Collection[str]
) -> None:
    """Raise ContractError for an excluded name that is neither in `known_names` nor a string literal in the code.

    The literal admits what the plugin registers only later, or with another config.
    """
    exclusions = context.contract.explore.exclude
    for index, entry in enumerate(() if context.is_auxiliary else getattr(exclusions, kind)):
        name = entry.split()[0] if kind == "commands" else entry
        literal = re.compile(
            rf"""["'`]{re.escape(name.removeprefix("/") if kind == "commands" else name)}["'`]""".encode()
        )
        scripts = (content for path, content in context.package.files.items() if path.endswith((".js", ".mjs", ".cjs")))
        if name not in known_names and not any(map(literal.search, scripts)):
            hint = format_suggestion(name, known_names, kind)
            raise exclusions.create_error(f'the plugin has no {kind.removesuffix("s")} "{name}". {hint}', kind, index)
