"""Every speed benchmark, each beside its peers in one run: python -m benchmarks [--quick] [NAME]..."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks import (
    capacity,
    commands,
    daemon,
    history,
    hours,
    outage,
    page,
    path,
    probing,
    python_api,
    reading,
    report,
    screens,
    services,
    web,
    weeks,
)
from benchmarks.measure import hardware
from tests.rig.netns import Namespace
from tests.rig.tools import REPOSITORY, Unavailable


def fits(folder, scale):
    subprocess.run([sys.executable, "-m", "benchmarks.fits"], cwd=REPOSITORY, check=True)


BENCHMARKS = {
    "probing": probing.cpu,
    "whole": probing.whole_daemon,
    "rtt": probing.rtt_under_load,
    "services": services.cpu,
    "small": daemon.small,
    "mixed": daemon.mixed,
    "large": daemon.large,
    "largest": daemon.largest,
    "incidents": outage.cpu,
    "outage": outage.everything_fails,
    "path": path.beside_mtr,
    "tracing": path.cost,
    "python-api": python_api.run,
    "disk": history.disk,
    "history": history.reading,
    "fits": fits,
    "reading": reading.run,
    "backtest": commands.backtest,
    "stores": commands.stores,
    "hours": hours.run,
    "weeks": weeks.run,
    "capacity": capacity.speed,
    "report": report.run,
    "screens": screens.run,
    "charts": web.charts,
    "viewers": web.viewers,
    "page": page.run,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Needs root, and a quiet machine.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)} (all)")
    parser.add_argument("--quick", action="store_true", help="runs and stores a tenth as long")
    parser.add_argument("--series", type=Path, metavar="FOLDER", help="CSV files of time and rtt_ms, for `disk`")
    arguments = parser.parse_args()
    history.SERIES_FOLDER += filter(None, [arguments.series])
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    compileall.compile_dir(REPOSITORY / "delaycast", quiet=1)  # as an installation would have
    print(hardware())
    for name in arguments.names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        try:
            with Namespace() as namespace, tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
                namespace.allow_datagram_icmp()
                os.environ |= {"XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
                BENCHMARKS[name](Path(folder), 0.1 if arguments.quick else 1.0)
        except Unavailable as lack:
            sys.exit(str(lack))


if __name__ == "__main__":
    main()
