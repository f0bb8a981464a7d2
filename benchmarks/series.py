"""Series files for the benchmarks, read as the `backtest` command reads them."""

from pathlib import Path

from delaycast.errors import DelaycastError
from delaycast.readers import ReadOptions, Recording, read
from delaycast.series import Kind


def load(path: Path, kind: Kind) -> Recording:
    try:
        return read(path.read_bytes(), str(path), ReadOptions(kind=kind))
    except (OSError, DelaycastError) as failure:
        raise SystemExit(str(failure)) from None
