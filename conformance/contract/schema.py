"""The JSON Schema for editors. `python -m dsh_conformance.contract.schema` rewrites the published file."""

import json
from pathlib import Path

import msgspec

from dsh_conformance.contract.root import Contract

SCHEMA_FILE = Path(__file__).with_name("conformance.schema.json")


def render_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Contract)}
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(render_schema(), encoding="utf-8", newline="\n")
