"""A report's figures as people read them, alike in the terminal and in the HTML file."""

import math
from datetime import tzinfo

import numpy as np

from delaycast.incidents.incident import Incident
from delaycast.local_time import format_clock, format_day, format_length, local
from delaycast.query.report.figures import NOTABLE_LOSS, Figures, Hour
from delaycast.query.report.report import Report
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import TRAFFIC
from delaycast.units import format_size, format_value

DELAYS = ("p50", "p95", "p99", "Max")
_NEGLIGIBLE_GAP = 5
"""Seconds. The newest samples are always still on their way to the store."""
_WORST_HOURS = 5


def percent(share: float) -> str:
    """A share that is not all or nothing never looks it.

    >>> [percent(share) for share in (0, 0.00001, 0.0123, 0.5, 0.9999, 1, 4.6, math.nan)]
    ['0%', '<0.01%', '1.23%', '50.0%', '>99.9%', '100%', '460%', '-']
    """
    if math.isnan(share) or share == 0 or share >= 1:
        return "-" if math.isnan(share) else f"{share:.0%}"
    return "<0.01%" if share < 1e-4 else ">99.9%" if share > 0.999 else f"{share:.{2 if share < 0.1 else 1}%}"


def availability(share: float) -> str:
    """Rounded down, so that it never flatters.

    >>> availability(0.9999999), availability(0.75), availability(1)
    ('99.999%', '75.000%', '100%')
    """
    return f"{min(math.floor(share * 1e5 + 1e-6), 99_999) / 1e5:.3%}" if 0 < share < 1 else percent(share)


def unmeasured(found: Figures) -> float:
    return 0 if found.unmeasured_seconds < _NEGLIGIBLE_GAP and found.measured_seconds else found.unmeasured


def length(seconds: float) -> str:
    """
    >>> length(0.25), length(2.5), length(240)
    ('0.25 s', '2.5 s', '4 min')
    """
    return f"{seconds:.2g} s" if seconds < 9.5 else format_length(seconds)


def moment(time: int, zone: tzinfo, clock: str = "%H:%M") -> str:
    return f"{format_day(local(time, zone))} {format_clock(local(time, zone), clock)}"


def span(since: int, until: int, zone: tzinfo) -> str:
    """
    >>> from datetime import UTC
    >>> span(0, 3600 * SECOND, UTC), span(0, 20 * SECOND, UTC)
    ('Thu 1 Jan 1970 00:00 to 01:00', 'Thu 1 Jan 1970 00:00:00 to 00:00:20')
    >>> span(SECOND, 24 * HOUR + SECOND, UTC)
    'Thu 1 Jan 1970 00:00 to Fri 2 Jan 1970 00:00'
    """
    start, end = local(since, zone), local(until, zone)
    clock = "%H:%M:%S" if until - since < 600 * SECOND else "%H:%M"
    first, last = format_clock(start, clock, beside=end), format_clock(end, clock, beside=start)
    same_day = end.date() == start.date() or until - since <= HOUR
    return f"{format_day(start)} {first} to {'' if same_day else format_day(end) + ' '}{last}"


def offsets(since: int, until: int, zone: tzinfo) -> str:
    """What a reader elsewhere needs to find a time in their own logs.

    >>> from zoneinfo import ZoneInfo
    >>> offsets(1_767_225_600 * SECOND, 1_798_761_600 * SECOND, ZoneInfo("Europe/Berlin"))
    'CET is UTC+01:00, CEST is UTC+02:00'
    """
    moments = (local(time, zone) for time in (*range(max(since, until - 400 * DAY), until, 7 * DAY), until))
    names = {moment.isoformat()[-6:]: moment.tzname() or "" for moment in moments if moment.utcoffset()}
    return ", ".join(f"{name} is " * name.isalpha() + f"UTC{offset}" for offset, name in names.items())


