"""Two real daemons at different sites, filling one InfluxDB with every kind of row that they can write."""

import json
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from urllib.request import ProxyHandler, build_opener

from tests.rig.daemon import Daemon, influx_table
from tests.rig.influxd import Influxd
from tests.rig.netns import Namespace
from tests.rig.processes import free_port
from tests.rig.responder import Responder
from tests.rig.tools import tool
from tests.rig.veth import Veth
from tests.rig.waiting import wait_for

OFFICE, BRANCH = "office", 'bob\'s "branch" (a/b)'
SHARED = "web.example"
ODD = 'it\'s "odd" /a\\/b|.*$ (x)[1], y=z'
LOOKALIKE = "web-example"
"""What SHARED also matches if it is taken for a regex."""
DEAD = "dead"
CROWD = [f"crowd-{number}" for number in range(25)]
FALLEN = CROWD[:4]
"""They go down together, and stay down."""
HOSTS = {OFFICE: [SHARED, ODD, LOOKALIKE, DEAD], BRANCH: [SHARED, *CROWD]}
RTT_MS = {(OFFICE, SHARED): 10, (BRANCH, SHARED): 80, (OFFICE, LOOKALIKE): 160, (OFFICE, ODD): 40}
LINK, IN_BPS, OUT_BPS = "veth0", 4e6, 1e6
HORIZONS = ["1s", "20s"]


class Filled(Influxd):
    """A server on the files of an earlier one."""

    def __init__(self, folder):
        super().__init__(folder)
        self._prepared = True


