"""A real Prometheus on loopback, which scrapes nothing and holds the history that it is given."""

import http.client
import subprocess
from contextlib import closing

from tests.rig.processes import Server, free_port
from tests.rig.tools import tool


class Prometheus(Server):
    def __init__(self, folder, *flags):
        super().__init__(folder)
        self.port, self._flags = free_port(), flags
        self.url = f"http://127.0.0.1:{self.port}"

    def backfill(self, series):
        """Before it starts. For each series, written as a selector, its Unix seconds and its values."""
        text = self.folder / "history.txt"
        with text.open("w") as file:
            for name, (times, values) in series.items():
                file.writelines(f"{name} {value} {time}\n" for time, value in zip(times, values, strict=True))
            file.write("# EOF\n")
        command = "tsdb", "create-blocks-from", "--max-block-duration=2000h", "openmetrics", text, self.folder / "data"
        subprocess.run([tool("promtool"), *command], check=True, capture_output=True)
        return self

    def _command(self):
        (self.folder / "config.yml").write_text("")
        return (
            tool("prometheus"),
            f"--config.file={self.folder}/config.yml",
            f"--storage.tsdb.path={self.folder}/data",
            "--storage.tsdb.retention.time=100y",
            f"--web.listen-address=127.0.0.1:{self.port}",
            *self._flags,
        )

    def _ready(self):
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
                connection.request("GET", "/-/ready")
                return connection.getresponse().status == 200
        except OSError:
            return False
