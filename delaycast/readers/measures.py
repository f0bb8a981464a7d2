"""From the numbers in a table or on a server to delay in ms or traffic in bit/s."""

import re
from dataclasses import replace

import numpy as np

from delaycast import periods
from delaycast.arrays import Bools, Floats
from delaycast.errors import UsageError
from delaycast.readers import counters, spacing
from delaycast.readers.quantities import Unit, direction_in, kind_in, parse_unit, stated_unit
from delaycast.readers.reading import Reading, quote
from delaycast.readers.recording import LONGEST_SAMPLE, Direction, PartialLoss, Recording, Rounds, Times, Values
from delaycast.series import Kind
from delaycast.text import counted
from delaycast.units import format_duration, format_share

_SUMMARY = re.compile(r"(?i)(?<![a-z])(?:mean|avg|average|median|p[0-9]{2})(?![a-z])")


def unit_of(name: str, reading: Reading, usual: Unit | None = None) -> Unit | None:
    """The unit of bare numbers: that of --unit, else the `usual` one of their source, else that in their name."""
    spelt = reading.options.unit
    try:
        named = usual or stated_unit(name)
    except ValueError as doubt:
        if not spelt:
            raise reading.needs_flag(f"{quote(name)} {doubt}; give the values' unit with --unit") from None
        named = None
    flagged = parse_unit(spelt) if spelt else named
    if spelt and not flagged:
        raise UsageError(f"--unit: {quote(spelt)} is not a unit; write it like us, ms, s, bit/s, Mbit/s, kB/s or bytes")
    if named and flagged != named:
        reading.note(f"The values were read as {spelt}, though they are called {quote(name)}.")
    return flagged


def _kind(name: str, unit: Unit | None, directed: bool, reading: Reading) -> Kind | None:
    options = reading.options
    if options.kind == "delay" and (options.counter or options.direction):
        raise reading.needs_flag("--counter and --direction are for traffic, not for --kind delay")
    said: Kind | None = options.kind or ("traffic" if options.counter or options.direction else None)
    if said and unit and unit.kind != said:
        raise reading.needs_flag(
            f"the options ask for {said}, but the unit is one of {unit.kind}; check --kind and --unit"
        )
    return said or (unit.kind if unit else "traffic" if directed else kind_in(name))


def _refuse_counter(values: Floats, name: str, unit: Unit | None, reading: Reading) -> None:
    if reading.options.counter is None and counters.looks_cumulative(values, name):
        if not unit or unit.amount or reading.options.unit:
            raise reading.needs_flag(
                "the values keep rising, like a cumulative counter's; give --counter to take their rate, "
                "or --no-counter to read them as they are"
            )
        reading.note("The values keep rising, but their unit is a rate's; if they are a counter, give --counter.")


def _delays(values: Floats, unit: Unit | None, reading: Reading) -> Values:
    delays = np.multiply(values, unit.scale if unit else 1, dtype=np.float64, casting="unsafe")
    # Scripts write -1 or 0 for a loss. On a fast link, though, 0 is a time rounded down.
    marked = delays < 0
    if (delays == 0).any() and (delays > 0).any() and np.percentile(delays[delays > 0], 5) > 3:
        marked = delays <= 0
    if marked.any():
        reading.note(f"Took {counted(marked.sum(), 'value')} of zero or less as lost.")
    delays[marked] = np.nan
    return delays


def _rates(
    times: Times, values: Floats, interval: float, spans: Floats, name: str, unit: Unit | None, reading: Reading
) -> Values:
    if (values < 0).any() and not (values > 0).any():
        reading.note("All values are negative, as when a graph mirrors one direction; their size was taken.")
        values = np.abs(values)
    if negative := (values < 0).sum():
        reading.note(f"Took {counted(negative, 'negative value')} as unknown.")
        values = np.where(values < 0, np.nan, values)
    if reading.options.counter:
        values = counters.to_rates(times, values, reading)
    else:
        _refuse_counter(values, name, unit, reading)
        if unit and unit.amount:
            reading.note(
                f"Each value was taken as the amount moved in {format_duration(interval)}; "
                "if they are rates, give a --unit such as B/s."
            )
            values = values / np.where(spans, spans, interval)
    if not unit:
        reading.note("The values have no unit; --unit gives them one.")
    return (values * (unit.scale if unit else 1)).astype(np.float64)


def _with_loss(series: Recording, shares: Floats, size: int, reading: Reading) -> Recording:
    shares = np.where(np.isnan(series.values), 1, shares)
    reading.note(f"Each row is a round of {size} probes. Of all probes, {format_share(shares.mean())} were lost.")
    if not series.averaged:
        return replace(series, rounds=Rounds(size, shares * size, series.values[:, None]))
    means = periods.of_means(series.times, series.interval, series.values)
    means["loss"] = shares
    return replace(series, archives=means)


def to_recording(
    times: Times | None,
    values: Floats,
    name: str,
    unit: Unit | None,
    reading: Reading,
    *,
    format: str,
    host: str | None = None,
    direction: Direction | None = None,
    failed: Bools | None = None,
    loss: PartialLoss | None = None,
) -> Recording:
    """The series in numbers that may be in any order. `name` is their column's, metric's or query's.

    `unit` comes from `unit_of`. `failed` marks the probes that were lost, whatever their number.
    """
    options, stamped = reading.options, times is not None
    said = _kind(name, unit, direction is not None, reading)
    kind = said or options.likely_kind
    if kind == "delay" and failed is not None and failed.any():
        values = np.where(failed, np.nan, values)
    times = spacing.invent_times(len(values), reading) if times is None else times
    rows = spacing.in_order(times, values, kind, reading)
    times, values = times[rows], values[rows]
    spans = spacing.coarser_spans(times, LONGEST_SAMPLE) if kind == "traffic" and not options.counter else np.zeros(1)
    interval = spacing.usual_interval(times[spans == 0] if spans.any() else times, reading)
    if not said:
        taken = "delay in ms" if kind == "delay" else kind
        reading.note(f"Nothing says what the values are, so they were taken as {taken}; see --kind and --unit.")
    if kind == "delay":
        if not said:
            _refuse_counter(values, name, unit, reading)
        elif not unit:
            reading.note("The values have no unit and were taken as ms; --unit changes that.")
        times, values = spacing.untied(times), _delays(values, unit, reading)
    else:
        values = _rates(times, values, interval, spans, name, unit, reading)
        own = direction or direction_in(name) or direction_in(host or "")
        if own and options.direction not in (None, own):
            reading.note(f"The direction was taken as {options.direction}, though the names suggest {own}.")
        direction = options.direction or own
    assumed = kind == "delay" and not unit
    series = Recording(times, values, kind, interval, stamped, assumed or bool(unit), direction, format)
    if options.counter:
        # A rate has the time of its second reading, unless that could put much of it in the wrong hour.
        series = replace(series, times=times[:-1] if series.sparse else times[1:])
    elif spans.any():
        own, means = spans == 0, periods.of_means(times[spans > 0], 0, values[spans > 0])
        means["seconds"] = spans[spans > 0].round()
        reading.note(f"{counted(len(means), 'row')} further apart than the rest are taken as means over that long.")
        series = replace(series, times=times[own], values=values[own], archives=periods.known(means))
    elif kind == "delay" and series.sparse and _SUMMARY.search(name):
        series = replace(series, averaged=True)
    if loss and kind == "delay":
        series = _with_loss(series, loss.shares[rows], loss.size, reading)
    return replace(series, name=host or name or None, notes=reading.notes, unit_assumed=assumed)
