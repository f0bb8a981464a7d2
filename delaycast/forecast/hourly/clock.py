"""Hours as a local clock counts them."""

from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.records import DAY, HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = -700_000 * DAY, 2_900_000 * DAY
"""Stamps are held within the years that `datetime` can express."""


def utc_offsets(hours: Ints, zone: tzinfo) -> Ints:
    """How far the clock of `zone` is ahead of UTC at each of these whole hours."""

    def offsets(stamps: Ints) -> list[int]:
        moments = (_EPOCH + stamp * _MICROSECOND for stamp in stamps.clip(_FIRST, _LAST).tolist())
        return [(moment.astimezone(zone).utcoffset() or timedelta()) // _MICROSECOND for moment in moments]

    # Asking the zone is slow, so it is asked about each hour only on the days when its offset changes.
    days, day_of = np.unique(hours // DAY * DAY, return_inverse=True)
    offset, next_offset = (np.array(offsets(edges), np.int64)[day_of] for edges in (days, days + DAY))
    changing = offset != next_offset
    offset[changing] = offsets(hours[changing])
    return offset


def local_hours(hours: Ints, zone: tzinfo) -> Ints:
    """Ascending stamps of whole UTC hours as hours since 1970 on the clock of `zone`, which skips and repeats some.

    Where a zone is off by part of an hour, the hour in which its midnight falls opens the new day.

    >>> from datetime import timezone
    >>> local_hours(np.array([0, HOUR]), timezone(timedelta(hours=5, minutes=30))).tolist()
    [6, 7]
    """
    return -(-(hours + utc_offsets(hours, zone)) // HOUR)


def on_local_clock(history: Floats, start: int, origin: int, zone: tzinfo) -> Floats:
    """`history[series, hours]` of the UTC hours before `start`, as that many local hours before `origin`.

    An hour that the clock skipped is NaN. Of one that it repeated, the later known value is kept.
    """
    count = history.shape[1]
    places = np.minimum(local_hours(start + HOUR * np.arange(-count, 0), zone) - origin, -1) + count
    moved = np.full(history.shape, np.nan)
    series, hours = np.nonzero(~np.isnan(history) & (places >= 0))
    moved[series, places[hours]] = history[series, hours]
    return moved
