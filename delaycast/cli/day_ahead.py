"""`delaycast traffic --day-ahead`."""

from datetime import datetime

from delaycast.cli import outlook, terminal
from delaycast.cli.chart import chart
from delaycast.cli.stores import Stores
from delaycast.errors import DelaycastError
from delaycast.query.day_ahead import Day, next_day, zone_named
from delaycast.records import DAY, SECOND
from delaycast.series import TRAFFIC
from delaycast.store import status
from delaycast.store.history import History
from delaycast.units import format_age, format_time, format_value, unix_microseconds


def answer(stores: Stores, interface: str, as_json: bool) -> None:
    known = False
    for db, found in stores.holding(interface, TRAFFIC):
        known, past, notes = True, History(db, TRAFFIC), status.current(db).notes
        days = [day for series in found if (day := next_day(db, past, series, notes, unix_microseconds()))]
        if days and as_json:
            shared = {"target": found[0].target, "source": days[0].source, "model": notes.model, "unit": TRAFFIC.unit}
            terminal.print_json(shared | {"directions": {day.series.direction: day.document() for day in days}})
        elif days:
            for place, day in enumerate(days):
                print("\n" * bool(place), end="")
                _show(day, notes.timezone)
        if days:
            return
    if known:
        raise DelaycastError(f"{interface} has no history yet; let the daemon poll it, or use `delaycast import`")
    raise stores.missing(interface, TRAFFIC)


def _show(day: Day, zone: str | None) -> None:
    start, series = int(day.ahead["time"][0]), day.series
    terminal.say(f"{series.title}: 24 hours from {format_time(start)}", bold=True)
    local = datetime.fromtimestamp(day.peak["time"] / SECOND, zone_named(zone))
    terminal.facts(
        [
            ("Peak", outlook.band(series, day.peak)),
            ("Peak hour", f"{format_time(int(day.peak['time']))} ({local:%A %H:%M %Z})"),
            ("Mean", format_value(series.metric, float(day.ahead["forecast"].mean()))),
        ]
    )
    before = (day.hours >= start - DAY) & (day.hours < start)
    offsets = (day.hours[before] - start) / SECOND, (day.ahead["time"] - start) / SECOND
    if drawn := chart(series.metric, offsets[0], day.means[before], offsets[1], day.ahead):
        print(drawn)
    facts = outlook.accuracy(series, day.scores, "the same hour the day before")
    if day.warming:
        facts.append(("Warming up", f"with {len(day.hours)} h of history at most, the curve is rough"))
    if (age := unix_microseconds() - int(day.hours[-1])) > DAY:
        facts.append(("Old history", f"the last sample is {format_age(age / SECOND)} old"))
    terminal.facts(facts)
