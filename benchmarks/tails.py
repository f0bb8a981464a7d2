"""Quantiles as time-outs: how often each is passed, and its pinball loss beside that of TCP's estimator.

    python -m benchmarks.tails FOLDER

FOLDER holds delay series, as for benchmarks.horizons. Replies are scored from the 500th on, but for `young`, which is
the share passed from the 30th to the 500th. Bounds further ahead are made after every 25th sample.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.horizons import FIRST_SCORED, read_folder
from delaycast.arrays import Floats
from delaycast.forecast.distribution import points_ahead, quantile
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.scores import pinball_loss, tcp_timeouts
from delaycast.forecast.state import WARM
from delaycast.records import LEVELS
from delaycast.series import DELAY

QUANTILES = (0.75, 0.9, 0.98, 0.99, 0.995, 0.999)
FURTHER = np.array([10, 60, 300])
EVERY = 25


def measure(values: Floats) -> Floats:
    """For each of QUANTILES: the log of the loss over TCP's, then the shares passed next, when young, and further."""
    fleet, values = Fleet(DELAY), values.astype(np.float32)
    rows, points = fleet.add(1), np.empty((len(values), len(LEVELS)))
    ahead, outcomes = [], []
    for at in range(0, len(values), EVERY):
        if FIRST_SCORED <= at < len(values) - FURTHER[-1]:
            ahead.append(points_ahead(fleet.outlook(rows)[0], fleet.shape(rows)[0], FURTHER))
            outcomes.append(values[at - 1 + FURTHER])
        fleet.replay(0, values[at : at + EVERY], points=points[at : at + EVERY])
    replies, points, table = values[~np.isnan(values)], points[~np.isnan(values)], []
    tcp = tcp_timeouts(replies)
    for level in QUANTILES:
        bounds = quantile(points, level)
        own_loss, tcp_loss = (pinball_loss((replies - made)[FIRST_SCORED:], level) for made in (bounds, tcp))
        passed = replies > bounds
        further = np.mean(outcomes > quantile(np.array(ahead), level), axis=0, where=~np.isnan(outcomes))
        table.append(
            [np.log(own_loss / tcp_loss), passed[FIRST_SCORED:].mean(), passed[WARM:FIRST_SCORED].mean(), *further]
        )
    return np.array(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    series, weights = read_folder(parser.parse_args().folder)
    table = np.average([measure(values) for values in series], axis=0, weights=weights)
    print("quantile  loss / tcp    next   young", *(f"{f'in {steps}':>7}" for steps in FURTHER))
    for level, (loss, *passed) in zip(QUANTILES, table, strict=True):
        print(f"{level:8} {np.exp(loss):11.3f}", *(f"{share:7.2%}" for share in passed))


if __name__ == "__main__":
    main()
