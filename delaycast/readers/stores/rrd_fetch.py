"""The text that `rrdtool fetch` prints, as an RRD of one archive."""

import math
import re

import numpy as np

from delaycast.readers.reading import MAX_LINES
from delaycast.readers.stores.rrd_format import Archive, Rrd

_OPENING = re.compile(rb"^ *(\w[-\w ]*)\n\s*(?=[0-9]{9,10}: +-?(?:(?i:nan)|[0-9][.,][0-9]+e[-+]))", re.MULTILINE)
_USUAL_STEP = 300


def is_fetch_output(data: bytes) -> bool:
    opening = _OPENING.search(data[:5000])
    return bool(opening and not opening[1][:1].isdigit())


def parse_fetch_output(data: bytes) -> Rrd:
    """A sample keeps its printed stamp, and a longer mean ends at its own. A ValueError says what is wrong."""
    opening = _OPENING.search(data)
    assert opening
    names = opening[1].decode().split()
    rows = data[opening.end() :].replace(opening[1], b"").replace(b":", b"").replace(b",", b".").splitlines()
    try:
        table = np.loadtxt(rows, [("stamp", np.uint32), ("values", float, (len(names),))], ndmin=1)
    except ValueError:
        raise ValueError("is the output of `rrdtool fetch`, but not every row has a value for each name") from None
    stamps = table["stamp"].astype(np.int64)
    step = int(np.gcd.reduce(np.diff(stamps))) or _USUAL_STEP
    if np.ptp(stamps) // step * len(names) > MAX_LINES:
        raise ValueError(f"spans more than the limit of {MAX_LINES:,} values; fetch a shorter time")
    values = np.full((np.ptp(stamps) // step + 1, len(names)), np.nan)
    values[(stamps - stamps.min()) // step] = table["values"]
    # Nothing says whether a row is one step or the mean of several, but no known tool has a longer step.
    finest = math.gcd(step, _USUAL_STEP) if step > _USUAL_STEP else step
    return Rrd(
        finest,
        int(stamps.max()) + step * (step == finest),
        dict.fromkeys(names, ""),
        [Archive("AVERAGE", step // finest, values)],
    )
