"""Deterministic path parameters, queries and bodies for an endpoint, from its fields and from earlier responses."""

import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

from dsh_conformance.explore.config_fields import may_have_external_effect
from dsh_conformance.explore.endpoints import PLACEHOLDER, Endpoint
from dsh_conformance.explore.names import get_last_word, is_id_name, split_words
from dsh_conformance.explore.values import Schema, generate_required_value
from dsh_conformance.hosts.home_directory import PROJECT_FILE
from dsh_conformance.steps.state import CONVERSATION_VARIABLE

FieldPath = tuple[str | int, ...]
SECRET_NAME = re.compile(r"(api|access|private|secret)[_-]?key$|(token|secret|password)$", re.IGNORECASE)
_CONSTANT = re.compile(r"""\b([A-Za-z]\w*)\s*(?:[!=]==|:)\s*['"]([A-Za-z][\w.-]{0,30})['"]""")
_TYPEOF_RESULTS = ("string", "number", "boolean", "object", "function", "undefined")
_CHOICE_LIST = re.compile(r"[A-Za-z][\w-]*(?:\s?[|/]\s?[A-Za-z][\w-]*)+", re.ASCII)
_VERBS = {"get", "set", "save", "load", "read", "write", "update", "list", "put", "patch", "add", "create"}
_TEXT_WORDS = {"content", "text", "name", "title", "note", "description", "message", "value", "query", "prompt", "q"}
_TYPES_BY_WORD = {
    **dict.fromkeys(("enabled", "on", "force", "confirm", "confirmed", "refresh"), "boolean"),
    **dict.fromkeys(("limit", "count", "index", "seq", "offset", "page", "revision", "days"), "integer"),
    **dict.fromkeys(("patch", "config", "settings", "options", "def", "preferences"), "object"),
}
_VALUES_BY_WORD = {
    **dict.fromkeys(("cwd", "dir", "directory", "root", "workspace"), ("$WORKSPACE",)),
    **dict.fromkeys(("path", "file"), (f"$WORKSPACE/{PROJECT_FILE}", "$WORKSPACE")),
    **dict.fromkeys(("url", "endpoint", "webhook"), ("https://sample.invalid",)),
    **dict.fromkeys(("host", "hostname", "domain"), ("sample.invalid",)),
    **dict.fromkeys(("date", "day", "since", "due"), ("2026-01-15",)),
    **dict.fromkeys(("session", "conversation"), (f"${CONVERSATION_VARIABLE}",)),
    "email": ("sample@sample.invalid",),
    "ip": ("127.0.0.1",),
}
# The plugin could signal that process, or connect to that port.
_OMITTED_WORDS = {"pid", "pids", "port", "ports"}
_MAX_DEPTH = 5
_MAX_CHOICES = 4
_MAX_ERROR_LENGTH = 400
_MAX_LEAVES = 400


@dataclass(frozen=True)
class RequestValues:
    parameters: Mapping[str, Any] = frozendict()
    query: Mapping[str, Any] = frozendict()
    body: Any = None
    is_own_output: bool = False
    """Whether `body` is the unchanged response to a GET of the same path."""
    is_derived: bool = False
    """Whether `body` is such a response in which at most a switch or a number was changed. Text may be an enum."""


