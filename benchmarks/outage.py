"""What incidents cost the daemon: its CPU with and without them, and 10,000 hosts failing at once."""

import sys
import time
from contextlib import ExitStack

import numpy as np

from benchmarks import fixtures
from benchmarks.measure import cpu_seconds
from benchmarks.tables import print_table
from delaycast.records import SECOND
from delaycast.series import DELAY
from delaycast.store import catalog
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.daemon.checks import LISTEN, metric
from tests.rig.daemon import PROGRAM, Daemon
from tests.rig.netns import ip
from tests.rig.receivers import Hooks
from tests.rig.veth import Veth
from tests.rig.waiting import wait_for

_WITHOUT_INCIDENTS = f"""#!{sys.executable}
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from delaycast.__main__ import main
from delaycast.daemon.incident_keeper import IncidentKeeper
from delaycast.engine.judging import Judge

if __name__ == "__main__":
    Judge.add = IncidentKeeper.supervise = lambda *_: None
    main()
"""
_SETTLE_SECONDS = 25


def cpu(folder, scale):
    """The two daemons run side by side, so that the machine's mood touches both alike."""
    (without := folder / "without").write_text(_WITHOUT_INCIDENTS)
    without.chmod(0o755)
    rows, seconds = [], max(120 * scale, 30)
    for count in (20, 10_000):
        with ExitStack() as stack:
            daemons = [stack.enter_context(Daemon(folder / f"{one.name}{count}", one)) for one in (without, PROGRAM)]
            for daemon in daemons:
                daemon.configure(ping={"hosts": fixtures.loopback(count)})
                fixtures.warm(daemon)
            pids = [daemon.start().process.pid for daemon in daemons]
            time.sleep(_SETTLE_SECONDS)
            before = np.array([cpu_seconds(pid) for pid in pids])
            time.sleep(seconds)
            plain, whole = (np.array([cpu_seconds(pid) for pid in pids]) - before) / seconds
        rows.append((f"{count:,}", f"{plain:.2%}", f"{whole:.2%}", f"{whole / plain - 1:+.1%}"))
    print_table(("hosts at 1 s", "of a core without incidents", "with", "added"), rows)


def everything_fails(folder, scale):
    """The hosts are this machine's own addresses until a route sends them down a link that drops everything."""
    hosts = [f"198.18.{number // 250}.{number % 250 + 1}" for number in range(10_000)]
    answering = "local 198.18.0.0/16 dev lo table local"
    with Veth(), Hooks() as hooks, Daemon(folder) as daemon:
        ip("link set veth0 arp off", "address add 198.19.0.1/32 dev veth0", "route add 198.18.0.0/16 dev veth0")
        ip(f"route add {answering}")
        daemon.configure(ping={"hosts": hosts}, http={"listen": LISTEN}, notify=[{"url": hooks.url("/hook")}])
        fixtures.warm(daemon)
        daemon.start()
        time.sleep(_SETTLE_SECONDS)
        rows, moments = [], []
        for told, (verb, state) in enumerate((("delete", "opened"), ("add", "closed"))):
            moments.append(time.time())
            ip(f"route {verb} {answering}")
            wait_for(lambda told=told: len(hooks.posts) > told, 120, 0.1)
            rows.append((f"`{state}` received after", f"{time.time() - moments[-1]:.1f} s"))
            time.sleep(max(30 * scale, 5))
        for name in ("late ticks", "local drops", "store dropped"):
            count = metric(f"delaycast_{name.replace(' ', '_')}_total")
            rows.append((f"{name} since the start", f"{count:,.0f}"))
        daemon.stop()
        incidents = daemon.json("incidents")["incidents"]
        rows += [("probes missing since the failure", f"{_missing(daemon, round(moments[0] * SECOND)):,}")]
        rows += [("incidents", str(len(incidents))), ("messages", str(len(hooks.posts)))]
        rows += [("hosts in the first message", f"{len(hooks.posts[0].json['targets']):,}")]
    print_table(("10,000 hosts fail at once, and recover", ""), [*rows, ("summary", incidents[0]["summary"])])


def _missing(daemon, since):
    with Database(daemon.state) as db:
        history = History(db, DELAY)
        times = (history.samples(series.id, since)["time"] for series in catalog.everything(db))
        return sum(round((own[-1] - own[0]) / SECOND) + 1 - len(own) for own in times)
