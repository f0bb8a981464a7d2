"""Times as people type them after --since and --until."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo

from delaycast.errors import UsageError
from delaycast.records import SECOND
from delaycast.units import parse_duration, unix_microseconds

_RECENT = re.compile(r"(today|yesterday)? *(?:(\d\d?):(\d\d)(?::(\d\d))?)?")
_UNIX_SECONDS = re.compile(r"[12]\d{9}")


def parse_moment(flag: str, text: str, zone: tzinfo | None = None) -> int:
    """Unix microseconds, from a time or from a duration before now. A time with no offset is in `zone`, or else UTC."""
    now = unix_microseconds()
    with suppress(ValueError, OverflowError):
        return round(_time(text.strip(), datetime.fromtimestamp(now / SECOND, zone or UTC)).timestamp() * SECOND)
    try:
        return now - round(parse_duration(text) * SECOND)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}, or give a time like 22:00, yesterday or 2027-01-31T12:00Z") from None


def _time(text: str, now: datetime) -> datetime:
    """A time of day alone is the last time that the clock showed it.

    >>> now = datetime(2027, 1, 4, 8, tzinfo=UTC)
    >>> [f"{_time(text, now):%d %H:%M}" for text in ("22:00", "7:30", "Yesterday", "yesterday 7:30", "1799000000")]
    ['03 22:00', '04 07:30', '03 00:00', '03 07:30', '03 18:13']
    """
    if _UNIX_SECONDS.fullmatch(text):
        return datetime.fromtimestamp(int(text), UTC)
    if text and (recent := _RECENT.fullmatch(text.lower())):
        day, (hour, minute, second) = recent[1], (int(part or 0) for part in recent.groups()[1:])
        today = datetime.combine(now.date(), time(hour, minute, second), now.tzinfo)
        earlier = day == "yesterday" or (not day and today.timestamp() > now.timestamp())
        return today - timedelta(days=earlier)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or now.tzinfo)


def parse_range(since: str, until: str | None, zone: tzinfo, dashes: str = "--") -> tuple[int, int]:
    """--since and --until, which is now unless it is given. A range is cut to the years from 1970 until now."""
    now, start = unix_microseconds(), parse_moment(f"{dashes}since", since, zone)
    end = now if until is None else parse_moment(f"{dashes}until", until, zone)
    if start >= now:
        raise UsageError(f"{dashes}since {since} is not in the past")
    if start < end <= 0:
        raise UsageError(f"{dashes}until {until} is before 1970, where history begins")
    if start >= end:
        raise UsageError(f"{dashes}until {until} is not after {dashes}since {since}")
    return max(start, 0), min(end, now)
