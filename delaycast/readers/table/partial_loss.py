"""Rows that sum up a round of probes, as Telegraf's and many scripts' do, and say how much of it was lost."""

import re

import numpy as np

from delaycast.arrays import Floats
from delaycast.readers.reading import Reading, listing
from delaycast.readers.recording import PartialLoss
from delaycast.readers.table.columns import Column
from delaycast.readers.table.layout import Table

_SENT, _RECEIVED = {"sent", "transmitted", "xmt"}, {"received", "recv", "rcv"}
_LOST, _PERCENT, _RATIO = {"loss", "lost"}, {"pct", "percent", "percentage"}, {"ratio", "fraction"}
_SIZES, _LARGEST_ROUND = np.arange(2, 101), 1000
_ROUNDING = 0.0067
"""ping prints two thirds as 66%."""


def partial_loss(table: Table, spare: list[Column], values: Floats, reading: Reading) -> PartialLoss | None:
    """None unless some row has both a delay and lost probes. Rows without a delay show what total loss looks like."""
    counting = [one for one in spare if one.holds != "nothing" and not one.words & {"bytes", "octets"}]
    sent, received, lost = ([one for one in counting if one.words & names] for names in (_SENT, _RECEIVED, _LOST))
    counts = _numbers(table, sent[0]) if len(sent) == 1 else np.zeros(0)
    size = int(np.median(counts[counts > 0])) if (counts > 0).any() else 0
    if size and (size > _LARGEST_ROUND or (counts == size).mean() < 0.5):
        return None  # they are running totals
    if size and len(received) == 1:
        shares = 1 - _numbers(table, received[0]) / np.where(counts > 0, counts, np.nan)
    elif lost:
        numbers = _numbers(table, lost[0])
        if not ((numbers > 0) & (values > 0)).any():
            return None
        whole = _total_loss(lost[0], numbers[~(values > 0)], size) if len(lost) == 1 else None
        if not whole or (numbers > whole).any():
            reading.note(
                f"Left out the loss in {listing([one.name for one in lost], 3)}, since it could be a count or a share. "
                "It is kept if it is one column with % in its name, or stands beside a column called sent."
            )
            return None
        shares, size = numbers / whole, size or (whole if whole not in (1, 100) else 0)
    else:
        return None
    # A share of all probes so far, unlike that of a round, is not whole in a row without a reply.
    running = (shares[np.isnan(values)] < 1).sum() > np.isnan(values).sum() / 4
    shares = np.nan_to_num(shares).clip(0, 1)
    if running or size == 1 or not ((shares > 0) & (shares < 1) & (values > 0)).any():
        return None
    if not size:
        size = _fewest_probes(np.unique(shares))
        reading.note(f"No column says how many probes a row had. {size} is the fewest that gives its shares of loss.")
    return PartialLoss(shares, size)


def _numbers(table: Table, column: Column) -> Floats:
    texts, codes = table.column(column.index).distinct()
    found = (re.fullmatch(r"([0-9]{1,9}(?:[.,][0-9]*)?) ?%?", text) for text in texts)
    return np.array([float(match[1].replace(",", ".")) if match else np.nan for match in found])[codes]


def _total_loss(column: Column, when_silent: Floats, size: int) -> int | None:
    """The number that the column has for a row in which all was lost, if that can be told."""
    if column.words & _PERCENT or any("%" in text for text in (column.name, *column.cells.texts())):
        return 100
    if column.words & _RATIO:
        return 1
    if (when_silent > 0).any() and (most := int(np.nanmax(when_silent))) <= 100:
        return most
    return size if "lost" in column.words else None


def _fewest_probes(shares: Floats) -> int:
    """
    >>> _fewest_probes(np.array([0, 0.2, 1])), _fewest_probes(np.array([0.33, 0.66])), _fewest_probes(np.array([0.013]))
    (5, 3, 51)
    """
    fitting = (size for size in _SIZES if (np.abs(np.rint(shares * size) / size - shares) <= _ROUNDING).all())
    return int(next(fitting, _SIZES[-1]))
