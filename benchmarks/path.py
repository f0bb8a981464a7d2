"""`delaycast path` beside mtr, on Linux routers with their default limits; and what tracing costs a daemon."""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise

from benchmarks.measure import usage
from benchmarks.tables import print_table
from tests.rig import packets
from tests.rig.daemon import PROGRAM, Daemon
from tests.rig.netns import Namespace
from tests.rig.routers import HERE, Routers
from tests.rig.tools import tool

NODES = ("r1", "r2", "r3", "r4", "host")


def _slow(routers):
    routers.wires["r3"].delay_ms = 70


def _lossy(routers):
    routers.wires["r3"].loss = 0.2


def _limited(routers):
    routers.limit_errors("r2", 4000)


def _late(routers):
    routers.wires["r1"].late_from[routers.address("r2")] = 100


CASES = {
    "healthy": ((), None),
    "70 ms before hop 3": ((_slow,), 3),
    "20% loss before hop 3": ((_lossy,), 3),
    "hop 2 sends an error every 4 s": ((_limited,), None),
    "both of the last two": ((_limited, _lossy), 3),
    "hop 2 answers 100 ms late": ((_late,), None),
}


@contextmanager
def _line(faults=()):
    with Namespace() as namespace, Routers() as routers:
        namespace.allow_datagram_icmp()
        routers.chain(HERE, *NODES, wired=("r1", "r3"))
        for fault in faults:
            fault(routers)
        yield routers


def _first_bad_row(printed):
    """mtr names no hop. This is the first at which its report shows loss, or 20 ms."""
    hops = json.loads(printed)["report"]["hubs"]
    return next((int(hop["count"]) for hop in hops if hop["Loss%"] > 0 or hop["Avg"] > 20), None)


def _try(faults, command, blamed):
    with _line(faults) as routers:
        began = time.monotonic()
        printed = subprocess.run([*command, routers.address("host")], capture_output=True, check=True).stdout
        probes = sum(packet[0] == 0x45 for _, packet in routers.wires["r1"].sent)
        return f"{blamed(printed) or 'none'}, {time.monotonic() - began:.0f} s, {probes}"


def beside_mtr(folder, scale):
    mtr = ["env", f"MTR_PACKET={tool('mtr-packet')}", tool("mtr"), "-n", "--json"]
    tools = {
        "delaycast path": ([PROGRAM, "path", "--json"], lambda printed: json.loads(printed)["suspect"]),
        "mtr": (mtr, _first_bad_row),
        "mtr -c 50 -i 0.2": ([*mtr, "-c", "50", "-i", "0.2"], _first_bad_row),
    }
    print("The hop blamed, the time taken and the probes sent.\n")
    rows = (
        [name, str(truth or "none"), *(_try(faults, *one) for one in tools.values())]
        for name, (faults, truth) in CASES.items()
    )
    print_table(["path", "at fault", *tools], rows)


def cost(folder, scale):
    rows = []
    for count, interval in ((5, "1s"), (10_000, "10s")):
        hosts = [f"198.19.{number // 250}.{number % 250 + 1}" for number in range(count)]
        rows.append([f"{count:,}, every {interval}"])
        for trace in (False, True):
            with _line() as routers, Daemon(folder / f"{count}-{trace}") as daemon:
                for near, far in pairwise((HERE, *NODES)):
                    routers.ip(near, f"route add 198.19.0.0/16 {routers.via(near, far)}")
                routers.ip("host", "route add local 198.19.0.0/16 dev lo")
                ping, still = {"hosts": hosts, "interval": interval}, {"model": "naive"}
                daemon.configure(ping=ping, forecast=still, path={"trace": trace})
                daemon.start()
                time.sleep(15)
                rows[-1].append(f"{usage(daemon.process.pid, 120 * scale).cores:.2%}")
        sent = [when for when, packet in routers.wires["r1"].sent if packet[0] == 0x45 and packets.ttl(packet) == 1]
        rows[-1].append(f"{len(sent) / (15 + 120 * scale):.2f}")
    print_table(["hosts", "of a core, not tracing", "tracing", "probes a second to hop 1"], rows)