def fill(folder):
    """Leaves InfluxDB's files in `influxd`, and what the office answered over HTTP in `answers.json`."""
    with ExitStack() as stack:
        stack.enter_context(Namespace())
        responder, veth = stack.enter_context(Responder(keep_log=False)), stack.enter_context(Veth(LINK))
        influxd = stack.enter_context(Influxd(folder / "influxd"))
        office, branch = (stack.enter_context(Daemon(folder / name)) for name in ("office", "branch"))
        veth.send(IN_BPS, OUT_BPS)

        def until(measurement, field, where):
            wait_for(lambda: influxd.query(f"SELECT {field} FROM {measurement} WHERE {where} LIMIT 1"), 180, 0.5)

        pairs = [(probe, name) for probe, names in HOSTS.items() for name in names]
        addresses = {pair: responder.address(number) for number, pair in enumerate(pairs, start=1)}
        for pair, delay in RTT_MS.items():
            responder.set(addresses[pair], [delay, delay + 2, delay + 1] * 20 + [None])
        responder.set(addresses[OFFICE, DEAD], [None])

        common = {"influxdb": influx_table(influxd), "incidents": {"hold": "2s"}, "forecast": {"training_cpu": "100%"}}

        def configure(daemon, probe, interval, **tables):
            hosts = [{"name": name, "address": addresses[probe, name]} for name in HOSTS[probe]]
            ping = {"interval": interval, "hosts": hosts, "labels": {"site": "lab"}, "horizons": HORIZONS}
            daemon.configure(probe=probe, ping=ping, **common, **tables)

        configure(branch, BRANCH, "500ms")
        branch.start()

        # A day's peak is scored once the day is over, so the office first runs 26 hours in the past. The kernel stamps
        # replies by the true clock, so that run gets only a host that never replies and one that cannot be probed.
        traffic = {"interfaces": [LINK], "interval": "100ms", "horizons": HORIZONS, "threshold": "0.1%"}
        quiet = {"interval": "1h", "hosts": [{"name": DEAD, "address": addresses[OFFICE, DEAD]}]}
        quiet["hosts"].append({"name": SHARED, "address": addresses[OFFICE, SHARED], "interface": "absent0"})
        office.configure(probe=OFFICE, ping=quiet, traffic=traffic, **common)
        office.start(environment=_clock_set_back())
        # A new model is retrained within seconds, and one that has learnt an import only after minutes.
        until("training", "samples", "kind = 'traffic'")
        _import_history(office)
        for direction in ("in", "out"):
            until("day_ahead", "forecast_bps", f"direction = '{direction}'")
        until("delay_day_ahead", "forecast_ms", f"target = '{SHARED}'")
        # Its status means nothing: under libfaketime time.sleep fails, and with it the wait for the trainer.
        office.stop()

        listen = f"127.0.0.1:{free_port()}"
        configure(office, OFFICE, "100ms", traffic=traffic, http={"listen": listen})
        office.start("--shard", "0/1")
        since = f"time > {time.time_ns()}"
        until("training", "samples", f"target = '{LOOKALIKE}'")
        # Swinging about the same level makes a departure, where moving to another might make only a shift.
        # It begins well before the outage below, or the two would be one incident.
        until("event", "active", f"event = 'standing' AND {since}")
        responder.set(addresses[OFFICE, LOOKALIKE], [RTT_MS[OFFICE, LOOKALIKE] + swing for swing in (-45, 45)])
        until("event", "text", f"event = 'departure' AND target = '{LOOKALIKE}'")
        for direction in ("in", "out"):
            until("peak_ahead", "rate_bps", f"direction = '{direction}'")
            until("traffic_forecast", "covered", f"direction = '{direction}' AND horizon = '20s'")
        until("delay_day_ahead", "p95_ms", f"target = '{SHARED}'")
        until("delay_forecast", "covered", f"probe = '{OFFICE}' AND target = '{SHARED}' AND horizon = '20s'")

        # The shared host and the link each have a condition that ends, and the link one that stands.
        responder.set(addresses[OFFICE, SHARED], [None])
        for name in FALLEN:
            responder.set(addresses[BRANCH, name], [None])
        veth.send(4 * IN_BPS, 16 * OUT_BPS)
        until("event", "text", f"event = 'down' AND target = '{SHARED}' AND probe = '{OFFICE}' AND {since}")
        for direction in ("in", "out"):
            until("event", "text", f"event = 'threshold' AND direction = '{direction}' AND {since}")
        until("incident", "text", f"kind = 'down' AND target = '{SHARED}' AND {since}")
        responder.set(addresses[OFFICE, SHARED], [RTT_MS[OFFICE, SHARED]])
        veth.send(4 * IN_BPS, OUT_BPS)
        until("event", "text", f"event = 'up' AND target = '{SHARED}' AND probe = '{OFFICE}' AND {since}")
        until("event", "text", f"event = 'clear' AND direction = 'out' AND {since}")
        until("incident", "text", f"kind = 'down' AND target = '{SHARED}' AND end_ms > 0 AND {since}")
        until("incident", "text", f"targets = {len(FALLEN)}")
        until("incident", "text", f"target = '{LINK}'")

        paths = (
            "/metrics",
            "/healthz",
            "/livez",
            f"/forecast?target={SHARED}",
            f"/forecast?target={LINK}&direction=in",
        )
        (folder / "answers.json").write_text(json.dumps({path: get(listen, path) for path in paths}))
        for daemon in (office, branch):
            assert daemon.stop() == 0, daemon.log


def get(listen, path):
    with build_opener(ProxyHandler({})).open(f"http://{listen}{path}", timeout=60) as answer:
        return answer.read().decode()


def _clock_set_back():
    """To the start of an hour, so that the run cannot straddle two."""
    return {
        "LD_PRELOAD": str(tool("libfaketime")),
        "FAKETIME": f"-{26 * 3600 + int(time.time()) % 3600}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }


def _import_history(daemon):
    """A link that has doubled in 30 weeks, and four days of the shared host."""
    last, weeks = int(time.time()) // 3600 - 3, 30

    def bring(column, points, *flags):
        rows = (f"{datetime.fromtimestamp(hour * 3600, UTC).isoformat()},{value}\n" for hour, value in points)
        (path := daemon.folder / "history.csv").write_text(f"time,{column}\n" + "".join(rows))
        daemon.output("import", path, *flags)

    for direction, rate in (("in", IN_BPS), ("out", OUT_BPS)):
        hours = range(last - weeks * 168, last)
        points = ((hour, rate * (1 + abs(hour % 24 - 12) / 24) * 2 ** ((hour - last) / len(hours))) for hour in hours)
        bring("rate", points, "--target", LINK, "--kind", "traffic", "--direction", direction, "--unit", "bit/s")
    points = ((last - step / 30, RTT_MS[OFFICE, SHARED] + step % 3) for step in range(96 * 30, 0, -1))
    bring("rtt_ms", points, "--target", SHARED)
