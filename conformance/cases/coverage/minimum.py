"""The contract's minimum coverage."""

from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.browser import require_web_ui
from dsh_conformance.fixtures.coverage import measure_coverage
from dsh_conformance.system.errors import Blocked, Skip
from dsh_reports.model import Finding, FunctionCoverage
from dsh_reports.overview import format_function_coverage

_LISTED_FUNCTION_COUNT = 5


@case(
    "coverage/SIDE",
    "The share of the server's and the client's functions that ran must reach the contract's minimum.",
    why="A pass says nothing about code that never ran.",
    fix="Add a scenario or a tool example that reaches these functions, or remove them. index.html lists more.",
    control=Control.CONTRACT,
    list_names=lambda contract: contract.coverage.minimums_by_side if contract.coverage else (),
    needs_whole_run=True,
)
def check_minimum(context: JobContext, name: str) -> Findings:
    assert context.contract.coverage
    if context.options.only:
        raise Skip("the minimum applies to a run without --only", depends_on_option=True)
    if name == "client":
        require_web_ui(context)
    minimum = context.contract.coverage.minimums_by_side[name]
    actual: FunctionCoverage = getattr(measure_coverage(context).summary, name)
    if not actual.functions:
        message = f"the contract sets a minimum for the {name}, but the plugin has no {name} function"
        yield Finding(message, fix=f"Remove `{name}` from `coverage` in the contract.")
        return None
    if actual.covered * 100 < minimum * actual.functions:
        for result in context.run.list_results("fail", "error"):
            if result.case.partition("/")[0] != "coverage":
                raise Blocked(result.case)  # The case ended early, and so ran less code.
        lines = [f"{name} function coverage is {format_function_coverage(actual)}; expected at least {minimum}%"]
        largest = actual.largest_uncovered[:_LISTED_FUNCTION_COUNT]
        yield Finding("\n".join([*lines, *(f"never ran: {item.name} at {item.location}" for item in largest)]))
    return f"{format_function_coverage(actual)}; the minimum is {minimum}%"
