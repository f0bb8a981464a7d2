"""Error and coverage at each horizon, beside the last value and running medians.

    python -m benchmarks.horizons FOLDER [--kind delay|traffic]

FOLDER is searched for CSV files of a header row, then `time,value`. Errors are ratios to the last value's at the same
horizon, averaged geometrically over the files of each subfolder and then over the subfolders. All is scored from the
500th sample on, but for `young`, which is the coverage from the 30th to the 500th.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from delaycast.arrays import Floats
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.state import WARM
from delaycast.records import BAND, HORIZONS, Band, interpolate
from delaycast.series import METRICS, Kind

STEPS = (1, 3, 5, 10, 30, 60, 100, 300, 600)
MEDIANS = (15, 61)
FIRST_SCORED = 500


def outlooks(series: list[Floats], kind: Kind) -> NDArray[Band]:
    """The outlook `[series, samples, horizons]` just after each sample, with every series a row of one fleet."""
    fleet = Fleet(METRICS[kind])
    fleet.add(len(series))
    lengths = np.array([len(values) for values in series])
    made = np.zeros((len(series), lengths.max(), len(HORIZONS)), BAND)
    for at in range(lengths.max()):
        rows = np.flatnonzero(lengths > at)
        fleet.settle(rows, np.array([series[row][at] for row in rows]), fleet.next(rows))
        fleet.retrain(fleet.due(len(rows)))
        made[rows, at] = fleet.outlook(rows)
    return made


def running_median(values: Floats, width: int) -> Floats:
    """The median of the last `width` known values, at each sample."""
    known = ~np.isnan(values)
    medians = np.median(sliding_window_view(np.pad(values[known], (width - 1, 0), "edge"), width), axis=1)
    return np.asarray(medians[known.cumsum() - 1])


def measure(values: Floats, outlook: NDArray[Band]) -> Floats:
    """For each of STEPS: our error ratio, each running median's, and our coverage."""
    bands, rivals = interpolate(outlook, np.array(STEPS)), [running_median(values, width) for width in (1, *MEDIANS)]
    table = []
    for column, steps in enumerate(STEPS):
        origins = FIRST_SCORED + np.flatnonzero(~np.isnan(values[FIRST_SCORED + steps :]))
        actual, band = values[origins + steps].astype(np.float32), bands[origins, column]
        naive, *medians = (np.abs(rival[origins] - actual).mean() for rival in rivals)
        errors = np.array([np.abs(band["forecast"] - actual).mean(), *medians])
        table.append([*errors / naive, np.mean((band["lower"] <= actual) & (actual <= band["upper"]))])
    return np.array(table)


def young_coverage(values: Floats, outlook: NDArray[Band]) -> Floats:
    origins = np.arange(WARM, FIRST_SCORED)
    bands = interpolate(outlook[origins], np.array(STEPS))
    actual = values[origins[:, None] + STEPS].astype(np.float32)
    return np.mean((bands["lower"] <= actual) & (actual <= bands["upper"]), axis=0, where=~np.isnan(actual))


def read_folder(folder: Path) -> tuple[list[Floats], list[float]]:
    """The series that are long enough, and a weight for each that makes every subfolder count alike."""
    read = {path: np.genfromtxt(path, delimiter=",", skip_header=1, usecols=[1]) for path in folder.rglob("*.csv")}
    needed = FIRST_SCORED + 2 * STEPS[-1]
    paths = sorted(path for path, values in read.items() if np.count_nonzero(~np.isnan(values)) >= needed)
    if not paths:
        raise SystemExit(f"no CSV file under {folder} has {needed} values")
    sources = [path.parent for path in paths]
    print(f"{len(paths)} series in {len(set(sources))} folders")
    return [read[path] for path in paths], [1 / sources.count(source) for source in sources]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kind", choices=["delay", "traffic"], default="delay")
    args = parser.parse_args()
    series, weights = read_folder(args.folder)
    pairs = list(zip(series, outlooks(series, args.kind), strict=True))
    tables = np.array([measure(*pair) for pair in pairs])
    ratios = np.exp(np.average(np.log(tables[..., :-1]), axis=0, weights=weights))
    coverages = np.average(tables[..., -1], axis=0, weights=weights)
    young = np.average([young_coverage(*pair) for pair in pairs], axis=0, weights=weights)
    print("steps   auto", *(f"median {width}" for width in MEDIANS), "worst series  coverage  young", sep="  ")
    for at, (own, *medians) in enumerate(ratios):
        rest = f"{tables[:, at, 0].max():12.3f} {coverages[at]:9.1%} {young[at]:6.1%}"
        print(f"{STEPS[at]:5} {own:6.3f}", *(f"{ratio:9.3f}" for ratio in medians), rest, sep="  ")


if __name__ == "__main__":
    main()
