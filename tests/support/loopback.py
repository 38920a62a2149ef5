"""A fake package index, npm registry and proxy on a loopback port."""

import base64
import hashlib
import io
import json
import os
import ssl
import tarfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest


class Server:
    """Serves `files` by path, also as a proxy. A callable value is called with the request handler."""

    def __init__(self, certificate=None):
        self.files = {}
        self.requests = []
        self.token = None
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append(unquote(self.path))
                content = server.files.get(unquote(urlsplit(self.path).path))
                if server.token and self.headers["Authorization"] not in (
                    f"Bearer {server.token}",
                    f"Basic {server.token}",
                ):
                    self.send_error(401)
                elif content is None:
                    self.send_error(404)
                elif callable(content):
                    content(self)
                else:
                    send_response(self, content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, name, files, *, base_url=None):
        """Publish version 1.0.0 of an npm package. `base_url` replaces this server's URL in the metadata."""
        manifest = {"name": name, "version": "1.0.0", **json.loads(files.get("package.json", "{}"))}
        with tarfile.open(fileobj=(tarball := io.BytesIO()), mode="w:gz") as archive:
            for path, text in {**files, "package.json": json.dumps(manifest)}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        path = f"/{name}/-/{name.split('/')[-1]}-1.0.0.tgz"
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(tarball.getvalue()).digest()).decode()}"
        release = {**manifest, "dist": {"tarball": f"{base_url or self.url}{path}", "integrity": integrity}}
        metadata = {"dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00Z"}}
        self.files[path] = tarball.getvalue()
        self.files[f"/{name}"] = json.dumps({"name": name, "versions": {"1.0.0": release}, **metadata}).encode()


def send_response(handler, content, length=None):
    handler.send_response(200)
    handler.send_header("Content-Type", "text/html" if content.startswith(b"<") else "application/octet-stream")
    handler.send_header("Content-Length", str(length or len(content)))
    handler.end_headers()
    handler.wfile.write(content)


@pytest.fixture
def server():
    with closing(Server()) as started:
        yield started


@pytest.fixture
def without_user_settings(monkeypatch):
    """Unset the developer's own host install, indexes, registries and proxies."""
    for name in list(os.environ):
        if name.lower().startswith(("dsh_root", "pip_", "npm_config_", "pnpm_config_")) or name.lower().endswith(
            "_proxy"
        ):
            monkeypatch.delenv(name)