def ending(made: Report, incident: Incident, zone: tzinfo) -> str:
    if incident.end is None:
        return "not yet" if made.stopped is None else "not known"
    start, end = local(incident.start, zone), local(incident.end, zone)
    return f"{end.day} {end:%b} " * (end.date() != start.date()) + format_clock(end, "%H:%M:%S", beside=start)


def lasted(made: Report, incident: Incident) -> str:
    return "at least " * (incident.end is None) + length((made.known_until(incident) - incident.start) / SECOND)


def _milliseconds(value: float) -> str:
    """With the digits that `format_value` gives it."""
    value = round(value, 5)
    return (
        "-" if math.isnan(value) else f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2 + (value < 1)}f}"
    )


def _marked(found: Figures, row: dict[str, str]) -> dict[str, str]:
    """With a star on each figure that leaves out some of the measured time."""
    names = "Available", "Outages", "p50", "p95", "p99", "of speed", "95th percentile"
    starred = (*(names if found.starred else ()), *(("Loss", "Max") if found.averaged else ()))
    return {name: cell + "*" * (name in starred and cell[-1] not in "-*") for name, cell in row.items()}


def host(found: Figures) -> dict[str, str]:
    """By their columns' headings. Delays are in ms."""
    row = {
        "Host": found.series.target,
        "Available": availability(found.availability),
        "Outages": "-" if math.isnan(found.outages) else f"{found.outages:,.0f}",
        "Loss": percent(found.loss),
        **{name: _milliseconds(getattr(found, name.lower())) for name in DELAYS},
        "No data": percent(unmeasured(found)),
    }
    return _marked(found, row)


def interface(found: Figures) -> dict[str, str]:
    sign, p95 = ("≈ ", found.rough.p95) if found.rough else ("", found.p95)
    row = {
        "Interface": found.series.title,
        "Volume": format_size(found.volume_bytes),
        "p95": sign + format_value(TRAFFIC, p95),
        "of speed": percent(p95 / found.series.speed),
        "Peak": format_value(TRAFFIC, found.peak),
        "No data": percent(unmeasured(found)),
    }
    return _marked(found, row)


def summary(found: Figures) -> dict[str, str]:
    """The main figures with their units, for a series that stands alone."""
    metric, way = found.series.metric, found.series.direction
    if metric.counts_losses:
        row = host(found)
        own = {name: row[name] for name in ("Available", "Outages", "Loss")}
        own |= {name: format_value(metric, getattr(found, name.lower())) for name in DELAYS}
    else:
        row = interface(found)
        own = {f"Volume {way}": row["Volume"], "95th percentile": row["p95"], "Peak": row["Peak"]}
        own["Speed"] = format_value(metric, found.series.speed)
    return _marked(found, own) | {"Not measured": row["No data"]}


def hour(found: Figures, one: Hour) -> str:
    """What was bad about it."""
    metric = found.series.metric
    if not metric.counts_losses:
        return f"mean {format_value(metric, one.mean)}, peak {format_value(metric, one.max)}"
    parts = [f"down {length(one.down_seconds)}"] if one.down_seconds > 0 else []
    parts += [f"{percent(one.loss)} lost"] if one.loss > 0 else []
    name, delay = ("mean", one.mean) if math.isnan(one.p95) else ("p95", one.p95)
    return ", ".join(parts + [f"{name} {format_value(metric, delay)}"] * (not math.isnan(delay)))


def worst_hours(made: Report) -> list[tuple[Figures, Hour]]:
    """The hosts' worst hours: those of the one host, or else the very worst of each of the first few."""
    hosts = [one for one in made.hosts if one.worst_hours]
    if len(hosts) == 1:
        return [(hosts[0], one) for one in hosts[0].worst_hours]

    def badness(found: Figures) -> tuple[float, float]:
        worst = found.worst_hours[0]
        lossy = worst.loss >= NOTABLE_LOSS or worst.down_seconds > 0
        return worst.loss * (worst.end - worst.start) if lossy else 0, float(np.nan_to_num(worst.p95 - found.p50))

    return [(one, one.worst_hours[0]) for one in sorted(hosts, key=badness, reverse=True)[:_WORST_HOURS]]
