"""False events on steady series, and the delay to detect a real change. The series are synthetic and seeded.

python -m benchmarks.events [--series 40] [--samples 5000]
"""

import argparse
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats
from delaycast.forecast.fleet import Fleet
from delaycast.records import EVENTS, EventRecord
from delaycast.series import METRICS, Kind

Shape = tuple[int, int]
BEGINNINGS = [EVENTS.index(name) for name in ("down", "departure", "shift")]
BEFORE, AFTER = 600, 60


def correlated(rng: np.random.Generator, shape: Shape, memory: float) -> Floats:
    noise = rng.normal(0, np.sqrt(1 - memory**2), shape)
    for at in range(1, shape[0]):
        noise[at] += memory * noise[at - 1]
    return noise


def daily(shape: Shape) -> Floats:
    """A day of 288 samples, with a peak three times the trough."""
    return 1 + 0.5 * np.sin(2 * np.pi * np.arange(shape[0])[:, None] / 288 + np.arange(shape[1]))


STEADY: dict[str, tuple[Kind, Callable[[np.random.Generator, Shape], Floats]]] = {
    "normal noise": ("delay", lambda rng, shape: rng.normal(20, 1, shape)),
    "long tail": ("delay", lambda rng, shape: 20 + rng.lognormal(0, 1, shape)),
    "2% spikes": ("delay", lambda rng, shape: rng.normal(20, 1, shape) + 200 * (rng.random(shape) < 0.02)),
    "whole ms": ("delay", lambda rng, shape: rng.normal(20.3, 0.3, shape).round()),
    "correlated": ("delay", lambda rng, shape: 20 + correlated(rng, shape, 0.9)),
    "20% loss": ("delay", lambda rng, shape: np.where(rng.random(shape) < 0.2, np.nan, rng.normal(20, 1, shape))),
    "bursty traffic": ("traffic", lambda rng, shape: 1e6 * np.exp(0.7 * correlated(rng, shape, 0.5))),
    "idle link": ("traffic", lambda rng, shape: (rng.random(shape) < 0.2) * rng.lognormal(8, 1, shape)),
    "daily cycle": ("traffic", lambda rng, shape: 1e8 * daily(shape) * rng.normal(1, 0.03, shape)),
}


def watch(kind: Kind, samples: Floats) -> NDArray[EventRecord]:
    """The events of `samples[time, series]`, each with its sample's number for a time."""
    fleet = Fleet(METRICS[kind])
    rows, found = fleet.add(samples.shape[1]), []
    for at, values in enumerate(samples):
        found.append(fleet.settle(rows, values, fleet.next(rows)))
        found[-1]["time"] = at
        fleet.retrain(fleet.due(len(rows)))
    return np.concatenate(found)


def delays(name: str, samples: Floats) -> Floats:
    """For each series, how many samples from BEFORE on it took to raise this event; infinite if none did."""
    events = watch("delay", samples)
    events = events[(events["event"] == EVENTS.index(name)) & (events["time"] >= BEFORE)]
    first = np.full(samples.shape[1], np.inf)
    np.minimum.at(first, events["series"], events["time"] - BEFORE + 1)
    return first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--series", type=int, default=40)
    parser.add_argument("--samples", type=int, default=5000)
    args = parser.parse_args()
    rng = np.random.default_rng(0)

    print(f"{'false events per 10,000':26}", *(f"{EVENTS[event]:>9}" for event in BEGINNINGS))
    for title, (kind, make) in STEADY.items():
        samples = make(rng, (args.samples, args.series))
        counts = np.bincount(watch(kind, samples)["event"], minlength=len(EVENTS))[BEGINNINGS]
        print(f"{title:26}", *(f"{count * 1e4 / samples.size:9.2f}" for count in counts), flush=True)

    noise = rng.normal(0, 1, (BEFORE + AFTER, args.series))
    after = np.arange(len(noise))[:, None] >= BEFORE
    changes = [(f"step of {size:+} sd", "shift", noise + size * after) for size in (2, 3, 5, -5, 20)]
    changes += [("noise 10 times wider", "departure", noise * np.where(after, 10, 1))]
    changes += [("no more replies", "down", np.where(after, np.nan, noise))]
    print(f"\n{'change':26} {'event':>9} {'within 10':>9} {'within 60':>9} {'median':>9}")
    for title, name, samples in changes:
        took = delays(name, 40 + samples)
        print(f"{title:26} {name:>9} {np.mean(took <= 10):9.0%} {np.mean(took <= AFTER):9.0%} {np.median(took):9.0f}")


if __name__ == "__main__":
    main()
