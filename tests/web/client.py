"""Asking the server as a script does."""

import base64
import http.client
import json
import subprocess
from contextlib import closing, contextmanager
from typing import NamedTuple

from tests.rig.processes import end, spawn

PAGE_PATHS = ("/", "/static/plotly.min.js", "/api/overview", "/api/chart?target=127.0.0.1", "/api/nothing")
OPEN_PATHS = ("/metrics", "/healthz", "/forecast?target=127.0.0.1")


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def get(path, port=9437, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers={name.replace("_", "-"): text for name, text in headers.items()})
        answer = connection.getresponse()
        return Reply(answer.status, answer.headers, answer.read())


def ask(path, port=9437):
    reply = get(f"/api/{path}", port)
    assert reply.status == 200, reply.body
    return reply.json


def login(password, user="anyone"):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


@contextmanager
def web(site, *arguments):
    """Yields the process and what it printed."""
    command = site.program, "web", "--config", site.config, "--state-dir", site.state, *arguments
    process = spawn(*command, stdout=subprocess.PIPE, text=True)
    try:
        yield process, process.stdout.readline()
    finally:
        end(process)