@dataclass
class RequestGenerator:
    constants: Mapping[str, list[str]]
    """See `index_constants`."""
    marker_prefix: str
    """Free text is this word and a number, which is different for each field of each endpoint."""
    is_text_only: bool = False
    """Whether to leave every switch and secret as it is, so that no request changes who may log in."""
    _values: defaultdict[str, dict[tuple[str, Any], None]] = field(default_factory=lambda: defaultdict(dict))
    _objects: dict[tuple[Endpoint, FieldPath], dict[str, Any]] = field(default_factory=dict)
    _choices: dict[tuple[Endpoint, str], list[str]] = field(default_factory=dict)

    def add_response(self, endpoint: Endpoint, data: Any) -> None:
        """Let later requests use the values in `data`."""
        for path, value in list_leaves(data):
            name = next((key for key in reversed(path) if isinstance(key, str)), "")
            if isinstance(value, str | int) and value != "" and len(str(value)) <= 200:
                name = "marker" if self.marker_prefix in str(value) and not is_id_name(name) else name
                self._values[name].pop((endpoint.path, value), None)
                self._values[name][endpoint.path, value] = None
        if endpoint.is_read and isinstance(data, dict):
            self._objects[endpoint, ()] = data
            self._objects |= {(endpoint, (key,)): value for key, value in data.items() if isinstance(value, dict)}

    def add_rejection(self, endpoint: Endpoint, text: str) -> None:
        """Take the choices in an error such as "mode must be fast|slow" as values of the fields that it names."""
        choices = [*re.findall(r"[\w-]+", listed) for listed in _CHOICE_LIST.findall(text[:_MAX_ERROR_LENGTH])]
        for name in (*endpoint.body.get("properties", ()), *endpoint.query.get("properties", ())):
            if choices and re.search(rf"\b{re.escape(name)}\b", text, re.ASCII) and not is_id_name(name):
                self._choices.setdefault((endpoint, name), choices)

    def list_requests(self, endpoint: Endpoint, base: RequestValues | None = None) -> Iterator[RequestValues]:
        """Yield the most plausible request, and then variants of it, or of `base`, that each change one field."""
        parameters = {"properties": {name: {"type": "string"} for name in PLACEHOLDER.findall(endpoint.path)}}
        has_body = endpoint.method != "GET" and (endpoint.method != "DELETE" or bool(endpoint.body))
        outputs = list(self._list_objects(endpoint)) if has_body and not endpoint.is_read else []
        names = endpoint.body.get("properties", {}).keys()
        own_outputs = [output for output in outputs if names <= output.keys() and endpoint.route.kind != "remote"]
        first = base or RequestValues(
            self._list_values(endpoint, ("path",), parameters)[0],
            self._list_values(endpoint, ("query",), {"properties": {}} | endpoint.query)[0],
            self._list_bodies(endpoint, own_outputs, None)[0] if has_body else None,
        )
        if own_outputs and not self.is_text_only:
            # Without known fields, a POST more likely adds an item than takes the whole resource back.
            takes_resource = bool(names) or endpoint.is_settings or endpoint.method == "PUT"
            is_own_output = takes_resource and any(
                output is own_outputs[0] and reader.path == endpoint.path and not key
                for (reader, key), output in self._objects.items()
            )
            yield RequestValues(first.parameters, first.query, own_outputs[0], is_own_output, is_own_output)
        derived = [
            RequestValues(
                first.parameters, first.query, body, is_derived=bool(names) and self.marker_prefix not in str(body)
            )
            for output in own_outputs[:1]
            for body in self._list_changes(endpoint, output, is_whole=True)
        ]
        yield from derived[:1]
        yield first
        paths = self._list_values(endpoint, ("path",), parameters, first.parameters)
        queries = self._list_values(endpoint, ("query",), {"properties": {}} | endpoint.query, first.query)
        if not endpoint.query and endpoint.method == "GET":
            queries.append(CONVERSATION_QUERY)
        bodies = self._list_bodies(endpoint, own_outputs, first.body) if has_body else []
        yield from _interleave(
            (RequestValues(first.parameters, first.query, body) for body in bodies),
            derived[1:],
            (RequestValues(path, first.query, first.body) for path in paths if path.keys() == first.parameters.keys()),
            (RequestValues(first.parameters, query, first.body) for query in queries),
        )

    def _list_bodies(self, endpoint: Endpoint, outputs: list[dict[str, Any]], base: Any) -> list[Any]:
        if endpoint.body.keys() & {"properties", "items"}:
            return self._list_values(endpoint, ("",), endpoint.body, base) or [{}]
        if outputs:
            return outputs[:1]
        return [{"text": self._create_marker(endpoint, ("text",))}, {"sessionId": f"${CONVERSATION_VARIABLE}"}, {}]

    def _list_values(self, endpoint: Endpoint, path: FieldPath, schema: Any, base: Any = None) -> list[Any]:
        """Return the values to try for the field at `path`, the most plausible first."""
        name = next(key for key in reversed(path) if isinstance(key, str))
        words = split_words(name) or [""]
        if not isinstance(schema, dict) or len(path) > _MAX_DEPTH or words[-1] in _OMITTED_WORDS:
            return []
        if self.is_text_only and (SECRET_NAME.search(name) or words[-1] == "pin"):
            return []
        if "const" in schema or "enum" in schema:
            return list(schema.get("enum") or [schema.get("const")])
        if parts := schema.get("anyOf") or schema.get("oneOf"):
            return list(_interleave(*(self._list_values(endpoint, path, part) for part in parts)))
        if name.lower().endswith(("sessionid", "conversationid", "agentid")):
            return [f"${CONVERSATION_VARIABLE}"]
        default_type = "object" if "properties" in schema else _TYPES_BY_WORD.get(words[-1])
        match schema.get("type", default_type):
            case "object" if "properties" in schema:
                return self._list_object_values(endpoint, path, schema, base)
            case "object":
                objects = list(self._list_objects(endpoint))[-1:]
                return [*(*self._list_changes(endpoint, item, is_whole=False) for item in objects), *objects, {}]
            case "array":
                return [*([item] for item in self._list_values(endpoint, (*path, 0), schema.get("items", {}))), []]
            case "boolean":
                return [] if self.is_text_only and "required" not in endpoint.body else [True, False]
            case "integer" | "number":
                observed = [value for value in self._list_observed(endpoint, name) if type(value) is int][:1]
                bounded = generate_required_value(name, schema) if schema.keys() & {"minimum", "maximum"} else 1
                return list(dict.fromkeys([*observed * is_id_name(name), bounded, *schema.get("examples", ())]))
            case "null":
                return [None]
        return self._list_strings(endpoint, path, name, schema)

    def _list_object_values(self, endpoint: Endpoint, path: FieldPath, schema: Schema, base: Any) -> list[Any]:
        fields, base = schema["properties"], base if isinstance(base, dict) else None
        choices = {
            name: values
            for name, part in fields.items()
            if (values := self._list_values(endpoint, (*path, name), part, (base or {}).get(name)))
        }
        complete = {name: values[0] for name, values in choices.items()}
        required = schema.get("required", [])
        # The host validates a Remote method's arguments, so one wrong optional field would reject them all.
        if base is None and endpoint.route.kind == "remote" and "$schema" in str(endpoint.body):
            base = {name: value for name, value in complete.items() if name in required}
        first = complete if base is None else base
        # Optional fields are often filters, or have values that the gate cannot guess.
        kept = [name for name in first if name in required or is_id_name(name) or "examples" in fields.get(name, ())]
        kept += [name for name in first if name in _TEXT_WORDS and path[0] != "query"]
        minimal = {name: first[name] for name in first if name in kept}
        variants = [
            [first | {name: value} for value in values if value != first.get(name)] for name, values in choices.items()
        ]
        removals = [
            {key: value for key, value in first.items() if key != name} for name in first if name not in required
        ]
        is_dispatch = [name in ("action", "op", "type", "kind", "command") for name in choices]
        dispatched = [*values for values, is_first in zip(variants, is_dispatch, strict=True) if is_first]
        return [
            first,
            minimal,
            complete,
            *dispatched,
            *_interleave(*variants, removals),
            {name: first[name] for name in required if name in first},
        ]

    def _list_strings(self, endpoint: Endpoint, path: FieldPath, name: str, schema: Schema) -> list[Any]:
        if schema.keys() & {"pattern", "format"}:
            return [value for value in [generate_required_value(name, schema)] if value is not None]
        word, marker = get_last_word(name), self._create_marker(endpoint, path)
        observed, stored = self._list_observed(endpoint, name), self._list_observed(endpoint, "marker")[:1]
        examples = [*schema.get("examples", ()), *self._choices.get((endpoint, name), ())]
        constants = self.constants.get(name, [])[:_MAX_CHOICES]
        if is_id_name(name) or path[0] == "path":
            ids = [*observed, *self._list_observed(endpoint, "id")]
            values = [*examples, *ids[:2], *stored, f"${CONVERSATION_VARIABLE}", *constants[:2], marker]
        elif word in _VALUES_BY_WORD:
            values = [*examples, *_VALUES_BY_WORD[word]]
        elif word in _TEXT_WORDS:
            values = [marker, *stored, *examples, *observed[:2]]
        else:
            values = [*examples, *observed[:2], *constants * (len(constants) > 1), marker, *stored]
        is_program = word in ("command", "cmd", "bin", "binary", "executable", "program", "shell")
        return [value for value in dict.fromkeys(values) if not (is_program and shutil.which(str(value)))]

    def _list_observed(self, endpoint: Endpoint, name: str) -> list[Any]:
        """Those from the nearest path come first, and of those the latest."""
        segments = set(endpoint.path.split("/"))
        entries = sorted(self._values.get(name, {}), key=lambda entry: len(segments & set(entry[0].split("/"))))[::-1]
        return list(dict.fromkeys(value for _, value in entries))[:_MAX_CHOICES]

    def _list_objects(self, endpoint: Endpoint) -> Iterator[dict[str, Any]]:
        """Yield what `endpoint` may take back: a response of its reader, and then the object that it wraps."""
        nouns = set(endpoint.words) - _VERBS
        for (reader, key), data in self._objects.items():
            is_wrapped = key and (key[0] in nouns or key[0] in ("config", "settings", "data", "value"))
            if (is_pair(reader, endpoint) and (is_wrapped or not key)) or (key and {key[0]} == nouns):
                yield data

    def _list_changes(self, endpoint: Endpoint, data: dict[str, Any], *, is_whole: bool) -> Iterator[dict[str, Any]]:
        """Yield `data` with one value changed, or without `is_whole` only the top-level key that has the change.

        A switch is only turned on: turning one off would hide the routes of its feature.
        """
        changes: list[tuple[FieldPath, Any]] = []
        for path, value in list_leaves(data):
            name = str(path[-1])
            if may_have_external_effect(name) or is_id_name(name) or path[0] == "ok":
                continue
            if isinstance(value, str) and not (self.is_text_only and SECRET_NAME.search(name)):
                others = [constant for constant in self.constants.get(name, ()) if constant != value][:1]
                named = _VALUES_BY_WORD.get(get_last_word(name), [self._create_marker(endpoint, path)])
                changes += [(path, other) for other in (named[0], *others * (not self.is_text_only))]
            elif value is False and not self.is_text_only:
                changes.append((path, True))
            elif type(value) is int and not self.is_text_only:
                changes.append((path, value + 1))
        for path, value in sorted(changes, key=_get_change_priority):
            changed = replace_leaf(data, path, value)
            # A later change must not turn a feature off again.
            data = changed if _is_feature_switch(path, value) else data
            yield changed if is_whole else {str(path[0]): changed[path[0]]}

    def _create_marker(self, endpoint: Endpoint, path: FieldPath) -> str:
        return f"{self.marker_prefix}{zlib.crc32(f'{endpoint} {path}'.encode()) % 90_000 + 10_000}"


