"""A proxy before a real influxd, which answers as other versions and overloaded servers do."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    time: float
    path: str
    authorization: str
    body: bytes


class Proxy(ThreadingHTTPServer):
    """`fault(body)` gives a status, a body and headers to answer with, or None to pass the write on."""

    def __init__(self, influxd):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.influxd, self.url = influxd, f"http://127.0.0.1:{self.server_port}"
        self.fault, self.seen = lambda body: None, []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append(Seen(time.monotonic(), self.path, self.headers["Authorization"], body))
        answer = proxy.fault(body) or (*proxy.influxd.request("POST", f"/write?db={proxy.influxd.database}", body), {})
        status, text, headers = answer
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(text)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass
