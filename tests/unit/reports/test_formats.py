import json
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import msgspec
import pytest
from hypothesis import given
from markdown_it import MarkdownIt

from dsh_reports import schema, terminal
from dsh_reports.annotations import format_annotations
from dsh_reports.formats import SIGNATURE, junit, load_renderers, markdown, page
from dsh_reports.model import Finding, Result, create_report
from dsh_reports.redaction import redact_value
from dsh_reports.text import escape_unprintable
from support.reports import DETERMINISTIC, create_filled_report, create_run, create_typical_report, injection_texts

MISSING_DIRECTORY = Path("nowhere")


def test_terminal_summary_of_a_matrix(snapshot):
    assert terminal.format_summary(create_typical_report()) == snapshot


def test_terminal_output_of_one_run(snapshot):
    run = create_typical_report().runs[1]
    assert (
        "\n".join([*map(terminal.format_progress, run.results), "", terminal.format_summary(create_report([run]))])
        == snapshot
    )


def test_a_scenario_is_shown_with_its_steps_so_far():
    result = Result("scenario/save", "fail", findings=[Finding("nothing", transcript=("say: hi", "  hello"))])
    assert terminal.format_details(result).endswith("  so far    say: hi\n              hello")


def test_skips_with_one_reason_share_a_line():
    results = [
        Result(case, "skip", reason)
        for case, reason in {"ui/a": "no client", "turns/b": "x", "ui/c": "no client"}.items()
    ]
    lines = terminal.format_skipped(create_run("dial", "0.2.1-rc.2", *results))
    assert [" ".join(line.split()) for line in lines] == ["skip 2 in ui no client", "skip turns/b x"]


def test_annotations_point_at_the_line(snapshot):
    assert (
        "\n".join(format_annotations(create_typical_report(), lambda run, name: f"{run.plugin.name}/{name}"))
        == snapshot
    )


@DETERMINISTIC
@given(injection_texts, injection_texts)
def test_control_characters_and_ci_commands_are_escaped(first, second):
    report = create_filled_report(first, second)
    output = "\n".join([terminal.format_summary(report), *map(terminal.format_progress, report.runs[0].results)])
    output.encode("utf-8")
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|##(vso)?\[", output)
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


@DETERMINISTIC
@given(injection_texts, injection_texts)
def test_an_annotation_is_one_command_with_its_own_properties(first, second):
    lines = "\n".join(format_annotations(create_filled_report("x" + first, second), lambda _, name: name)).splitlines()
    assert len(lines) == 7
    for line in lines:
        assert re.fullmatch(r"::(error|warning) title=[^:,]*(,file=[^:,]*,line=\d+)?::[^\x00-\x08\x0a-\x1f]*", line)
    assert unquote(lines[0].split("::", 2)[2]) == terminal.escape_control_characters("x" + first)


@DETERMINISTIC
@given(injection_texts, injection_texts)
def test_junit_is_well_formed_and_keeps_the_text(first, second):
    root = ElementTree.fromstring(junit.render(create_filled_report(first, second), MISSING_DIRECTORY).encode())
    assert root.find(".//failure").get("message") == escape_unprintable(first)
    assert root.find(".//testcase").get("name") == escape_unprintable(second)


def test_junit_counts():
    root = ElementTree.fromstring(junit.render(create_typical_report(), MISSING_DIRECTORY))
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "2", "0", "2"]


@pytest.mark.parametrize("runs", [[], [create_run("dial", "0.2.1-rc.2", Result("ui/load", "skip"))]])
def test_junit_of_a_run_without_results_has_an_error(runs):
    assert ElementTree.fromstring(junit.render(create_report(runs), MISSING_DIRECTORY)).get("errors") == "1"


class HtmlStructure(HTMLParser):
    """A page's elements and the names of their attributes, without its text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        # A multi-line text has a span for each line.
        self.tags += [] if tag == "span" else [(tag, *(name for name, _ in attrs))]

    def handle_data(self, data):
        self.text += data


@DETERMINISTIC
@given(injection_texts, injection_texts)
def test_text_adds_no_element_to_markdown(first, second):
    def parse_markdown(*contents):
        parser = MarkdownIt("commonmark").enable("table")
        return HtmlStructure(parser.render(markdown.render(create_filled_report(*contents), MISSING_DIRECTORY)))

    parsed = parse_markdown(f"a{first}", f"b{second}")
    assert parsed.tags == parse_markdown("a", "b").tags
    assert escape_unprintable(first) in parsed.text


@DETERMINISTIC
@given(injection_texts, injection_texts)
def test_text_adds_no_element_to_the_page(plain_page, first, second):
    parsed = HtmlStructure(page.render(create_filled_report(f"a{first}", f"b{second}"), MISSING_DIRECTORY))
    assert parsed.tags == plain_page.tags
    assert escape_unprintable(f"a{first}") in parsed.text


@pytest.fixture(scope="module")
def plain_page():
    return HtmlStructure(page.render(create_filled_report("a", "b"), MISSING_DIRECTORY))


def test_markdown_fits_a_step_summary_and_puts_failures_first():
    long_result = Result("turns/flood", "warn", findings=[Finding("字" * 8000, level="warn")] * 5)
    runs = [create_run(f"p{number}", "0.2.1-rc.2", long_result) for number in range(12)]
    text = markdown.render(create_report([*runs, create_typical_report().runs[1]]), MISSING_DIRECTORY)
    assert len(text.encode()) < 1 << 20
    assert "FAIL persistence/resume" in text
    assert text.endswith("The rest is in index.html and report.json.\n")


@DETERMINISTIC
@given(injection_texts, injection_texts)
def test_report_json_follows_the_published_schema(first, second):
    result = create_filled_report(f"a{first}", f"b{second}").runs[0].results[1]
    result = json.loads(msgspec.json.encode(redact_value(msgspec.structs.replace(result, case="tarball/mount"))))
    published = json.loads(schema.SCHEMA_FILE.read_bytes())
    report = {**msgspec.to_builtins(create_report([create_run("dial", "0.2.1-rc.2")]))}
    report["runs"][0] |= {"results": [result]}
    validator = jsonschema.Draft202012Validator(published)
    assert validator.is_valid(report)
    assert not validator.is_valid({**report, "verdict": "fine"})


def test_the_published_schema_is_current():
    assert schema.SCHEMA_FILE.read_text("utf-8") == schema.render_schema()


@pytest.mark.parametrize("file_name", load_renderers())
def test_each_format_has_the_signature(file_name):
    head = load_renderers()[file_name](create_report([], "stopped"), MISSING_DIRECTORY)[:300]
    assert SIGNATURE in head or re.sub(r"\W", "_", SIGNATURE) in head
