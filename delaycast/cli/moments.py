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
