"""One step of a control loop, through the Python API."""

import statistics

from benchmarks import released
from benchmarks.tables import print_table
from tests.rig.tools import REPOSITORY

_LOOP = """
import sys, time
import numpy as np
import delaycast
values = (20 + np.random.default_rng(int(sys.argv[1])).gamma(2, 0.5, 6000)).tolist()
forecaster = delaycast.Forecaster("delay")
forecaster.extend(values[:3000])
start = time.process_time()
for value in values[3000:]:
    forecaster.update(value)
    forecaster.forecast()
print((time.process_time() - start) / 3000)
"""


def run(folder, scale):
    trees = {"delaycast": REPOSITORY, released.NAME: released.tree()}
    turns = [[float(released.python(_LOOP, seed, folder=tree)) for tree in trees.values()] for seed in range(3)]
    new, old = map(statistics.median, zip(*turns, strict=True))
    row = "`update` then `forecast`", f"{new * 1000:.2f} ms", f"{old * 1000:.2f} ms", f"{old / new:.2f}x"
    print_table(("CPU, with retraining", *trees, "speed-up"), [row])
