"""The prober with nothing behind it: python -m benchmarks.prober_alone HOSTS. It runs until it is killed."""

import sys
import threading

from benchmarks.fixtures import loopback
from delaycast.config import load
from delaycast.runtime.clock import Clock
from delaycast.sources.icmp.prober import Prober

if __name__ == "__main__":
    prober = Prober(Clock(), lambda _: None)
    threading.Thread(target=prober.run).start()
    prober.watch({key: (host, host.address) for key, host in enumerate(load(None, loopback(int(sys.argv[1]))).hosts)})
