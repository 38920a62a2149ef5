import os
import subprocess
import sys

import jsonschema
import pytest

from dsh_conformance.explore.values import generate_examples, generate_required_value

WORD = {"type": "string"}
SCHEMAS = [
    {"type": "string", "minLength": 12, "maxLength": 14},
    {"type": "string", "pattern": "^#[0-9a-f]{6}$"},
    {"type": "integer", "minimum": 5000, "multipleOf": 10},
    {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
    {"type": ["boolean", "null"]},
    {"enum": ["a", 2]},
    {"type": "array", "items": WORD, "minItems": 1, "maxItems": 2, "uniqueItems": True},
    {"type": "array", "prefixItems": [WORD, {"type": "integer"}]},
    {"type": "object", "additionalProperties": {"type": "boolean"}},
    {"oneOf": [WORD, {"type": "integer"}]},
    {"allOf": [{"properties": {name: WORD}, "required": [name]} for name in "ab"]},
    {"type": "object", "properties": {"name": WORD, "child": {"$ref": "#"}}, "required": ["name"]},
]


@pytest.mark.parametrize("schema", SCHEMAS, ids=str)
def test_examples_are_valid_distinct_and_deterministic(schema):
    examples = generate_examples(schema, 4)
    assert 2 <= len(examples) == len({repr(example) for example in examples}) <= 4
    for example in examples:
        jsonschema.validate(example, schema)
    assert generate_examples(schema, 4) == examples


@pytest.mark.parametrize("pattern", ["^/.+", r"^\.\./", "^https://", "^~", "^-rf$", "(?<broken"])
def test_no_string_is_a_path_an_address_or_an_option(pattern):
    assert generate_examples({"type": "string", "pattern": pattern}, 3) == []


def test_an_optional_field_with_no_safe_value_is_omitted():
    schema = {"properties": {"url": {"type": "string", "pattern": "^https://"}, "on": {"type": "boolean"}}}
    assert {key for example in generate_examples(schema, 5) for key in example} == {"on"}


def test_nothing_is_written_to_the_working_directory(tmp_path):
    program = f"import {generate_examples.__module__} as values; assert values.generate_examples({SCHEMAS[1]}, 2)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=os.environ, check=True, timeout=120)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "schema", "expected"),
    [
        ("baseURL", {"type": "string"}, "https://sample.invalid"),
        ("server", {"type": "string", "pattern": r"^wss?:\/\/"}, "wss://sample.invalid"),
        ("repository", {"type": "string", "pattern": r"^\w+/\w+$"}, "sample/sample"),
        ("owner", {"type": "string", "format": "email"}, "sample@sample.invalid"),
        ("urls", {"type": "array", "minItems": 1, "items": {"type": "string"}}, ["https://sample.invalid"]),
        ("ratio", {"type": "number", "minimum": 0.1, "maximum": 0.5}, 0.5),
        ("enabled", {"type": "boolean"}, False),
        ("parentPid", {"type": "integer"}, None),
    ],
)
def test_generated_values(name, schema, expected):
    assert generate_required_value(name, schema) == expected
