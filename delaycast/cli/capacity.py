"""`delaycast capacity`: links, soonest full first."""

import math
import shutil
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores
from delaycast.records import DAY, SECOND
from delaycast.series import TRAFFIC
from delaycast.text import first_few, printable
from delaycast.units import format_share, format_value, unix_microseconds

if TYPE_CHECKING:
    from delaycast.query.link import Link

EXAMPLES = ["delaycast capacity", "delaycast capacity 'core/*' --json"]
_HEADINGS = ("LINK", "SPEED", "P95", "BUSIEST HOUR", "LAST WEEK", "LIMIT", "GROWTH/YEAR", "FULL")
_DROP_ORDER = ("LIMIT", "SPEED", "BUSIEST HOUR", "LAST WEEK")
_SOON, _OLD = 90 * DAY, 7 * DAY
_NO_DATE = {
    "over": "already over",
    "was_over": "was over until {last_over}",
    "may_grow": "may be growing; history too short",
    "too_far": "history too short to see that far",
    "no_speed": "speed unknown",
    "no_trend": "growth cannot be told from noise",
    "shrinking": "shrinking",
    "idle": "idle",
    "too_short": "history too short",
    "too_coarse": "history too coarse",
    "ended": "history ended {end}",
}


def capacity(
    pattern: Annotated[
        str | None, typer.Argument(help="Part of a name, a glob, a label's value or LABEL=VALUE.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """List links, soonest full first.

    A link is full when a typical week's busiest hour reaches its threshold, which is 80% of its speed unless the config
    gives another. It needs no daemon: imported history will do.
    """
    from delaycast.local_time import zone_named
    from delaycast.query.capacity import links
    from delaycast.query.configured import as_configured
    from delaycast.query.snapshot import matches
    from delaycast.store import catalog, status

    stores = Stores(config, state_dir)
    for db in stores:
        if series := [one for one in catalog.everything(db) if one.metric is TRAFFIC and matches(one, pattern)]:
            break
    else:
        raise stores.missing(pattern, TRAFFIC)
    zone = status.current(db).notes.timezone
    if stores.config:
        settings = stores.settings()
        series, zone = [as_configured(settings, one) for one in series], settings.timezone or zone
    now = unix_microseconds()
    found = links(db, series, now)
    if as_json:
        terminal.print_json({"targets": [link.document() for link in found]})
        return
    print("\n".join(_table(found, zone_named(zone), now)), end="\n\n")
    for line in _notes(found, zone_named(zone), now):
        terminal.say(line)


def _date(time: int | None, zone: tzinfo) -> str:
    return "" if time is None else f"{datetime.fromtimestamp(time / SECOND, zone):%Y-%m-%d}"


def _cells(link: "Link", zone: tzinfo, now: int) -> list[str]:
    speed, p95 = (format_value(TRAFFIC, rate) for rate in (link.series.speed, link.p95))
    loads = [
        format_value(TRAFFIC, rate) if math.isnan(link.series.speed) else format_share(rate / link.series.speed)
        for rate in (link.peak, link.last_week, link.threshold)
    ]
    growth = "-" if math.isnan(link.growth) else "seasonal" if link.state == "seasonal" else "none seen"
    if link.trending or link.state == "may_grow":
        growth = (f"{link.growth:+.0%}" if link.growth < 10 else ">999%") + "?" * (not link.trending)
    if link.full and link.state != "over":
        expected, earliest, latest = (_date(time, zone) for time in link.full)
        full = f"{expected} ({earliest} to {latest})" if latest else f"{expected} ({earliest} or later)"
        full = "by now, if it has gone on growing" if link.full.latest and link.full.latest <= now else full
    else:
        full = _NO_DATE[link.state].format(end=_date(link.end, zone), last_over=_date(link.last_over, zone))
    return [printable(link.series.title), speed, p95 + ("*" if _rough(link) else " "), *loads, growth, full]


def _of_length(seconds: int) -> str:
    """
    >>> _of_length(900), _of_length(3600), _of_length(7200)
    ('15-minute', 'hourly', '2-hour')
    """
    return (
        "hourly" if seconds == 3600 else f"{seconds / 60:.3g}-minute" if seconds % 3600 else f"{seconds // 3600}-hour"
    )


def _rough(link: "Link") -> bool:
    return link.p95_seconds > TRAFFIC.percentile_seconds


def _table(found: list["Link"], zone: tzinfo, now: int) -> list[str]:
    rows = [dict(zip(_HEADINGS, row, strict=True)) for row in (_HEADINGS, *(_cells(link, zone, now) for link in found))]
    rows[0]["P95"] += " "
    widths = {heading: max(len(row[heading]) for row in rows) for heading in _HEADINGS}
    for heading in _DROP_ORDER:
        if sum(widths.values()) + 2 * len(widths) - 2 > shutil.get_terminal_size((10_000, 0)).columns:
            del widths[heading]
    name_width, _ = widths.pop("LINK"), widths.pop("FULL")
    lines = []
    for row, link in zip(rows, [None, *found], strict=True):
        soon = link and link.full and link.full.expected < now + _SOON
        full = (
            terminal.paint(row["FULL"], "red" if link.state == "over" else "yellow") if link and soon else row["FULL"]
        )
        numbers = (row[heading].rjust(width) for heading, width in widths.items())
        lines.append("  ".join([row["LINK"].ljust(name_width), *numbers, full]))
    return [terminal.paint(lines[0], bold=True), *lines[1:]]


def _notes(found: list["Link"], zone: tzinfo, now: int) -> list[str]:
    from delaycast.forecast.growth import LEAST_WEEKS
    from delaycast.query.capacity import REACH

    def names(chosen: list["Link"]) -> str:
        return first_few(list(dict.fromkeys(link.series.target for link in chosen)), 3)

    states = {link.state for link in found}
    notes = [
        "FULL is when a typical week's busiest hour reaches the limit, with a 90% range. P95 is of the last 30 days.",
        "BUSIEST HOUR is that of a typical week now, and LAST WEEK that of the last seven days.",
    ]
    if lengths := sorted({link.p95_seconds for link in found if _rough(link)}):
        means = " or ".join(map(_of_length, lengths))
        notes.append(f"* From {means} means, where the history has no finer. That of 5-minute means is usually higher.")
    if blurred := [link for link in found if link.peak_seconds > 3600]:
        notes.append(f"The busiest hour is a mean over two hours, and so a little low, for {names(blurred)}.")
    if touched := [link for link in found if link.last_week >= link.threshold and link.state not in ("over", "ended")]:
        notes.append(f"Listed early for reaching the limit last week, which a typical week does not: {names(touched)}.")
    if seasonal := [link for link in found if link.state == "seasonal"]:
        notes.append(f"Over the limit in the last busy season, and dated by the next: {names(seasonal)}.")
    if stepped := [f"{link.series.title} near {_date(link.stepped, zone)}" for link in found if link.stepped]:
        notes.append(f"A step is not counted as growth: {first_few(stepped, 3)}.")
    if states & {"too_short", "too_far"}:
        notes.append(
            f"A date takes {LEAST_WEEKS} weeks of history, and is no further ahead than {REACH} times its length."
        )
    if "too_coarse" in states:
        notes.append(
            "Means over more than two hours show neither a busiest hour nor a percentile; import finer ones too."
        )
    if old := [
        f"{link.series.title} on {_date(link.end, zone)}" for link in found if link.end and link.end < now - _OLD
    ]:
        notes.append(f"Where the history has ended, the figures are those of its end: {first_few(old, 3)}.")
    if speedless := [link for link in found if math.isnan(link.threshold)]:
        notes.append(
            f'No speed is known for {names(speedless)}. Give speed = "1Gbit/s" under [traffic] or [[snmp]] in the '
            "config, or with `delaycast import FILE --speed 1Gbit/s`."
        )
    return notes
