"""Times as people read them: in the config's zone, or else in this machine's."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from delaycast.records import SECOND

_PARTS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def zone_named(name: str | None) -> tzinfo:
    """That time zone or, with no name, this machine's."""
    from tzlocal import get_localzone

    try:
        return ZoneInfo(name) if name else get_localzone()
    except (KeyError, ValueError, OSError):
        # A TZ such as JST-9 names no zone, but the C library knows its offset.
        return datetime.now(UTC).astimezone().tzinfo or UTC


def local(time: int, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(int(time) // SECOND, zone)


def format_day(moment: datetime) -> str:
    """
    >>> format_day(datetime(2027, 1, 3))
    'Sun 3 Jan 2027'
    """
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def format_clock(moment: datetime, layout: str = "%H:%M", *, beside: datetime | None = None) -> str:
    """With its zone's name if the clock shows that time twice, or was changed between it and the one `beside` it.

    >>> [format_clock(datetime(2026, 10, 25, hour, tzinfo=ZoneInfo("Europe/Berlin"))) for hour in (1, 2)]
    ['01:00', '02:00 CEST']
    """
    offsets = {one.utcoffset() for one in (moment, moment.replace(fold=1 - moment.fold), beside or moment)}
    return moment.strftime(layout + " %Z" * (len(offsets) > 1))


def format_moment(time: int, now: int, zone: tzinfo) -> str:
    """As short as its distance from now allows.

    >>> [format_moment(0, days * 86400 * SECOND, UTC) for days in (0, 2, 30, 400)]
    ['00:00', 'Thu 00:00', '1 Jan 00:00', '1 Jan 1970']
    """
    moment = local(time, zone)
    days = (local(now, zone).date() - moment.date()).days
    if 0 <= days < 6:
        return f"{moment:%a %H:%M}" if days else f"{moment:%H:%M}"
    return f"{moment.day} {moment:%b %H:%M}" if abs(days) < 300 else f"{moment.day} {moment:%b %Y}"


def format_length(seconds: float) -> str:
    """How long something lasted, in its two largest units.

    >>> format_length(8.4), format_length(252), format_length(7200), format_length(100_000)
    ('8 s', '4 min 12 s', '2 h', '1 d 3 h')
    """
    rest, parts = max(round(seconds), 0), list[tuple[int, str]]()
    for unit, size in _PARTS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count) or "0 s"
