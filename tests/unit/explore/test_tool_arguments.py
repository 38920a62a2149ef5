import jsonschema
import pytest

from dsh_conformance.contract.patterns import search_pattern
from dsh_conformance.explore.identifiers import build_id_capture
from dsh_conformance.explore.suggestions import suggest_values
from dsh_conformance.explore.tool_arguments import ToolArguments
from dsh_fakes.wire import Tool

TEXT = {"type": "string"}
RULE = {"type": "object", "properties": {"level": {"enum": ["low", "high"]}, "name": TEXT}, "required": ["name"]}
SCHEMA = {
    "type": "object",
    "properties": {
        "action": {"type": "string", "enum": ["delete", "list", "add"]},
        "id": TEXT,
        "code": {"type": "string", "pattern": "^[A-Z]{3}$"},
        "limit": {"type": "integer", "minimum": 20},
        "verbose": {"type": "boolean"},
        "rules": {"type": "array", "items": RULE, "minItems": 1},
    },
    "required": ["action"],
    "additionalProperties": False,
}


def create_arguments(schema=SCHEMA):
    return ToolArguments(Tool("notes", "x", schema))


@pytest.mark.parametrize(
    "schema", [SCHEMA, {"type": "object", "oneOf": [{"properties": {name: TEXT}, "required": [name]} for name in "ab"]}]
)
def test_every_input_is_valid_and_deterministic(schema):
    def list_inputs():
        generator = create_arguments(schema)
        variants = generator.list_variants()
        return [
            *variants,
            *generator.examples,
            *generator.list_id_uses(),
            *generator.generate_mutants(variants, 30, ["other"]),
        ]

    inputs = list_inputs()
    assert len(inputs) > 1 and inputs == list_inputs()
    for arguments in inputs:
        jsonschema.validate(arguments, schema)


def test_variants_have_each_optional_field_present_and_absent_and_each_enum_value():
    variants = create_arguments().list_variants()
    for name in SCHEMA["properties"].keys() - {"action"}:
        assert {name in variant for variant in variants} == {True, False}
    assert {variant["action"] for variant in variants} == {"add", "list", "delete"}
    assert {rule.get("level") for variant in variants for rule in variant.get("rules", ())} == {None, "low", "high"}


def test_the_first_call_creates_data():
    assert create_arguments().first["action"] == "add"


@pytest.mark.parametrize(
    ("name", "description", "expected"),
    [
        ("file_path", "", "$WORKSPACE/sample/notes.md"),
        ("original", "Reference image path", "$WORKSPACE/sample/picture.png"),
        ("outputPath", "Where to write the CSV", "$WORKSPACE/sample/output.csv"),
        ("cwd", "", "$WORKSPACE/sample"),
        ("from", "path mode: the first entity", "sample"),
        ("engine", '"auto" or "vision"', "auto"),
        ("scope", "可选：project、global", "project"),
        ("region", 'Pixel box "x1,y1,x2,y2"', "4,4,20,20"),
        ("dueDate", "", "2026-03-12"),
    ],
)
def test_a_value_fits_the_name_and_the_description(name, description, expected):
    assert suggest_values(name, {**TEXT, "description": description})[0] == expected


@pytest.mark.parametrize(
    ("name", "schema", "expected"),
    [
        ("url", {"default": "http://127.0.0.1:8080"}, ["https://sample.invalid/sample"]),
        ("command", {"examples": ["reboot"]}, ["echo sample"]),
        ("input", {"description": 'A shell line, such as "reboot"'}, ["echo sample"]),
        (
            "target",
            {"description": 'e.g. "/etc/hosts", "../up", "~/x", "localhost" or "10.0.0.1"'},
            ["sample", "sample-two"],
        ),
        ("pid", {"type": "integer", "default": 1}, [2**31 - 2]),
    ],
)
def test_no_value_leads_out_of_the_temporary_home(name, schema, expected):
    assert suggest_values(name, {**TEXT, **schema}) == expected


@pytest.mark.parametrize(
    ("template", "ids"),
    [
        ('{{"ok": true, "taskId": "{}"}}', ["abcdef", "123456"]),
        ("Added #{}.", ["1", "27"]),
        ("已添加（id：{}）", ["a1b2", "ffff"]),
        ("Started {}.", ["job-17", "job-a3"]),
    ],
)
def test_a_capture_finds_the_id_of_another_run(template, ids):
    capture = build_id_capture(template.format(ids[0]))
    assert search_pattern(capture.pattern, template.format(ids[1])) == {"id": ids[1]}


def test_a_result_without_an_id_has_no_capture():
    assert build_id_capture('Saved {"id": "sample"} in /tmp/dshc-1a2b/notes') is None
