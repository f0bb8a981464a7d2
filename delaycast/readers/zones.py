"""Clock readings that name no offset, as UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from delaycast.errors import UsageError
from delaycast.readers.cells import Cells, latest
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Times
from delaycast.records import DAY, HOUR, SECOND

HOURS_EAST = {
    name: hours
    for hours, names in {
        -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT",
        0: "Z UT UTC GMT WET", 1: "CET MEZ WEST BST WAT", 2: "CEST MESZ EET SAST", 3: "EEST MSK EAT", 7: "WIB",
        8: "HKT SGT AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip
"""Zone names with one usual meaning. CST and IST, for instance, have several."""

_QUARTER = HOUR // 4


def offset_in(name: str) -> tzinfo | None:
    """The offset in a column's name. Windows' performance logs give it as the minutes to add for UTC.

    >>> str(offset_in("Time (UTC+5:30)")), str(offset_in("(PDH-CSV 4.0) (W. Europe Standard Time)(-60)"))
    ('UTC+05:30', 'UTC+01:00')
    """
    if found := re.search(r"(?:UTC|GMT) ?([-+])(1[0-4]|0?[0-9])(?::?([0-5][0-9]))?\b", name):
        return timezone(int(found[1] + "1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0)))
    found = re.match(r"\(PDH-.*\((-?[0-9]{1,3})\)$", name)
    return timezone(timedelta(minutes=-int(found[1]))) if found else None


def _offsets(local: Times, zone: tzinfo) -> tuple[Times, Times]:
    """Each reading's offset the first and the second time that the clocks show it. Clocks change on quarter hours."""
    quarters, index = np.unique(local // _QUARTER, return_inverse=True)
    moments = [datetime(1970, 1, 1, tzinfo=zone) + timedelta(minutes=15 * quarter) for quarter in quarters.tolist()]
    first, second = (
        np.array(
            [(moment.replace(fold=fold).utcoffset() or timedelta()).total_seconds() for moment in moments], np.int64
        )
        for fold in (0, 1)
    )
    return first[index] * SECOND, second[index] * SECOND


def to_utc(local: Times, cells: Cells, reading: Reading) -> Times:
    """Apply --timezone. The order of the rows tells the two passes through an autumn night's repeated hour apart."""
    if local[0] > local[-1]:
        return to_utc(local[::-1], cells[::-1], reading)[::-1]
    zone, steps = reading.options.timezone, np.diff(local, prepend=local[0] - 1)
    usual = np.median(steps[:100_000])
    if zone is None:
        set_back = (steps < -HOUR // 3) & (steps >= -HOUR) & (steps <= 2 * usual - HOUR) & (local % DAY < 4 * HOUR)
        if set_back.sum() == (steps < 0).sum():
            cause = "is an hour before the stamp next to it, as when summer time ends; name the zone with --timezone"
            reading.refuse(cells, set_back, cause, UsageError)
        reading.note("The stamps give no offset and were taken as UTC; --timezone changes that.")
    if zone is None or zone is UTC:
        return local
    first, second = _offsets(local, zone)
    twice = first > second
    set_back = twice & ((steps < -HOUR // 3) | ((steps == 0) & (usual > HOUR // 2)))
    return local - np.where(latest(set_back) > latest(~twice), second, first)
