"""Times as people type them after --since and --until."""

from datetime import UTC, datetime, tzinfo

from delaycast.errors import UsageError
from delaycast.records import SECOND
from delaycast.units import parse_duration, unix_microseconds


def parse_moment(flag: str, text: str, zone: tzinfo | None = None) -> int:
    """Unix microseconds, from a duration before now or from a time. One with no offset is in `zone`, or else UTC."""
    try:
        return unix_microseconds() - round(parse_duration(text) * SECOND)
    except ValueError as error:
        try:
            moment = datetime.fromisoformat(text)
            return round(moment.replace(tzinfo=moment.tzinfo or zone or UTC).timestamp() * SECOND)
        except (ValueError, OverflowError):
            raise UsageError(f"{flag}: {error}, or give a time like 2027-01-31T12:00Z") from None


def parse_range(since: str, until: str | None, zone: tzinfo, dashes: str = "--") -> tuple[int, int]:
    """--since and --until, which is now unless it is given. A range is cut to the years from 1970 until now."""
    start, now = parse_moment(f"{dashes}since", since, zone), unix_microseconds()
    end = now if until is None else parse_moment(f"{dashes}until", until, zone)
    if start >= now:
        raise UsageError(f"{dashes}since {since} is not in the past")
    if max(start, 0) >= end:
        raise UsageError(f"{dashes}until {until} is not after {dashes}since {since}")
    return max(start, 0), min(end, now)
