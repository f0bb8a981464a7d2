"""The whole daemon at 20 hosts, at mixed intervals, and at 10,000 and 50,000 hosts."""

import re
import sys
import time

import numpy as np

from benchmarks import fixtures, released
from benchmarks.measure import usage, wall_seconds
from benchmarks.tables import print_table
from delaycast.series import DELAY
from delaycast.store import catalog
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.daemon.checks import LISTEN, get, metric
from tests.rig.daemon import PROGRAM, Daemon, influx_table
from tests.rig.influxd import Influxd
from tests.rig.netns import ip
from tests.rig.veth import Veth
from tests.store.damage import connect

_SETTLE_SECONDS = 15


def line(daemon, *arguments):
    return (daemon.program, *arguments, "--state-dir", daemon.state)


def predict_rows(daemon, host):
    times = wall_seconds(
        {
            "peer": (sys.executable, "-c", "import numpy, typer"),
            "`predict`": line(daemon, "predict", host),
            "`predict --json`": line(daemon, "predict", host, "--json"),
        }
    )
    peer = times.pop("peer")
    return [
        (name, f"{own * 1000:.0f} ms, {own / peer:.2f}x the {peer * 1000:.0f} ms of importing numpy and typer")
        for name, own in times.items()
    ]


def _usage_rows(used):
    return [
        ("CPU", f"{used.cores:.2%} of a core"),
        ("memory", f"{used.rss:.0f} MB resident at most, {used.pss:.0f} MB PSS"),
    ]


def timed(action):
    start = time.perf_counter()
    action()
    return f"{time.perf_counter() - start:.2f} s"


def small(folder, scale):
    hosts = fixtures.loopback(20)
    with Daemon(folder) as daemon, Veth("eth0"):
        daemon.configure(ping={"hosts": hosts}, traffic={"interfaces": ["eth0"]})
        fixtures.warm(daemon)
        daemon.start()
        # By then the first day-ahead forecast has started the trainer.
        time.sleep(25)
        used = usage(daemon.process.pid, 60 * scale)
        print_table(("20 hosts and an interface", ""), [*_usage_rows(used), *predict_rows(daemon, hosts[0])])


def mixed(folder, scale):
    intervals = [0.1] * 20 + [0.5] * 200 + [1] * 1000 + [5] * 1000 + [60] * 2000
    hosts = [
        {"address": host, "interval": every}
        for host, every in zip(fixtures.loopback(len(intervals)), intervals, strict=True)
    ]
    rate = sum(1 / every for every in intervals)
    with Daemon(folder) as daemon:
        daemon.configure(ping={"hosts": hosts})
        fixtures.warm(daemon)
        daemon.start()
        time.sleep(_SETTLE_SECONDS)
        used = usage(daemon.process.pid, 45 * scale)
    title = f"{len(hosts):,} hosts at 100 ms to 60 s, {rate:,.0f} probes a second"
    print_table((title, ""), [*_usage_rows(used), ("CPU a sample", f"{used.cores / rate * 1e6:.1f} us")])


def large(folder, scale):
    """From a cold start, which trains the most. The dead hosts lie behind a link that drops everything."""
    alive = fixtures.loopback(9000)
    dead = [f"198.18.{number // 250}.{number % 250 + 1}" for number in range(1000)]
    with Veth(), Influxd(folder / "influxd") as influxd, Daemon(folder / "daemon") as daemon:
        ip("link set veth0 arp off", "address add 198.19.0.1/32 dev veth0", "route add 198.18.0.0/16 dev veth0")
        hosts = [host for tens in zip(*[iter(alive)] * 9, dead, strict=True) for host in tens]
        daemon.configure(ping={"hosts": hosts}, influxdb=influx_table(influxd), http={"listen": LISTEN})
        rows = [("start-up, with a new store", timed(daemon.start))]
        rows += _usage_rows(usage(daemon.process.pid, 180 * scale))
        names = ("late_ticks_total", "local_drops_total", "export_backlog_records", "training_age_samples")
        rows += [(name.replace("_", " "), f"{metric('delaycast_' + name):,.0f}") for name in names]
        rows += predict_rows(daemon, alive[-1])
        rows += [("`status`", timed(lambda: daemon.output("status"))), ("`/metrics`", timed(lambda: get("/metrics")))]
        rows += [("reload", timed(daemon.reload)), ("stop", timed(daemon.stop))]
        delivered = sum(row["count"] for row in influxd.query("SELECT count(lost) FROM delay"))
        rows += _audit(daemon, set(dead), delivered)
        rows += [("start-up, resuming", timed(daemon.start))]
    print_table(("10,000 hosts, a tenth dead, to influxd", ""), rows)


def largest(folder, scale):
    """From a cold start. It runs through several compactions."""
    (hosts := folder / "hosts").write_text("\n".join(fixtures.loopback(50_000)))
    columns = {}
    for name, program in {"delaycast": PROGRAM, released.NAME: released.program()}.items():
        with Daemon(folder / str(len(columns)), program) as daemon:
            daemon.configure(ping={"hosts_file": hosts}, http={"listen": LISTEN})
            columns[name] = figures = {"start-up": timed(daemon.start)}
            began = time.monotonic()
            figures |= _usage_rows(usage(daemon.process.pid, max(120 * scale, 30)))
            due, counters = 50_000 * (time.monotonic() - began), get("/metrics")[1]
            missed = sum(
                map(
                    float,
                    re.findall(r"^delaycast_(?:late_ticks|local_drops|store_dropped)_total.* (.*)", counters, re.M),
                )
            )
            figures |= {"probes missed": f"{missed:,.0f} ({missed / due:.2%})", "stop": timed(daemon.stop)}
            with connect(daemon.state) as db:
                figures["models saved"] = f"{db.execute('SELECT count(*) FROM models').fetchone()[0]:,}"
    print_table(("50,000 hosts at 1 s", *columns), ((row, *(own[row] for own in columns.values())) for row in figures))


def _audit(daemon, dead, delivered):
    """From the stored samples themselves, not from the daemon's counters."""
    samples = wrong = missed = 0
    with Database(daemon.state) as db:
        history = History(db, DELAY)
        for series in catalog.everything(db):
            own = history.samples(series.id)
            samples += len(own)
            wrong += int((np.isnan(own["actual"]) != (series.target in dead)).sum())
            missed += round((own["time"][-1] - own["time"][0]) / 1e6) + 1 - len(own)
        whole = db.file_bytes
    return [
        ("samples stored", f"{samples:,}, of which {delivered:,} are in InfluxDB"),
        ("false losses", str(wrong)),
        ("missed ticks", str(missed)),
        ("disk", f"{whole / 1e6:,.0f} MB"),
    ]
