"""The screens while 10,000 hosts are down in one incident."""

from benchmarks.daemon import line, timed
from benchmarks.measure import wall_seconds
from benchmarks.tables import print_table
from tests.daemon.checks import LISTEN, get, metric
from tests.rig.daemon import Daemon
from tests.rig.waiting import wait_for


def run(folder, scale):
    """The namespace has no route to any of them."""
    hosts = [f"198.18.{number // 250}.{number % 250 + 1}" for number in range(10_000)]
    with Daemon(folder) as daemon:
        daemon.configure(ping={"hosts": hosts}, incidents={"hold": "5s"}, http={"listen": LISTEN})
        daemon.start()
        wait_for(lambda: metric("delaycast_incident_targets") >= len(hosts), 180, 5)
        wait_for(lambda: daemon.json("incidents", "--open")["incidents"], 60, 1)
        asked = ["status", "status --json", f"status {hosts[-1]}", "incidents", "incidents --json"]
        times = wall_seconds({f"`{words}`": line(daemon, *words.split()) for words in asked}, 3)
        rows = [(name, f"{seconds:.2f} s") for name, seconds in times.items()]
        rows.append(("`/metrics`", timed(lambda: get("/metrics"))))
        rows.append(("lines of `incidents`", str(len(daemon.output("incidents").splitlines()))))
    print_table(("10,000 hosts down", ""), rows)
