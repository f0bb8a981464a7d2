"""One series' forecaster as bytes: a mark, a line of JSON, the state's record and a checksum. Nothing in it is run."""

import json
import zlib

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.backtest import metric_named
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.state import SAVED, Saved

MOST_BYTES = 1_000_000
"""Far more than any saved forecaster takes."""

_MARK = b"delaycast forecaster\n"
_CHECKSUM_BYTES = 4
_ROW = np.array([0])


def encode(fleet: Fleet) -> bytes:
    """Of a fleet of one series."""
    about = {"kind": fleet.metric.name, "model": fleet.model, "seed": int(fleet.seed), "version": _version(fleet)}
    body = _MARK + json.dumps(about).encode() + b"\n" + fleet.save(_ROW).tobytes()
    return body + _checksum(body)


def decode(data: bytes) -> Fleet:
    """Raises ValueError, with the end of a sentence that says what is wrong with the data."""
    if not data.startswith(_MARK):
        raise ValueError("is not a saved delaycast Forecaster")
    body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    if checksum != _checksum(body):
        raise ValueError("is damaged or cut short: its checksum is wrong")
    line, _, state = body.removeprefix(_MARK).partition(b"\n")
    try:
        about = json.loads(line)
        fleet = Fleet(metric_named(about["kind"]), about["model"], int(about["seed"]))
        fits = about["version"] == _version(fleet) and len(state) == SAVED.itemsize
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        fits = False
    if not fits:
        raise ValueError("was saved by another version of delaycast; feed a new Forecaster the history with `extend`")
    saved: NDArray[Saved] = np.frombuffer(state, SAVED)
    fleet.load(fleet.add(1), saved)
    fleet.set_threshold(_ROW, saved["threshold"], np.nan_to_num(saved["threshold_steps"]))
    return fleet


def _version(fleet: Fleet) -> str:
    return f"{fleet.signature} {_checksum(json.dumps(SAVED.descr).encode()).hex()}"


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
