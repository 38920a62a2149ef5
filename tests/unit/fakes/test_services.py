from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, RemoteDisconnected

import pytest

from dsh_fakes.services import FakeService, Response


def send_request(service, method="GET", path="/", body=None, timeout=10):
    connection = HTTPConnection("127.0.0.1", service.port, timeout=timeout)
    try:
        connection.request(method, path, body, {"X-Key": "k"})
        reply = connection.getresponse()
        return reply.status, reply.read().decode("utf-8")
    finally:
        connection.close()


def test_fitting_replies_are_used_in_order_and_the_last_repeats():
    script = [Response(path="/a", status=503), Response(method="post", path="/b"), Response(path="/a", body="好")]
    with closing(FakeService(script)) as service:
        assert [send_request(service, path="/a") for _ in range(3)] == [(503, ""), (200, "好"), (200, "好")]
        assert [send_request(service, method, "/b")[0] for method in ("POST", "GET")] == [200, 404]


def test_requests_are_recorded_whatever_their_framing():
    with closing(FakeService([Response()])) as service:
        send_request(service, "POST", "/x?q=1&empty=", '{"a": "中"}'.encode())
        send_request(service, "PUT", body=iter([b"in ", b"chunks"]))
        first, second = service.requests
    assert (first.path, first.query, first.body) == ("/x", {"q": "1", "empty": ""}, {"a": "中"})
    assert (second.method, second.headers["x-key"], second.body) == ("PUT", "k", "in chunks")


def test_a_response_can_disconnect():
    with closing(FakeService([Response(disconnect=True)])) as service, pytest.raises(RemoteDisconnected):
        send_request(service)


def test_a_delayed_reply_holds_up_only_its_own_request():
    with (
        ThreadPoolExecutor() as pool,
        closing(FakeService([Response(path="/slow", delay=600), Response(path="/")])) as service,
    ):
        slow = pool.submit(send_request, service, path="/slow", timeout=0.2)
        assert send_request(service) == (200, "")
        assert isinstance(slow.exception(), TimeoutError)
