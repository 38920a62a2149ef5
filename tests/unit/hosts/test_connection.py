import socket
import struct

from dsh_conformance.hosts.bridge.connection import BridgeConnection
from dsh_conformance.system.waiting import wait_until


def test_an_os_error_in_a_request_handler_is_recorded():
    error = FileNotFoundError("no such pipe")

    def raise_error(_method, _body):
        raise error

    connection = BridgeConnection(print, raise_error)
    with socket.create_connection(("127.0.0.1", connection.port)) as peer:
        peer.sendall(connection.secret.encode() + b'\n{"id": 1, "method": "connect"}\n')
        assert wait_until(lambda: connection.error, 5)
    assert connection.error is error


def test_a_connection_reset_is_not_an_error():
    connection = BridgeConnection(print, lambda _method, _body: True)
    with socket.create_connection(("127.0.0.1", connection.port)) as peer:
        peer.sendall(connection.secret.encode() + b'\n{"id": 1, "method": "connect"}\n')
        assert peer.recv(1) == b"{"
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert not wait_until(lambda: connection.error, 0.2)


def test_the_guard_secret_admits_one_request_while_the_host_is_connected():
    connection = BridgeConnection(print, lambda method, _body: method == "connect")
    with socket.create_connection(("127.0.0.1", connection.port)) as host:
        host.sendall(connection.secret.encode() + b"\n")
        with socket.create_connection(("127.0.0.1", connection.port), timeout=20) as child:
            child.sendall(connection.guard_secret.encode() + b'\n{"method": "connect"}\n')
            assert (child.recv(16), child.recv(16)) == (b"true", b"")
    connection.close()
