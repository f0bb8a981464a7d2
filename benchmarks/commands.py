"""The commands on small and large inputs."""

import time

import numpy as np

from benchmarks import fixtures
from benchmarks.daemon import line, timed
from benchmarks.measure import wall_seconds
from benchmarks.tables import print_table
from tests.daemon.checks import LISTEN, gather, get
from tests.rig.daemon import PROGRAM, Daemon, influx_table
from tests.rig.influxd import Influxd
from tests.rig.waiting import wait_for

_WEEK = 7 * 86400


def _csv(path, count, heading="rtt_ms"):
    stamps = 1_700_000_000 + np.arange(count)
    values = fixtures.delays(count, seed=count)
    path.write_text(
        f"time,{heading}\n" + "".join(f"{t},{x:.3f}\n" for t, x in zip(stamps, values, strict=True)).replace("nan", "")
    )
    return path


def backtest(folder, scale):
    rows = []
    for kind, heading in (("delay", "rtt_ms"), ("traffic", "value")):
        for count in (5_000, round(_WEEK * scale)):
            command = (
                PROGRAM,
                "backtest",
                _csv(folder / "series.csv", count, heading),
                "--kind",
                kind,
                "--out",
                folder / "out.csv",
            )
            seconds = wall_seconds({kind: command}, 3 if count < 10_000 else 1)[kind]
            rows.append((kind, f"{count:,}", f"{seconds:.2f} s", f"{count / seconds:,.0f}"))
    print_table(("`backtest --out`", "samples", "whole command", "samples a second"), rows)


def stores(folder, scale):
    sizes = {"20 hosts for an hour": (20, 3600), f"200 hosts for {7 * scale:.2g} days": (200, round(_WEEK * scale))}
    columns = [_store(folder / str(hosts), hosts, seconds) for hosts, seconds in sizes.values()]
    print_table(("", *sizes), ((name, *(column[name] for column in columns)) for name in columns[0]))


def _store(folder, count, seconds):
    hosts = fixtures.loopback(count)
    with Daemon(folder) as daemon, Influxd(folder / "influxd") as influxd:
        daemon.configure(ping={"hosts": hosts}, http={"listen": LISTEN})
        samples = fixtures.fill(daemon, seconds)
        size = (daemon.state / "delaycast.db").stat().st_size
        figures = {"store": f"{samples:,} samples, {size / 1e6:,.0f} MB, {size / samples:.1f} bytes each"}
        fixtures.warm(daemon)
        figures["start-up"] = timed(daemon.start)
        gather(daemon, hosts[0], 3)
        commands = {
            "`predict`": line(daemon, "predict", hosts[0]),
            "`status`": line(daemon, "status"),
            "`export HOST`": line(daemon, "export", hosts[0]),
            "`export --since 1h`": line(daemon, "export", "--since", "1h"),
        }
        figures |= {name: f"{own:.2f} s" for name, own in wall_seconds(commands, 3).items()}
        log = _csv(folder / "day.csv", 86400)
        figures["`import` of 86,400 samples"] = timed(lambda: daemon.output("import", log, "--target", hosts[0]))
        figures["`/metrics`"] = timed(lambda: get("/metrics"))
        figures["reload"] = timed(daemon.reload)
        figures["stop"] = timed(daemon.stop)

        waiting = fixtures.backlog(daemon, 3600)
        daemon.configure(ping={"hosts": hosts}, influxdb=influx_table(influxd))
        start, query = (
            time.perf_counter(),
            f"SELECT rtt_ms FROM delay WHERE target = '{hosts[0]}' AND time > {time.time_ns()}",
        )
        daemon.start()
        wait_for(lambda: influxd.query(query), 600, every=0.2)
        spent = time.perf_counter() - start
        figures["catching up after an hour's outage"] = f"{spent:.1f} s, {waiting / spent:,.0f} samples a second"
    return figures
