"""The prober with nothing behind it: python -m benchmarks.prober_alone HOSTS. It runs until it is killed."""

import sys
import threading
import time

from benchmarks.fixtures import loopback
from delaycast.collect.clock import Clock
from delaycast.collect.prober import Prober
from delaycast.config import load
from delaycast.records import FORECAST, blank

if __name__ == "__main__":
    hosts = load(None, loopback(int(sys.argv[1]))).hosts
    prober, nothing = Prober(Clock()), blank(len(hosts), FORECAST)
    prober.watch({row: (host, host.address) for row, host in enumerate(hosts)})
    threading.Thread(target=prober.pace, daemon=True).start()
    while True:
        time.sleep(max(prober.harvest_due - time.monotonic(), 0))
        prober.harvest(nothing.take)
        prober.book()
