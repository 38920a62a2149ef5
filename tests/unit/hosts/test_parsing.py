"""Parsing of the host's stack traces and of the bridge's frames."""

import json
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_conformance.hosts.bridge.connection import BridgeConnection
from dsh_conformance.hosts.faults import find_plugin_location


@pytest.mark.parametrize(
    ("directory", "stack", "expected"),
    [
        ("/u/用 a/p", "at f (file:///u/%E7%94%A8%20a/p/lib/a.js:12:3)", "lib/a.js:12"),
        ("C:/u/p", "at g (C:\\u\\p\\node_modules\\d\\i.js:1:1)\nat f (C:\\u\\p\\a.cjs:7:1)", "a.cjs:7"),
        ("/u/p", "at f (file:///u/p-other/a.js:1:1)", ""),
    ],
)
def test_the_plugins_line_in_a_stack(directory, stack, expected):
    assert find_plugin_location(stack, Path(directory)) == expected


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(texts=st.lists(st.text() | st.just("\u2028\r\n\u2029"), min_size=1, max_size=5), chunk_size=st.integers(1, 64))
def test_the_bridge_carries_any_text_in_any_chunks(texts, chunk_size):
    connection = BridgeConnection(lambda notice: None, lambda topic, body: json.loads(bytes(body)))
    with socket.create_connection(("127.0.0.1", connection.port)) as unauthenticated:
        unauthenticated.sendall(b"a wrong secret\n")
        assert unauthenticated.recv(1) == b""
    with socket.create_connection(("127.0.0.1", connection.port), timeout=20) as host, host.makefile("rb") as lines:
        questions = (
            json.dumps({"id": n, "method": "echo", "body": text}, ensure_ascii=False) for n, text in enumerate(texts)
        )
        sent_request = "\n".join([connection.secret, *questions, ""]).encode()
        for start in range(0, len(sent_request), chunk_size):
            host.sendall(sent_request[start : start + chunk_size])
        answers = [lines.readline().decode() for _ in texts]
    connection.close()
    assert [json.loads(answer)["value"] for answer in answers] == texts
    assert not any(separator in answer for answer in answers for separator in "\r\u2028\u2029")
