"""A web server and a mail server on loopback that keep what they are sent."""

import email
import email.policy
import json
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def self_signed(folder, name="IP:127.0.0.1"):
    """A server's context for that name, and the file that trusts it."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName={name}"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Hooks:
    """`answers` gives a path's status, or "hang" or "drip". Any other path accepts, and its posts are kept."""

    def __init__(self, tls=None, port=0):
        self.posts, self.refused, self.answers, self.largest = [], [], {}, 10**9
        self._closing = closing = threading.Event()
        hooks = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                post = Post(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
                answer = 413 if len(post.body) > hooks.largest else hooks.answers.get(self.path, 200)
                (hooks.posts if answer == 200 else hooks.refused).append(post)
                with suppress(OSError):
                    if answer == "hang":
                        closing.wait()
                    elif answer == "drip":
                        self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
                        while not closing.wait(0.1):
                            self.wfile.write(b"x")
                    else:
                        self.send_response(answer, self.path)
                        self.send_header("Location", hooks.url("/elsewhere"))
                        self.end_headers()
                        self.wfile.write(b"ok" if answer == 200 else self.path.encode())

            def do_GET(self):
                with suppress(OSError):
                    self.send_response(200)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._scheme = "https" if tls else "http"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, path, scheme=None):
        return f"{scheme or self._scheme}://127.0.0.1:{self._server.server_port}{path}"

    def got(self, path):
        return [post.json for post in self.posts if post.path == path]


class Mailbox:
    """It refuses any recipient called nobody."""

    def __init__(self, **options):
        self.mails = []
        self._controller = Controller(self, "127.0.0.1", free_port(), ready_timeout=30, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def url(self, to="ops@example.net", scheme="mailto"):
        return f"{scheme}://127.0.0.1:{self._controller.port}?smtp=127.0.0.1&from=delaycast@example.net&to={to}"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
