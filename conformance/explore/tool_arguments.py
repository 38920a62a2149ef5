"""The arguments with which a tool is called: a first guess, systematic variants, and mutations."""

import re
from collections.abc import Iterator, Sequence
from itertools import product, zip_longest
from random import Random
from typing import Any

from dsh_conformance.explore.config_changes import FieldPath, apply_changes
from dsh_conformance.explore.identifiers import ID_REFERENCE
from dsh_conformance.explore.names import get_effect_rank, is_reference_name
from dsh_conformance.explore.suggestions import suggest_values
from dsh_conformance.explore.values import (
    WORDS,
    Schema,
    deduplicate,
    generate_plausible_examples,
    list_valid_suggestions,
)
from dsh_conformance.explore.workspace import refers_to_sample_files
from dsh_fakes.wire import Tool

Arguments = dict[str, Any]

_EXAMPLE_COUNT = 5
_MAX_SUGGESTIONS = 6
_MAX_ESSENTIAL_VARIANTS = 128
_SELECTOR_NAMES = ("action", "op", "operation", "subcommand", "command", "mode", "method", "kind", "type")


class ToolArguments:
    """Every result is valid for the tool's schema, and the same in every run."""

    def __init__(self, tool: Tool, contract_examples: Sequence[Arguments] = ()) -> None:
        self.name = str(tool.name)
        schema: Schema = tool.parameters if isinstance(tool.parameters, dict) else {}
        triples = generate_plausible_examples({"type": "object", **schema}, suggest_values, _EXAMPLE_COUNT)
        self._contract_examples = list(contract_examples)
        self.examples: list[Arguments] = deduplicate(
            value for triple in triples for value in triple if isinstance(value, dict)
        )
        first_triple: tuple[Arguments, Arguments, Arguments] = triples[0] if self.examples else ({}, {}, {})
        self._minimal, self._shallow, self._full = first_triple
        # The fields of alternative schemas cannot be combined freely.
        is_plain = self.examples and not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
        properties = schema.get("properties", {}) if is_plain else {}
        self._fields = {
            name: part for name, part in properties.items() if name in self._full and isinstance(part, dict)
        }
        self._required = list(self._minimal)
        self._values = {name: self._list_values(name, part) for name, part in self._fields.items()}
        enum_names = [name for name, part in self._fields.items() if len(part.get("enum", ())) > 1]
        named = [name for name in _SELECTOR_NAMES if name in enum_names or (name == "action" and name in self._fields)]
        self._selector_names = list(dict.fromkeys([*named, *enum_names]))[:2]
        """The fields that most likely choose what the tool does."""
        self._is_unconstrained = not re.search(r"'(pattern|m..Length)': [^{]", repr(schema))
        self._random = Random(self.name)

    @property
    def first(self) -> Arguments | None:
        """The arguments that most likely succeed, or None if there are no valid ones."""
        if self._contract_examples or not self.examples:
            return next(iter(self._contract_examples), None)
        has_operand = any(not _list_choices(self._fields.get(name, {})) for name in self._required)
        return self._minimal if has_operand and not self._selector_names else self._typical_arguments

    @property
    def _typical_arguments(self) -> Arguments:
        """The required fields, and the optional ones that hold content rather than an option."""

        def is_content(part: Schema) -> bool:
            return part.get("type") in ("string", "array", "object") and not _list_choices(part)

        content = {name: self._shallow[name] for name, part in self._fields.items() if is_content(part)}
        selection = {name: self._values[name][0] for name in self._selector_names if name in self._required}
        return self._minimal | content | selection

    def get_rank(self, arguments: Arguments) -> int:
        """Return the effect rank of the call: see `get_effect_rank`."""
        return get_effect_rank(f"{self.name} {self.get_operation(arguments)}")

    def get_operation(self, arguments: Arguments) -> str:
        """Return the value of the field that selects an operation, or "" if there is none."""
        return next((str(arguments[name]) for name in self._selector_names if name in arguments), "")

    def list_operations(self) -> list[Arguments]:
        """Return the first arguments, and typical ones for each value of the field that selects an operation."""
        selections = [{name: value} for name in self._selector_names[:1] for value in self._values[name]]
        operations = [self._typical_arguments | selection for selection in selections]
        return deduplicate([*([] if self.first is None else [self.first]), *operations])

    def list_variants(self, max_count: int = 100) -> list[Arguments]:
        """Return arguments with each optional field present and absent and each enum value, whatever `max_count` is.

        Up to `max_count`, further ones vary one field at a time.
        """
        if not self.examples:
            return self._contract_examples
        typical, minimal, base = self._typical_arguments, self._minimal, self.first or self._minimal
        essential = [*self.list_operations(), *self._contract_examples, minimal, typical, self._shallow, self._full]
        essential += [minimal | {name: value} for name in self._selector_names[:1] for value in self._values[name]]
        further = [self._shallow | {name: value} for name in self._selector_names[:1] for value in self._values[name]]
        variants_by_field = []
        for name, part in self._fields.items():
            first_selection, *_ = selections = self._list_selections_for(name)
            essential += [base | first_selection | {name: choice} for choice in _list_choices(part)]
            for path, choice in _list_nested_choices(part, self._full[name], (name,)):
                essential.append(apply_changes(base | {name: self._full[name]}, {path: choice}))
            alone = [minimal | selection | {name: self._full[name]} for selection in selections]
            varied = [base | selection | {name: value} for value in self._values[name] for selection in selections]
            variants_by_field.append([*alone, *varied])
        pairs = product(*(self._values[name] for name in self._selector_names))
        variants_by_field.append([typical | dict(zip(self._selector_names, pair, strict=True)) for pair in pairs])
        further += [variant for group in zip_longest(*variants_by_field) for variant in group if variant is not None]
        essential = deduplicate([*essential, *(() if self._fields else self.examples)])[:_MAX_ESSENTIAL_VARIANTS]
        return deduplicate([*essential, *further[: 4 * max_count]])[: max(max_count, len(essential))]

    def _list_selections_for(self, name: str) -> list[Arguments]:
        """The description of a field often names the operations that use it."""
        description = str(self._fields[name].get("description", ""))
        selections = [
            {selector: value}
            for selector in self._selector_names[:1]
            for value in self._values[selector]
            if selector != name and re.search(rf"(?<![a-z_]){re.escape(str(value))}(?![a-z_])", description)
        ]
        return selections[:2] or [{}]

    def list_id_uses(self) -> list[Arguments]:
        """Return arguments that pass ID_REFERENCE to each operation."""
        references: Arguments = {}
        for name, part in self._fields.items():
            if is_reference_name(name) and not _list_choices(part) and part.get("items", part).get("type") == "string":
                references[name] = [ID_REFERENCE] if "items" in part else ID_REFERENCE
        uses = []
        for operation, (name, reference) in product(self.list_operations(), references.items()):
            short = {key: value for key, value in operation.items() if key in (*self._required, *self._selector_names)}
            uses += [short | {name: reference}, operation | {name: reference}]
        return deduplicate(uses)

    def list_corrections(self, arguments: Arguments, error: str, choices: Sequence[str]) -> list[Arguments]:
        """Return `arguments` with each of the `choices` that `error` lists, in the text field that it is about."""
        for name, part in self._fields.items():
            is_free_text = part.get("type") == "string" and not _list_choices(part)
            if is_free_text and name in arguments and name in error and not refers_to_sample_files(arguments[name]):
                return [arguments | {name: choice} for choice in list_valid_suggestions(part, choices)]
        return []

    def generate_mutants(
        self, parents: Sequence[Arguments], count: int, stored_words: Sequence[str] = ()
    ) -> list[Arguments]:
        """Return up to `count` copies of `parents`, each with one or two fields changed, added or removed.

        In every second copy, some names are replaced by `stored_words`, which earlier calls have accepted.
        """
        mutants = []
        for index in range(count if parents and self._fields else 0):
            mutant = dict(self._random.choice(parents))
            for name in self._random.choices(list(self._fields), k=self._random.randint(1, 2)):
                if name in mutant and name not in self._required and self._random.random() < 0.5:
                    del mutant[name]
                else:
                    generated = [example[name] for example in self.examples if name in example]
                    mutant[name] = self._random.choice([*self._values[name], *generated])
            mutants.append(
                self._replace_words(mutant, stored_words) if index % 2 and self._is_unconstrained else mutant
            )
        return deduplicate(mutants)

    def _replace_words(self, value: Any, words: Sequence[str]) -> Any:
        if isinstance(value, dict):
            return {name: self._replace_words(item, words) for name, item in value.items()}
        if isinstance(value, list):
            return deduplicate(self._replace_words(item, words) for item in value)
        return self._random.choice([value, *words]) if value in WORDS else value

    def _list_values(self, name: str, schema: Schema) -> list[Any]:
        if choices := _list_choices(schema):
            return sorted(choices, key=lambda choice: get_effect_rank(str(choice)))
        if schema.get("type") in ("string", "integer", "number"):
            suggestions = list_valid_suggestions(schema, suggest_values(name, schema))[:_MAX_SUGGESTIONS]
            return suggestions or [self._full[name]]
        is_emptiable = schema.get("type") == "array" and not schema.get("minItems")
        return deduplicate([self._shallow.get(name, self._full[name]), *([[]] if is_emptiable else [])])


def _list_choices(schema: Schema) -> list[Any]:
    return [True, False] if schema.get("type") == "boolean" and "const" not in schema else schema.get("enum") or []


def _list_nested_choices(schema: Any, value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    """Yield the path and each choice of every boolean and enum inside `value`."""
    if not isinstance(schema, dict):
        return
    if isinstance(value, list) and value:
        yield from _list_nested_choices(schema.get("items"), value[0], (*path, "0"))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _list_nested_choices(schema.get("properties", {}).get(name), item, (*path, name))
    elif len(path) > 1:
        yield from ((path, choice) for choice in _list_choices(schema))
