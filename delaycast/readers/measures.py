"""From a column's numbers to delay in ms or traffic in bit/s."""

from typing import NamedTuple

import numpy as np

from delaycast.errors import UsageError
from delaycast.readers import counters
from delaycast.readers.cells import Forms
from delaycast.readers.numbers import Numbers
from delaycast.readers.quantities import Unit, kind_in, parse_unit, unit_in
from delaycast.readers.reading import Reading, counted, quote
from delaycast.readers.recording import Times, Values
from delaycast.records import Floats
from delaycast.series import Kind
from delaycast.units import format_duration


class Measure(NamedTuple):
    kind: Kind
    unit: Unit | None
    """With a scale of 1 where the cells had units of their own and are scaled already."""
    guessed: bool
    """Nothing said what kind of values these are."""
    stated_rate: bool
    """The file itself says that they are rates."""


def _flag_unit(reading: Reading) -> Unit | None:
    spelt = reading.options.unit
    unit = parse_unit(spelt) if spelt else None
    if spelt and not unit:
        raise UsageError(f"--unit: {quote(spelt)} is not a unit; write it like us, ms, s, bit/s, Mbit/s, kB/s or bytes")
    return unit


def identify(forms: Forms, numbers: Numbers, name: str, directed: bool, reading: Reading) -> tuple[Measure, Floats]:
    """What the numbers are, by the units in the cells, the flags and the column's name; and the numbers in one unit."""
    options, values = reading.options, numbers.values
    flagged, named, in_cells = _flag_unit(reading), unit_in(name), set(filter(None, numbers.units))
    if not (flagged or in_cells) and name.istitle() and "Bps" in name.split():
        raise reading.needs_flag(f"{quote(name)} could be bits or bytes; give --unit bit/s or --unit B/s")
    unit = flagged or named
    if in_cells:
        usual = max(in_cells, key=lambda unit: forms.spread([own == unit for own in numbers.units], bool).sum())
        alien = [bool(own and (own.kind, own.amount) != (usual.kind, usual.amount)) for own in numbers.units]
        reading.refuse(forms.cells, forms.spread(alien, bool), "has a different kind of unit from the other cells")
        unit = unit if unit and unit.kind == usual.kind else None
        if len(in_cells) > 1 and not unit:
            bare = forms.spread([not own for own in numbers.units], bool) & (np.abs(values) > 0)
            reading.refuse(
                forms.cells, bare, "has no unit, and the other cells differ; give it with --unit", UsageError
            )
        values = values * forms.spread([(own or unit or usual).scale for own in numbers.units], np.float64)
        unit = named = usual._replace(scale=1.0)
    elif flagged and named and flagged != named:
        reading.note(f"The values were read as {options.unit}, though the column is called {quote(name)}.")

    said: Kind | None = options.kind or ("traffic" if options.counter or options.direction else None)
    if said and unit and unit.kind != said:
        origin = f"--unit {options.unit}" if flagged and not in_cells else "the file's unit"
        raise reading.needs_flag(
            f"the options ask for {said}, but {origin} is one of {unit.kind}; check --kind and --unit"
        )
    kind = said or (unit.kind if unit else "traffic" if directed else kind_in(name))
    if kind == "delay" and (options.counter or options.direction):
        raise reading.needs_flag("--counter and --direction are for traffic, not for --kind delay")
    return Measure(kind or "delay", unit, kind is None, bool(named and not named.amount)), values


def _refuse_counter(values: Floats, name: str, measure: Measure, reading: Reading) -> None:
    if reading.options.counter is None and counters.looks_cumulative(values, name):
        if not measure.stated_rate:
            raise reading.needs_flag(
                "the values keep rising, like a cumulative counter's; give --counter to take their rate, "
                "or --no-counter to read them as they are"
            )
        reading.note("The values keep rising, but their unit is a rate's; if they are a counter, give --counter.")


def to_delay(values: Floats, name: str, measure: Measure, reading: Reading) -> Values:
    if measure.guessed:
        _refuse_counter(values, name, measure, reading)
        reading.note("Nothing says what the values are, so they were taken as delay in ms; see --kind and --unit.")
    elif not measure.unit:
        reading.note("The values have no unit and were taken as ms; --unit changes that.")
    delays = (values * (measure.unit.scale if measure.unit else 1)).astype(np.float64)
    # Scripts write -1 or 0 for a loss. On a fast link, though, 0 is a time rounded down.
    replies = delays[delays > 0]
    marked = delays <= 0 if len(replies) and np.percentile(replies, 5) > 3 else delays < 0
    if marked.any():
        reading.note(f"Took {counted(marked.sum(), 'value')} of zero or less as lost.")
    return np.where(marked, np.nan, delays)


def to_traffic(
    times: Times, values: Floats, interval: float, name: str, measure: Measure, reading: Reading
) -> tuple[Times, Values]:
    unit = measure.unit
    if (values < 0).any() and not (values > 0).any():
        reading.note("All values are negative, as when a graph mirrors one direction; their size was taken.")
        values = np.abs(values)
    if negative := (values < 0).sum():
        reading.note(f"Took {counted(negative, 'negative value')} as unknown.")
        values = np.where(values < 0, np.nan, values)
    if reading.options.counter:
        times, values = counters.to_rates(times, values, reading)
    else:
        _refuse_counter(values, name, measure, reading)
        if unit and unit.amount:
            reading.note(
                f"Each value was taken as the amount moved in {format_duration(interval)}; "
                "if they are rates, give a --unit such as B/s."
            )
            values = values / interval
    if not unit:
        reading.note("The values have no unit; --unit gives them one.")
    return times, (values * (unit.scale if unit else 1)).astype(np.float64)
