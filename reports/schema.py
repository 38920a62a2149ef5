"""The JSON Schema of report.json. `python -m dsh_reports.schema` rewrites the published file."""

import json
from pathlib import Path

import msgspec

from dsh_reports.model import Report

SCHEMA_FILE = Path(__file__).with_name("report.schema.json")


def render_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Report)}
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(render_schema(), encoding="utf-8", newline="\n")
