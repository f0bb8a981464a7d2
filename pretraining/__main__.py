"""Train the hourly forecaster's gates again, and write their weights into the package.

    python -m pretraining

Do so after any change to the members or to what the gates are shown. It takes about seven minutes of CPU.
"""

import argparse
from pathlib import Path

import numpy as np

from delaycast.forecast import hourly
from delaycast.forecast.hourly.gate import Gate
from pretraining.cases import hour_cases, peak_cases
from pretraining.fitting import fit


def save(name: str, gate: Gate) -> None:
    np.savez(Path(hourly.__file__).with_name(f"{name}.npz"), *(layer.astype(np.float16) for layer in gate.layers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=100_000, help="how many to make for the gate of the hours")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, series = np.random.default_rng(options.seed), options.series
    hours = fit(hour_cases(rng, series), (96, 64), series // 4, rng)
    save("hours", hours)
    save("peak", fit(peak_cases(rng, series // 4, hours), (32, 32), series // 16, rng))


if __name__ == "__main__":
    main()
