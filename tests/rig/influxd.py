"""A real InfluxDB 1.x on loopback, with authentication on."""

import base64
import http.client
import json
from contextlib import closing
from urllib.parse import urlencode

from tests.rig.processes import Server, free_port
from tests.rig.tools import tool

CONFIG = """
reporting-disabled = true
reporting-enabled = false
bind-address = "127.0.0.1:0"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
auth-enabled = true
log-enabled = false
"""


class InfluxError(Exception):
    """The server refused a query."""


class Influxd(Server):
    username = "tester"
    password = "influx-test-password"
    database = "delaycast"

    def __init__(self, folder):
        super().__init__(folder)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._prepared = False

    def start(self):
        super().start()
        if not self._prepared:
            self.query(f"CREATE USER {self.username} WITH PASSWORD '{self.password}' WITH ALL PRIVILEGES")
            self.query(f'CREATE DATABASE "{self.database}"')
            self._prepared = True

    def query(self, influxql, epoch="u"):
        """A dict for each row, with its series' tags. `time` is in Unix microseconds unless `epoch` says otherwise."""
        status, body = self.request("POST", "/query?" + urlencode({"db": self.database, "epoch": epoch, "q": influxql}))
        results = json.loads(body).get("results", []) if status == 200 else []
        # A statement's error comes with status 200.
        if status != 200 or any("error" in result for result in results):
            raise InfluxError(f"{influxql}: {status} {body.decode()}")
        return [
            series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
            for result in results
            for series in result.get("series", [])
            for row in series.get("values", [])
        ]

    def request(self, method, path, body=None):
        """The status and body of an authenticated request."""
        login = base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, {"Authorization": f"Basic {login}"})
            response = connection.getresponse()
            return response.status, response.read()

    def _command(self):
        config = self.folder / "influxdb.conf"
        config.write_text(CONFIG.format(folder=self.folder, port=self.port))
        return tool("influxd"), "run", "-config", config

    def _ready(self):
        try:
            return self.request("GET", "/ping")[0] == 204
        except OSError:
            return False
