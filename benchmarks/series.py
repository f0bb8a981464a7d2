"""Series files for the benchmarks, read as the `backtest` command reads them."""

from pathlib import Path

from delaycast.errors import DelaycastError
from delaycast.readers import Options, Series, read
from delaycast.records import Kind


def load(path: Path, kind: Kind) -> Series:
    try:
        return read(path.read_bytes(), str(path), Options(kind=kind))
    except (OSError, DelaycastError) as failure:
        raise SystemExit(str(failure)) from None
