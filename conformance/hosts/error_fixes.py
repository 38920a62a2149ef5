"""Fixes for the errors of Node.js and Cordis whose remedy is the same in every case."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from dsh_conformance.hosts.releases.removed_apis import REMOVED_APIS
from dsh_conformance.packages.package import Package
from dsh_conformance.packages.source import get_loaded_code
from dsh_reports.model import Finding

_FIXES_BY_PATTERN = {
    r"Cannot find package '([^']+)'": r'Add \1 to "dependencies". If a row names it, compare that with "name" in '
    "package.json.",
    r"module '([^']+)' does not provide an export named '([^']+)'": r"Remove the import of \2: \1 has no such export "
    "on this host.",
    r'cannot get property "([^"]+)" without inject': r'If "\1" is a service, list it in `inject`, or read it with '
    r'`ctx.get("\1")`. If it is not, the context has no such property.',
    r"\b(ctx\.[\w.]+) is not a function": r"This host has no \1(). Use the method that replaces it, or test for it "
    "before the call.",
}


def add_fix(finding: Finding, get_package: Callable[[], Package]) -> Finding:
    """Return `finding` with the fix for its error, if that is a known one. A removed API also gets its location."""
    if api := next((api for api in REMOVED_APIS if api.symptom and api.symptom in finding.message), None):
        location = finding.location or api.find_location(get_loaded_code(get_package()))
        return api.explain(replace(finding, location=location))
    for pattern, template in _FIXES_BY_PATTERN.items() if not finding.fix else ():
        if match := re.search(pattern, finding.message):
            return replace(finding, fix=match.expand(template))
    return finding