CONVERSATION_QUERY = frozendict(dict.fromkeys(("sessionId", "session", "id"), f"${CONVERSATION_VARIABLE}"))


def index_constants(sources: Iterable[str]) -> dict[str, list[str]]:
    """Return, for each name, the words that `sources` compare it with or give a property of that name."""
    constants: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for source in sources:
        for name, value in _CONSTANT.findall(source):
            if value not in _TYPEOF_RESULTS:
                constants[name][value] = None
    return {name: list(values) for name, values in constants.items()}


def is_pair(reader: Endpoint, writer: Endpoint) -> bool:
    """Whether the paths are equal, or differ only in verbs, as `settings.get` and `settings.set` do."""
    reader_nouns, writer_nouns = (
        [word for word in split_words(item.path) if word not in _VERBS] for item in (reader, writer)
    )
    return reader is not writer and reader.is_read and reader_nouns == writer_nouns


def list_leaves(data: Any) -> list[tuple[FieldPath, Any]]:
    """Return the scalars in `data` with their paths, the shallowest first. Of a long list, the ends are kept."""
    pending: list[tuple[FieldPath, Any]] = [((), data)]
    for path, value in islice(pending, _MAX_LEAVES):
        if isinstance(value, dict):
            pending += [((*path, key), item) for key, item in value.items()]
        elif isinstance(value, list):
            pending += [
                ((*path, index), item) for index, item in enumerate(value) if index < 2 or index == len(value) - 1
            ]
    return [(path, value) for path, value in pending[:_MAX_LEAVES] if path and not isinstance(value, dict | list)]


def replace_leaf(data: Any, path: FieldPath, value: Any) -> Any:
    if not path:
        return value
    copy = data.copy()
    copy[path[0]] = replace_leaf(data[path[0]], path[1:], value)
    return copy


def _is_feature_switch(path: FieldPath, value: Any) -> bool:
    return value is True and not {"enable", "enabled"}.isdisjoint(split_words(str(path[-1])))


def _get_change_priority(change: tuple[FieldPath, Any]) -> tuple[bool, bool, int]:
    path, value = change
    return not _is_feature_switch(path, value), value is not True, len(path)


def _interleave[T](*sequences: Iterable[T]) -> Iterator[T]:
    rows = zip_longest(*(([item] for item in sequence) for sequence in sequences), fillvalue=list[T]())
    return (*item for row in rows for item in row)
