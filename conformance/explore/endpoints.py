"""The methods and paths behind the plugin's routes, from their registrations and from its server and client code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

lazy from tree_sitter import Node

from dsh_conformance.explore.names import is_destructive_name, may_end_host_name, split_words
from dsh_conformance.explore.request_fields import FieldTracer, add_sent_fields, get_property, list_ancestors
from dsh_conformance.explore.values import Schema
from dsh_conformance.hosts.bridge.records import Route
from dsh_conformance.packages.script_index import (
    FUNCTION_TYPES,
    STRING_TYPES,
    Script,
    ScriptIndex,
    get_text,
    list_entries,
    list_parameters,
)

HTTP_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PATH_LITERAL = r"""(['"`])(?:\$\{[\w$.]+\}|api)?/[\w$]"""
_PATH_REGEX = r"(/)\^\\/"
_PATH = re.compile(r"(/([\w.@-]+|\{\w+\}))+")
_METHOD_MENTION = re.compile(r"""['"](GET|POST|PUT|PATCH|DELETE)['"]""")
_METHOD_CALL = re.compile(r"(?:\w+\.)?(get|post|put|patch|delete)(?![a-z])")
_DISPATCH_VARIABLES = r"endpoint|method|action|op|operation|route|sub\w*|rest|tail"
_MAX_GUESSES_PER_ROUTE = 60
_READ_WORDS = {"get", "list", "status", "state", "describe", "read", "info", "version", "stats", "load", "search"}
_SETTINGS_WORDS = {"settings", "setting", "config", "configuration", "preferences", "prefs"}


@dataclass(eq=False)
class Endpoint:
    method: str
    path: str
    """A segment `{name}` is a parameter."""
    route: Route
    origin: Literal["registration", "source", "guess"]
    is_rpc: bool = False
    """Whether the body is sent in the envelope of the host's RPC client."""
    is_method_known: bool = True
    """Whether a registration or the source names the method."""
    body: Schema = field(default_factory=dict)
    query: Schema = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def name(self) -> str:
        """The name of an RPC method."""
        return self.path.removeprefix("/api" if self.route.kind == "remote" else self.route.path).lstrip("/")

    @property
    def words(self) -> list[str]:
        """Of the last segment that is no parameter."""
        return split_words(PLACEHOLDER.sub("", self.path).rstrip("/").rpartition("/")[2])

    @property
    def is_behind_login(self) -> bool:
        """Whether the host rejects a request without a login before it calls the handler."""
        return self.route.kind in ("fetch", "rpc", "remote")

    @property
    def is_read(self) -> bool:
        is_named_read = self.method == "POST" and not _READ_WORDS.isdisjoint(self.words)
        is_named_write = not {"set", "save", "update", "mark"}.isdisjoint(self.words) or self.is_destructive
        return self.method == "GET" or (is_named_read and not is_named_write)

    @property
    def is_settings(self) -> bool:
        return not _SETTINGS_WORDS.isdisjoint(self.words)

    @property
    def is_destructive(self) -> bool:
        return self.method == "DELETE" or any(map(is_destructive_name, self.words))

    @property
    def may_end_host(self) -> bool:
        """Whether its name says that it ends the host, or changes the installed packages."""
        is_self_update = self.words[-1:] == ["update"] and len(self.body.get("properties", ())) <= 1
        return any(map(may_end_host_name, self.words)) or (is_self_update and self.method == "POST")


@dataclass(frozen=True)
class _Mention:
    """A place in the source that handles or sends requests for `path`."""

    route: Route
    path: str
    script: Script
    scopes: Sequence[Node]
    query_names: Sequence[str] = ()
    is_guess: bool = False


class EndpointFinder:
    def __init__(self, index: ScriptIndex) -> None:
        self._index = index
        self._paths = [(script, *item) for script in index.scripts for item in self._list_path_literals(script)]
        self._mentions_route = cache(self._search_route)

    def list_endpoints(self, routes: Sequence[Route]) -> list[Endpoint]:
        rpc_paths = {route.path for route in routes if route.kind == "rpc" or self._uses_rpc_envelope(route)}
        mentions = self._list_path_mentions([route for route in routes if not route.kind.startswith("remote")])
        for route in routes:
            if route.kind in ("exact", "fetch"):
                mentions += self._list_name_mentions(route)
            elif route.kind in ("prefix", "rpc"):
                mentions += list(self._list_dispatch_mentions(route))[: _MAX_GUESSES_PER_ROUTE * 2]
        endpoints: dict[tuple[str, str], Endpoint] = {}
        for mention in mentions:
            self._add_mention(endpoints, mention, is_rpc=mention.route.path in rpc_paths)
        known_paths = {path for (_, path), endpoint in endpoints.items() if endpoint.is_method_known}
        endpoints = {key: item for key, item in endpoints.items() if item.is_method_known or key[1] not in known_paths}
        for route in routes:
            if route.kind == "remote":
                endpoints["POST", route.path] = self._create_remote_endpoint(route)
            elif route.kind != "remote-stream" and route.path not in rpc_paths:
                for method in ["GET"] if route.kind == "upgrade" else route.methods or HTTP_METHODS:
                    endpoint = Endpoint(method, route.path, route, "registration", False, bool(route.methods))
                    endpoints.setdefault((method, route.path), endpoint).origin = "registration"
        return sorted(endpoints.values(), key=lambda endpoint: (not endpoint.is_method_known, endpoint.path))

    def _create_remote_endpoint(self, route: Route) -> Endpoint:
        """A parameter without a schema gets the fields that the method of the same name reads."""
        endpoint = Endpoint("POST", route.path, route, "registration", is_rpc=True, body=route.schema or {})
        for script in (script for script in self._index.scripts if not script.is_client):
            for function in script.definitions.get(route.path.rpartition("/")[2], ()):
                for parameter, schema in zip(
                    list_parameters(function), endpoint.body["properties"].values(), strict=False
                ):
                    if not schema.keys() & {"properties", "enum", "anyOf", "oneOf"}:
                        FieldTracer(self._index).trace_binding(script, parameter, function, schema)
        return endpoint

    def _add_mention(self, endpoints: dict[tuple[str, str], Endpoint], mention: _Mention, *, is_rpc: bool) -> None:
        route, script = mention.route, mention.script
        if route.kind == "upgrade" or (is_rpc and mention.path == route.path):
            return
        named = ["POST"] if is_rpc else _list_named_methods(mention)
        methods = [method for method in named if method in (route.methods or HTTP_METHODS)]
        is_known = bool(methods or route.methods)
        for method in methods or route.methods or ("GET", "POST"):
            new = Endpoint(method, mention.path, route, "guess", is_rpc, is_known)
            endpoint = endpoints.setdefault((method, PLACEHOLDER.sub("{}", mention.path)), new)
            endpoint.origin = endpoint.origin if mention.is_guess else "source"
            endpoint.is_method_known |= is_known
            for name in mention.query_names:
                get_property(endpoint.query, name)
            tracer, body = FieldTracer(self._index), {} if method == "GET" else endpoint.body
            # The registration of a prefix route spans the handlers of all its paths.
            for scope in mention.scopes if route.kind != "prefix" or not _is_registration(mention) else ():
                if script.is_client:
                    add_sent_fields(script, scope, body)
                else:
                    tracer.trace_handler(script, scope, body, endpoint.query)
                    for parameter in list_parameters(scope)[:1] if is_rpc else ():
                        tracer.trace_binding(script, parameter, scope, body)

    def _list_path_literals(self, script: Script) -> Iterator[tuple[Node, str]]:
        for node in script.find_nodes(_PATH_LITERAL):
            while node.parent and node.parent.type == "binary_expression" and node.parent.children[1].type == "+":
                node = node.parent
            if node.type in (*STRING_TYPES, "binary_expression") and (text := self._index.resolve_string(script, node)):
                yield node, re.sub(r"^\{\w+\}|^(?=api/)", lambda match: "" if match[0] else "/", text)
        for node in script.find_nodes(_PATH_REGEX):
            if node.type == "regex":
                yield from ((node, path) for path in _expand_regex(get_text(node.child_by_field_name("pattern"))))

    def _list_path_mentions(self, routes: Sequence[Route]) -> list[_Mention]:
        """A path that is under no route may be relative to the last one that its script has named."""
        mentions: list[_Mention] = []
        relative: list[tuple[Script, Node, str, list[str], list[str]]] = []
        bases: dict[Script, list[tuple[int, str]]] = {}
        for script, node, text in self._paths:
            path, _, query = text.partition("?")
            path = re.sub(r"(?<!/)\{\w+\}$", "", path)
            path = f"{path}{{id}}" if path.endswith("/") and path.count("/") > 1 else path
            if not _PATH.fullmatch(path):
                continue
            names = re.findall(r"(\w+)=", query)
            if route := match_route(routes, path):
                mentions.append(_Mention(route, path, script, self._list_scopes(script, node), names))
                is_base = path == route.path or (node.parent and node.parent.type == "variable_declarator")
                bases.setdefault(script, []).extend([(node.start_byte, path)] if is_base else [])
            elif earlier := [base for start, base in bases.get(script, ()) if start < node.start_byte]:
                relative.append((script, node, path, names, earlier))
            else:
                relative.append((script, node, path, names, []))
        guess_counts = dict.fromkeys((route.path for route in routes), 0)
        known_paths = sorted(
            {*guess_counts, *(mention.path for mention in mentions)}, key=lambda path: (len(path), path)
        )
        for script, node, suffix, names, earlier in relative:
            if not (scopes := self._list_scopes(script, node)):
                continue
            prefixes = [*earlier[-1:], *(route.path for route in routes if len(routes) == 1)]
            prefixes = prefixes or [base for _, base in bases.get(script, ())][:1]
            guesses = [prefix.rstrip("/") + suffix for prefix in prefixes]
            matches = [path for path in known_paths if path.endswith(suffix)]
            path = next(
                iter([guess for guess in guesses if guess in matches] or matches * (len(matches) == 1) or guesses), ""
            )
            if (route := match_route(routes, path)) and guess_counts[route.path] < _MAX_GUESSES_PER_ROUTE:
                guess_counts[route.path] += path not in matches
                mentions.append(_Mention(route, path, script, scopes, names, is_guess=True))
        return mentions

    def _list_name_mentions(self, route: Route) -> Iterator[_Mention]:
        """Find the calls that build the path from its last segment, as in `addRoute("save", handler)`."""
        parent_path, _, name = route.path.rpartition("/")
        for script in (script for script in self._index.scripts if name and self._mentions_route(script, parent_path)):
            for node in script.find_nodes(rf"""\(\s*(['"]{re.escape(name)}['"])\s*[,)]"""):
                yield _Mention(route, route.path, script, self._list_scopes(script, node))

    def _list_dispatch_mentions(self, route: Route) -> Iterator[_Mention]:
        """Find the names that a handler compares the rest of the path with, and those that a client calls."""
        for script in (script for script in self._index.scripts if self._mentions_route(script, route.path)):
            labels = list(script.find_nodes(r"""rpc\??\.call\(\s*[^,()]+,\s*(['"][\w./-]+['"]|[\w$.]+)"""))
            parameters = re.findall(rb"\.handle\([^,]+,\s*(?:async\s*)?\(?\s*([\w$]+)", script.source)
            variables = "|".join([_DISPATCH_VARIABLES, *(re.escape(name.decode()) for name in parameters)])
            entries: list[tuple[str | None, Sequence[Node]]] = []
            if not script.is_client:
                labels += script.find_nodes(rf"""(?<![\w$.])(?:{variables})\s*===?\s*(['"][\w./-]+['"]|[\w$.]+)""")
                for switch in script.find_nodes(rf"switch\s*\(\s*(?:{variables})\s*\)"):
                    cases = switch.named_children[-1].named_children
                    labels += filter(None, (case.child_by_field_name("value") for case in cases))
                for table in script.find_nodes(rf"(?<![\w$.])([\w$]+)\[(?:{variables})\]"):
                    for _, definition in self._index.find_definitions(script, table):
                        entries += [
                            (key, [value]) for key, value in list_entries(definition) if value.type in FUNCTION_TYPES
                        ]
            entries += [(self._index.resolve_string(script, node), self._list_scopes(script, node)) for node in labels]
            for name, scopes in entries:
                path = f"{route.path.rstrip('/')}/{(name or '').removeprefix(route.path).lstrip('/')}"
                if name not in (*HTTP_METHODS, "HEAD", "OPTIONS") and _PATH.fullmatch(path):
                    yield _Mention(route, path, script, scopes, is_guess=True)

    def _search_route(self, script: Script, path: str) -> bool:
        """Whether `script` has `path`, or the name of a constant that has that value."""
        declarations = (node.parent for _, node, text in self._paths if text == path and node.parent)
        names = [get_text(node.child_by_field_name("name")) for node in declarations]
        needles = [path.lstrip("/"), *(name for name in names if name.isupper() and "_" in name)]
        return any(needle.encode() in script.source for needle in needles)

    def _uses_rpc_envelope(self, route: Route) -> bool:
        """A plugin may mount the host's RPC protocol on a route of its own."""
        scripts = (script for script in self._index.scripts if b"server-response" in script.source)
        return route.kind == "prefix" and any(self._mentions_route(script, route.path) for script in scripts)

    def _list_scopes(self, script: Script, node: Node) -> list[Node]:
        """Return the code that handles or sends the requests whose path or name is `node`."""
        scope, child = None, node
        for parent in list_ancestors(node):
            if parent.type == "if_statement" and (consequence := parent.child_by_field_name("consequence")):
                is_guard = node.parent and node.parent.type == "binary_expression" and "!=" in get_text(node.parent)
                return [child, parent.parent] if is_guard and parent.parent else [child, consequence]
            if parent.type == "switch_case" and child == parent.child_by_field_name("value"):
                return [parent]
            if parent.type == "pair" and child == parent.child_by_field_name("key"):
                return [parent]
            if parent.type == "lexical_declaration" and node.type == "regex" and parent.next_named_sibling:
                return [parent.next_named_sibling]
            if parent.type.endswith(("statement", "declaration", "block")) or parent.type in FUNCTION_TYPES:
                break
            if parent.type in ("call_expression", "object") and not (
                scope and re.search(r"=>|\{", get_text(scope).replace("${", ""))
            ):
                scope = parent
            child = parent
        if not scope or script.is_client:
            return [scope] if scope else []
        operands = (
            [value for _, value in list_entries(scope)] or scope.named_children[-1].named_children
            if scope.named_children
            else []
        )
        references = (item for item in operands if item.type in ("identifier", "shorthand_property_identifier"))
        definitions = (*self._index.find_definitions(script, item) for item in references)
        return [scope, *(value for other, value in definitions if other is script and value.type in FUNCTION_TYPES)]


def match_route(routes: Sequence[Route], path: str) -> Route | None:
    """Return the route to which the web server dispatches `path`."""
    prefixes = (route for route in routes if route.kind in ("prefix", "rpc") and route.path != "/")
    matches = [route for route in prefixes if path.startswith(f"{route.path.rstrip('/')}/")]
    matches += [route for route in routes if route.path == path]
    return max(matches, key=lambda route: len(route.path), default=None)


def _is_registration(mention: _Mention) -> bool:
    return mention.path == mention.route.path and any(len(get_text(scope)) > 8000 for scope in mention.scopes)


def _list_named_methods(mention: _Mention) -> list[str]:
    """The method in a condition overrides those in its block. A client's call without a method is a GET."""
    for text in map(get_text, mention.scopes):
        if methods := _METHOD_MENTION.findall(text):
            return list(dict.fromkeys(methods))
        if call := _METHOD_CALL.match(text):
            return [call[1].upper()]
    is_plain_call = any(
        len(scope.named_children[-1].named_children) == 1 for scope in mention.scopes if scope.named_children
    )
    return ["GET"] if mention.script.is_client and is_plain_call else []


def _expand_regex(pattern: str) -> Iterator[str]:
    """Yield the paths that a simple pattern matches: one for each alternative, with and without an optional group."""
    pattern = re.sub(r"\((?:\?<\w+>)?(?:\[[^\]]*\]|\\[wd]|\.)(?:[+*]\??|\{[\d,]+\})\)", "{id}", pattern)
    pending = [pattern.replace("\\/?$", "").strip("^$").replace("\\", "")]
    for path in pending:
        if len(pending) < _MAX_GUESSES_PER_ROUTE and (group := re.search(r"\((?:\?:)?([^()]*)\)(\?)?", path)):
            choices = [*group[1].split("|"), *([""] if group[2] else [])]
            pending += [path[: group.start()] + choice + path[group.end() :] for choice in choices]
        else:
            yield path
