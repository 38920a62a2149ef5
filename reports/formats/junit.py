"""JUnit XML: a suite for each run, and a test for each case."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dsh_reports.formats import SIGNATURE
from dsh_reports.model import Report, Result, Run
from dsh_reports.overview import format_heading, get_coverage_by_side, list_fields
from dsh_reports.text import escape_unprintable

FILE_NAME = "junit.xml"

_TAGS_BY_COUNT = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_TAGS_BY_OUTCOME = {"fail": "failure", "error": "error", "skip": "skipped", "blocked": "skipped", "known": "skipped"}


def render(report: Report, output_directory: Path) -> str:
    root = Element("testsuites", name="dsh-conformance")
    for run in report.runs:
        _add_suite(root, run)
    if report.error or not report.runs:
        suite = _add_element(root, "testsuite", name="dsh-conformance")
        _add_case(suite, "dsh-conformance", Result("run", "error", report.error or "no case ran"))
    for element in (root, *root):
        for attribute, tag in _TAGS_BY_COUNT.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {SIGNATURE} -->\n{tostring(root, "unicode")}\n'


def _add_element(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: escape_unprintable(value) for name, value in attributes.items()})
    element.text = escape_unprintable(text)
    return element


def _add_suite(root: Element, run: Run) -> None:
    suite = _add_element(root, "testsuite", name=format_heading(run))
    properties = _add_element(suite, "properties")
    for name, value in {"host": run.host, "platform": run.platform, "sha256": run.plugin.sha256}.items():
        _add_element(properties, "property", name=name, value=value)
    for side, coverage in get_coverage_by_side(run).items():
        for name, count in {"functions": coverage.functions, "covered": coverage.covered}.items():
            _add_element(properties, "property", name=f"coverage.{side}.{name}", value=str(count))
    for result in run.results:
        _add_case(suite, format_heading(run), result)
    # A reader of this file alone must not mistake a run of skipped tests for a pass.
    if run.verdict == "error" and not run.list_results("error"):
        _add_case(suite, format_heading(run), Result("run", "error", "the selected cases did not run"))


def _add_case(suite: Element, class_name: str, result: Result) -> None:
    duration = f"{result.duration_seconds:.3f}"
    case = _add_element(suite, "testcase", name=result.case, classname=class_name, time=duration)
    details = "\n".join([result.statement, *(f"{label:<6} {text}" for label, text in list_fields(result, 50))]).strip()
    if tag := _TAGS_BY_OUTCOME.get(result.outcome):
        prefix = f"{result.outcome}: " if result.outcome in ("blocked", "known") else ""
        _add_element(case, tag, details, message=prefix + result.message)
    elif result.outcome == "warn":
        _add_element(case, "system-out", f"warning: {details}")
