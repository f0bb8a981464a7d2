"""Reading users' files: each in a process of its own, beside the last release and pandas."""

import numpy as np

from benchmarks import fixtures, released
from benchmarks.tables import print_table
from tests.rig import rrds
from tests.rig.tools import REPOSITORY

_START = 1_700_000_000
_MEASURED = """
import pathlib, re, sys, time
{setup}
path, start = pathlib.Path(sys.argv[1]), time.process_time()
{work}
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(f"{{time.process_time() - start:.2f}} s, {{int(peak) / 1000:.0f}} MB")
"""
_OURS = _MEASURED.format(
    setup="from delaycast import readers",
    work="readers.read(path.read_bytes(), 'file', (getattr(readers, 'ReadOptions', 0) or readers.Options)())",
)
_PANDAS = _MEASURED.format(setup="import pandas", work="pandas.read_csv(path, **eval(sys.argv[2]))")


def _written(path, header, template, *columns):
    path.write_text(header + "".join(map(template.format, *(column.tolist() for column in columns))))
    return path


def run(folder, scale):
    count = round(2_000_000 * scale)
    seconds, delays = _START + np.arange(count), np.nan_to_num(fixtures.delays(count, seed=1), nan=20)
    spelt, numbers = np.datetime_as_string(seconds.astype("datetime64[s]")), np.arange(1, count + 1) % 65536
    ping = "[{}.123456] 64 bytes from 127.0.0.1: icmp_seq={} ttl=57 time={:.1f} ms\n"
    files = {
        "CSV, Unix stamps": (_written(folder / "a", "time,rtt_ms\n", "{},{:.1f}\n", seconds, delays), {}),
        "CSV, ISO stamps and a host": (
            _written(folder / "b", "time,host,rtt_ms\n", "{}Z,web,{:.2f}\n", spelt, delays),
            {"parse_dates": ["time"]},
        ),
        "aligned by spaces": (
            _written(folder / "c", f"{'time':<22} rtt_ms\n", "{}Z {:8.2f}\n", spelt, delays),
            {"parse_dates": ["time"], "sep": r"\s+"},
        ),
        "`ping -D`": (_written(folder / "d", "", ping, seconds, numbers, delays), None),
    }
    rows = [
        (
            name,
            f"{path.stat().st_size / 1e6:.0f} MB",
            released.python(_OURS, path, folder=REPOSITORY).strip(),
            released.python(_OURS, path).strip(),
            "" if told is None else released.python(_PANDAS, path, told).strip(),
        )
        for name, (path, told) in files.items()
    ]
    rrds.link(folder / "mrtg.rrd", _START, 365)
    for name, path in ("MRTG, a year", folder / "mrtg.rrd"), ("its XML", rrds.dumped(folder / "mrtg.rrd")):
        ours = released.python(_OURS, path, folder=REPOSITORY).strip()
        rows.append((name, f"{path.stat().st_size / 1e6:.1f} MB", ours, "", ""))
    print_table((f"{count:,} lines", "size", "delaycast", released.NAME, "pandas, told the layout"), rows)
