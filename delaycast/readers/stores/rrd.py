"""What an RRD's data sources mean, for SmokePing, MRTG, Cacti and LibreNMS. Its finest archive gives the values."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.periods import Period
from delaycast.readers.quantities import Unit, parse_unit
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Direction, Recording, Rounds, Times, Values
from delaycast.readers.stores.rrd_format import Archive, Rrd, is_rrd, parse
from delaycast.records import SECOND
from delaycast.text import first_few
from delaycast.units import format_duration, format_share, format_time

__all__ = ["is_rrd", "read_rrd"]

_BYTES, _SECONDS, _MS = Unit("traffic", 8.0), Unit("delay", 1e3), Unit("delay", 1.0)
_LARGEST = 1e18
_MOST_ZEROS = 0.1


class _Source(NamedTuple):
    """A data source, and what is known of it."""

    name: str
    tool: str = ""
    unit: Unit | None = None
    direction: Direction | None = None


_LAYOUTS: dict[tuple[str, ...], list[_Source]] = {
    ("median", "loss", "ping1"): [_Source("median", "SmokePing", _SECONDS)],
    ("avg", "xmt", "rcv", "max"): [_Source("avg", "LibreNMS", _MS)],
    **{
        (inbound, outbound): [_Source(inbound, tool, _BYTES, "in"), _Source(outbound, tool, _BYTES, "out")]
        for tool, inbound, outbound in (
            ("MRTG", "ds0", "ds1"),
            ("Cacti", "traffic_in", "traffic_out"),
            ("LibreNMS", "INOCTETS", "OUTOCTETS"),
        )
    },
}
"""The data sources by which a tool is known, and those among them that are series."""
_LONE_PING = _Source("ping", "LibreNMS", _MS)


def read_rrd(data: bytes, reading: Reading, parse: Callable[[bytes], Rrd] = parse) -> Recording:
    try:
        rrd = parse(data)
    except ValueError as error:
        raise reading.unreadable(str(error)) from None
    reading.check_count(sum(len(archive.rows) for archive in rrd.archives), "rows")
    if reading.options.counter:
        raise reading.needs_flag("is an RRD, which holds rates and never counters; leave out --counter")
    chosen = _choose(rrd, reading)
    found = [series for source in chosen if (series := _recording(rrd, source, _unit(source, reading)))]
    if not found:
        names = " or ".join(source.name for source in chosen)
        raise reading.unreadable(f"has no known value of {names} in any archive of averages")
    if len(found) == 1:
        return found[0]
    return replace(
        found[0], reverse=found[1], notes=[*found[0].notes, "It has both directions; --direction picks one."]
    )


def _choose(rrd: Rrd, reading: Reading) -> list[_Source]:
    names, column, direction = list(rrd.sources), reading.options.column, reading.options.direction
    known = next((sources for marks, sources in _LAYOUTS.items() if set(marks) <= set(names)), [])
    known = [_LONE_PING] if names == [_LONE_PING.name] else known
    if column is None and known:
        return [source for source in known if None in (direction, source.direction) or direction == source.direction]
    if column is None and len(names) > 1:
        raise reading.needs_flag(
            f"is an RRD of an unknown layout; give --unit, and --column with one of {first_few(names, 24, repr)}"
        )
    column = column or names[0]
    alike = (name for place, name in enumerate(names, 1) if column.lower() in (name.lower(), str(place)))
    if not (name := column if column in names else next(alike, None)):
        raise reading.needs_flag(f"has no data source {column!r}; --column takes one of {first_few(names, 24, repr)}")
    source = next((source for source in known if source.name == name), _Source(name))
    return [source._replace(direction=direction or source.direction)]


def _unit(source: _Source, reading: Reading) -> Unit:
    """An RRD turns whatever it counts into a rate, so bytes are bytes a second."""
    given, kind = reading.options.unit, reading.options.kind
    if not (unit := source.unit if given is None else parse_unit(given)):
        cause = f"does not say what {source.name!r} is in" if given is None else f"cannot be read in {given!r}"
        raise reading.needs_flag(f"{cause}; give --unit, such as s, ms, B/s or bit/s")
    if source.unit and unit.kind != source.unit.kind:
        raise reading.needs_flag(f"holds {source.tool}'s {source.unit.kind}, which is not measured in {given}")
    if kind not in (None, unit.kind):
        raise reading.needs_flag(f"holds {unit.kind}, not {kind}")
    return unit


class _Rows:
    """One archive's rows, as one series."""

    def __init__(self, rrd: Rrd, archive: Archive, source: _Source, unit: Unit) -> None:
        self.steps, self.seconds = archive.steps, rrd.step * archive.steps
        # A row is stamped with the end of its period, and the newest is the last that had ended by the last update.
        self.starts: Times = (rrd.updated // self.seconds + np.arange(-len(archive.rows), 0)) * self.seconds * SECOND
        sound = (archive.rows >= 0) & (archive.rows < _LARGEST) & (self.starts >= 0)[:, None]
        columns = dict(zip(rrd.sources, np.where(sound, archive.rows, np.nan).T, strict=True))
        self.values: Values = columns[source.name] * unit.scale
        self.highest, self.loss = self.values, np.full(len(self.values), np.nan)
        self.pings: Values | None = None
        if source.tool == "SmokePing":
            pings = [column for name, column in columns.items() if name.removeprefix("ping").isdigit()]
            self.pings = np.column_stack(pings) * unit.scale
            self.highest, self.loss = np.fmax.reduce(self.pings, axis=1), (columns["loss"] / len(pings)).clip(0, 1)
        elif source.tool == "LibreNMS" and unit.kind == "delay":
            self.highest = columns.get("max", self.loss) * unit.scale
            if "xmt" in columns:
                self.loss = (1 - columns["rcv"] / np.where(columns["xmt"], columns["xmt"], np.nan)).clip(0, 1)
            elif self.steps == 1:
                self.loss = np.where(np.isnan(self.values), np.nan, self.values == 0)
            self.highest[self.highest == 0] = np.nan
            # It writes 0 ms for a round without a reply, and those zeros drag down the mean of a lossy period.
            self.values[(self.values == 0) | (self.loss > _MOST_ZEROS)] = np.nan

    def periods(self, maxima: "_Rows | None") -> NDArray[Period]:
        made = periods.of_means(self.starts, self.seconds, self.values)
        made["loss"] = self.loss
        if maxima:
            made["peak"][-len(maxima.highest) :] = maxima.highest[-len(made) :]
        return periods.known(made)


def _archives(rrd: Rrd, function: str, source: _Source, unit: Unit) -> dict[int, _Rows]:
    """The longest archive of each resolution, finest first. A row of one step is the same whatever its function."""
    found = {
        archive.steps: archive
        for archive in sorted(rrd.archives, key=lambda archive: (archive.steps, len(archive.rows)))
        if archive.function == function
        or (archive.steps == 1 and archive.function in ("AVERAGE", "MIN", "MAX", "LAST"))
    }
    return {steps: _Rows(rrd, archive, source, unit) for steps, archive in found.items()}


def _recording(rrd: Rrd, source: _Source, unit: Unit) -> Recording | None:
    maxima, averages = _archives(rrd, "MAX", source, unit), _archives(rrd, "AVERAGE", source, unit).values()
    held = [(rows, found) for rows in averages if len(found := rows.periods(maxima.get(rows.steps)))]
    # A row without a value is a loss only where the tool says that most of it was lost. Otherwise it is unknown.
    usable = (
        (rows, ~np.isnan(rows.values) | (rows.loss >= (0.5 if rows.pings is not None else 1))) for rows, _ in held
    )
    finest, kept = next(((rows, kept) for rows, kept in usable if kept.any()), (None, np.zeros(0, bool)))
    if finest is None:
        return None
    if unit.kind == "traffic":
        kept[kept.argmax() : len(kept) - kept[::-1].argmax()] = True
    notes, rounds = [], None
    if finest.pings is not None and finest.steps == 1:
        size, loss = finest.pings.shape[1], np.nan_to_num(finest.loss[kept])
        rounds = Rounds(size, loss * size, finest.pings[kept])
        notes.append(
            f"Each is the median of a round of {size} pings. Of all pings, {format_share(loss.mean())} were lost."
        )
    if source.tool == "MRTG" and rrd.sources[source.name] == "GAUGE" and unit is _BYTES:
        notes.append("This gauge is taken to be in bytes a second, as MRTG draws it; --unit says otherwise.")
    recording = Recording(
        times=finest.starts[kept],
        values=finest.values[kept],
        kind=unit.kind,
        interval=float(finest.seconds),
        stamped=True,
        unit_known=True,
        direction=source.direction if unit.kind == "traffic" else None,
        format=f"{source.tool} RRD".strip(),
        name=source.name,
        notes=notes,
        averaged=unit.kind == "traffic" or finest.steps > 1 or source.tool == "LibreNMS",
        rounds=rounds,
    )
    if coarser := [(rows, found) for rows, found in held if rows is not finest]:
        lengths = ", ".join(format_duration(rows.seconds) for rows, _ in coarser)
        first = min(int(found["time"][0]) for _, found in coarser)
        notes.append(f"Its other archives hold means over {lengths}, back to {format_time(first)}.")
    archives = (found for rows, found in held if rows is not finest or recording.coarse)
    return replace(recording, archives=periods.distinct(*archives))
