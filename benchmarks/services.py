"""What a probe of a service costs the whole daemon, beside blackbox_exporter, which forecasts and stores nothing."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import numpy as np

from benchmarks import fixtures
from benchmarks.measure import cpu_seconds
from benchmarks.tables import print_table
from delaycast.series import DELAY
from delaycast.store import catalog
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.rig.daemon import Daemon
from tests.rig.processes import Server
from tests.rig.services import DNS, HTTP, HTTPS, Dnsmasq, Nginx, listening
from tests.rig.tools import tool

_URLS = {
    "TCP": f"tcp://127.0.0.1:{HTTP}",
    "DNS": f"dns://127.0.0.1:{DNS}/web.test",
    "HTTP": f"http://127.0.0.1:{HTTP}/",
    "HTTPS": f"https://127.0.0.1:{HTTPS}/",
}
_LOADS = [*((kind, *load) for load in ((2000, 10), (500, 1)) for kind in ("TCP", "DNS", "HTTP")), ("HTTPS", 500, 10)]
"""The kind, how many services, and their interval."""
_PORT = 9115
_SCRAPERS = 4


class Blackbox(Server):
    def __init__(self, folder, ca_file):
        super().__init__(folder)
        web = {"prober": "http", "http": {"tls_config": {"ca_file": str(ca_file)}}}
        resolver = {"prober": "dns", "dns": {"query_name": "web.test", "query_type": "A"}}
        modules = {"TCP": {"prober": "tcp"}, "DNS": resolver, "HTTP": {"prober": "http"}, "HTTPS": web}
        (folder / "config.yml").write_text(json.dumps({"modules": modules}))

    def _command(self):
        listen = f"--web.listen-address=127.0.0.1:{_PORT}"
        return tool("blackbox_exporter"), f"--config.file={self.folder / 'config.yml'}", listen, "--log.level=error"

    def _ready(self):
        return listening(_PORT)


def _scrape(kind, rate, seconds):
    """On one connection and without compression, which is the least that it can be asked. Returns the successes."""
    target = _URLS[kind] if kind.startswith("HTTP") else _URLS[kind].split("/")[2]
    path, began, successes = "/probe?" + urlencode({"module": kind, "target": target}), time.monotonic(), 0
    with closing(http.client.HTTPConnection("127.0.0.1", _PORT)) as exporter:
        while (now := time.monotonic()) < began + seconds:
            time.sleep(-(now - began) % (1 / rate))
            exporter.request("GET", path)
            successes += b"\nprobe_success 1" in exporter.getresponse().read()
    return successes


def _stored(daemon, start, end):
    """How many values, so that the daemon is credited with no probe that it skipped or lost."""
    with Database(daemon.state) as db:
        history = History(db, DELAY)
        samples = np.concatenate([history.samples(series.id) for series in catalog.everything(db)])
    return np.isfinite(samples["actual"][(start <= samples["time"] / 1e6) & (samples["time"] / 1e6 < end)]).sum()


def _compare(folder, kind, count, interval, ca_file, seconds):
    """Both at once and at the same rate, so that they meet the same machine."""
    hosts = [{"name": f"service-{number}", "address": _URLS[kind]} for number in range(count)]
    with Daemon(folder / "daemon") as daemon, Blackbox(folder / "peer", ca_file) as peer:
        daemon.configure(ping={"hosts": hosts, "service_interval": interval, "ca_file": ca_file})
        fixtures.warm(daemon)
        daemon.start()
        time.sleep(5)
        pids = daemon.process.pid, peer.process.pid
        start, before = time.time(), np.array([cpu_seconds(pid) for pid in pids])
        with ThreadPoolExecutor(_SCRAPERS) as pool:
            theirs = sum(pool.map(lambda _: _scrape(kind, count / interval / _SCRAPERS, seconds), range(_SCRAPERS)))
        end, used = time.time(), np.array([cpu_seconds(pid) for pid in pids]) - before
        daemon.stop()
        own, other = used / [ours := _stored(daemon, start, end), theirs] * 1e6
    rates = f"{ours / (end - start):,.0f} and {theirs / (end - start):,.0f}"
    return f"{kind}, {count:,} every {interval} s", f"{own:,.0f} us", f"{other:,.0f} us", f"{own / other:.2f}", rates


def cpu(folder, scale):
    with Nginx(folder / "nginx", logged=False) as nginx, Dnsmasq(folder / "dnsmasq"):
        rows = [
            _compare(folder / f"{kind}-{count}", kind, count, interval, nginx.ca_file, max(60 * scale, 10))
            for kind, count, interval in _LOADS
        ]
    print_table(("CPU a probe", "delaycast", "blackbox_exporter", "ratio", "probes a second"), rows)
