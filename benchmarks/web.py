"""The page's data from a 400-day store, and what viewers cost a running daemon."""

import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

from benchmarks import fixtures, report
from benchmarks.measure import usage
from benchmarks.tables import print_table
from tests.daemon.checks import LISTEN, metric
from tests.rig.daemon import Daemon
from tests.web.client import get, web

_CHARTS = [f"chart?target=host-3&since={since}" for since in ("1m", "1h", "1d", "2d", "7d", "30d", "400d")]
_SPARKLINES = "sparklines?ids=" + ",".join(map(str, range(1, 41)))


def _milliseconds(path):
    start = time.perf_counter()
    reply = get(path, Accept_Encoding="gzip")
    assert reply.status == 200, reply.body
    return 1000 * (time.perf_counter() - start)


def _median(path, repeats=9):
    return f"{statistics.median(_milliseconds(path) for _ in range(repeats)):.1f} ms"


def _name(path):
    return "`sparklines` of 40" if path == _SPARKLINES else f"`{path.replace('target=host-3&', '')}`"


def charts(folder, scale):
    """Samples are there for as long a range as is drawn from them."""
    paths = [*_CHARTS, *(f"{path}?target=host-3&since=400d" for path in ("heatmap", "figures"))]
    with Daemon(folder) as site:
        report.build(site.state, days=round(400 * scale), sampled_hours=range(2, round(58 * scale), 2))
        with web(site) as (server, _):
            time.sleep(2)
            rows = [
                (_name(path), f"{_milliseconds('/api/' + path):.0f} ms", _median("/api/" + path))
                for path in (*paths, "forecast?target=host-3&day_ahead=1")
            ]
            idle = usage(server.pid, 60 * scale).cores
    print_table(("200 hosts probed each second, over HTTP", "first", "then"), rows)
    print(f"\nWith no viewer, the server and its readers then took {idle:.4%} of a core.")


def _crowd(paths, seconds):
    """Ten viewers who never pause, and 100 connections that never finish a request."""
    deadline = time.monotonic() + seconds

    def view(first):
        for count, path in enumerate(cycle(paths[first:] + paths[:first])):
            if time.monotonic() > deadline:
                return count
            _milliseconds("/api/" + path)
        return 0

    with ThreadPoolExecutor(10) as pool, ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(socket.create_connection(("127.0.0.1", 9437))).sendall(b"GET / HTTP/1.1\r\n")
        answers, waits = pool.map(view, range(10)), []
        while time.monotonic() < deadline:
            waits.append(_milliseconds("/healthz"))
            time.sleep(0.1)
        return f"{sum(answers) / seconds:.0f}", f"{statistics.median(waits):.0f} ms, at most {max(waits):.0f}"


def _watched(daemon, count, scale):
    hosts = [{"name": f"host-{n}", "address": address} for n, address in enumerate(fixtures.loopback(count))]
    daemon.configure(ping={"hosts": hosts}, http={"listen": LISTEN})
    fixtures.warm(daemon)
    daemon.start()
    time.sleep(max(25 * scale, 5))
    figures = {"memory before": f"{usage(daemon.process.pid, 0.5).pss:.0f} MB PSS"}
    figures["`/forecast`"] = _median("/forecast?target=host-3", 101)
    figures["the first request, which starts a reader"] = _median("/api/health", 1)
    figures |= {_name(path): _median("/api/" + path) for path in ("overview", _SPARKLINES, _CHARTS[1])}
    late, paths = metric("delaycast_late_ticks_total"), ["overview", _SPARKLINES, *_CHARTS, "figures?target=host-3"]
    rate, waits = _crowd(paths, max(60 * scale, 10))
    figures |= {"ten viewers and 100 stalled connections: answers a second": rate, "`/healthz` meanwhile": waits}
    figures["late ticks meanwhile"] = f"{metric('delaycast_late_ticks_total') - late:.0f}"
    figures["memory afterwards"] = f"{usage(daemon.process.pid, 0.5).pss:.0f} MB PSS"
    return figures


def viewers(folder, scale):
    with Daemon(folder / "old") as daemon:
        report.build(daemon.state, days=round(400 * scale))
        old = _watched(daemon, 200, scale)
    with Daemon(folder / "large") as daemon:
        large = _watched(daemon, 10_000, scale)
    print_table(("", "200 hosts, 400 days", "10,000 hosts"), ((row, old[row], large[row]) for row in old))
