"""A series from a CSV file or another table."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np

from delaycast.arrays import Bools
from delaycast.readers import zones
from delaycast.readers.cells import Cells, Forms
from delaycast.readers.measures import to_recording
from delaycast.readers.numbers import in_one_unit, read_numbers
from delaycast.readers.quantities import FAILURE, kind_in, words
from delaycast.readers.reading import Reading, quote
from delaycast.readers.recording import Recording, Times
from delaycast.readers.stamps import content, read_stamps
from delaycast.readers.table import columns, labels
from delaycast.readers.table.columns import Column
from delaycast.readers.table.layout import Table, find_table
from delaycast.readers.table.partial_loss import partial_loss
from delaycast.readers.table.status import flagged_lost
from delaycast.text import counted

_EXPORT = "a delaycast export"
_ZONE_NAMES = ("tz", "timezone", "time_zone", "utc_offset")
_SAR_BANNER = re.compile(rb"Linux \S+ \(\S+\)\s+(\S+)")


def _numeric(cells: Cells) -> Bools:
    return cells.forms().where(lambda form: content(form) == "number")


def _note_skipped(rows: Cells, lacking: str, reading: Reading) -> None:
    skipped = rows.lines[rows.forms().where(lambda form: re.search(r"\w", form))]
    if len(skipped):
        reading.note(f"Skipped {counted(len(skipped), 'row')} without {lacking}, from line {skipped[0]}.")


def _stamped_rows(table: Table, forms: Forms, value: Column, reading: Reading) -> Bools:
    """Rows of words are remarks, and a bad last row was cut off or is a total. Any other bad stamp is refused."""
    good = forms.where(lambda form: content(form) in ("number", "stamp"))
    if len(good) > 3 and table.widths[-1] <= value.index < table.widths[-2] and (table.widths[:-1] > value.index).all():
        good[-1] = False
    if good.all():
        return good
    valued = ~good
    valued[~good] = _numeric(table[~good].column(value.index))
    cause = "is not a time stamp that delaycast knows; write it like 2026-01-31 14:05:00"
    garbled = forms.where(lambda form: form.strip()[:1] == "0") & ~good
    inside = np.arange(len(good)) < (len(good) - good[::-1].argmax() if good.any() else len(good))
    reading.refuse(forms.cells, (valued | garbled) & inside | (valued & garbled), cause)
    reading.refuse(forms.cells, ~good & ~good.any(), cause)
    _note_skipped(table.rows[~good], "a whole stamp", reading)
    return good


def _unstamped_rows(table: Table, value: Column, reading: Reading) -> Bools:
    """A row without a value is a sample only if it has another number, or says that it is missing."""

    def is_sample(form: str) -> bool:
        cells = form.split(table.mark)
        whole = len(cells) > value.index and re.search(r"(?i)nan|n/a|\*|lost", cells[value.index])
        return bool(whole or FAILURE.search(" ".join(words(form))) or "number" in map(content, cells))

    good = _numeric(table.column(value.index))
    good[~good] = table.rows[~good].forms().where(is_sample)
    if not good.any():
        raise reading.unreadable("has no rows of numbers")
    _note_skipped(table.rows[~good], "a value", reading)
    return good


def _banner_dates(data: bytes) -> Cells | None:
    """sar gives the date only in the line above each day."""
    if not _SAR_BANNER.search(data[:1000]):
        return None
    starts, ends = np.array([banner.span(1) for banner in _SAR_BANNER.finditer(data)]).T
    return Cells(data, starts, ends, np.asarray(Cells.split(data).starts.searchsorted(starts, "right")))


def _is_offset(table: Table, index: int) -> bool:
    return bool(re.fullmatch(r"[-+][0-9]{2}:?[0-9]{2}|[A-Z]{3,4}", table[:1].column(index).text(0)))


def _dated(table: Table, times: list[Column], value: Column, data: bytes, reading: Reading) -> tuple[Table, Times]:
    """The offset from UTC may stand in the stamps' name, or in a column of its own."""
    if not reading.options.timezone and (east := zones.offset_in(times[0].name)):
        reading = replace(reading, options=replace(reading.options, timezone=east))
    parts = [column.index for column in times]
    parts += [at for at, name in enumerate(table.names) if name.casefold() in _ZONE_NAMES and _is_offset(table, at)]
    forms = reduce(Cells.beside, map(table.column, parts)).forms()
    rows = _stamped_rows(table, forms, value, reading)
    return table[rows], read_stamps(forms[rows].pruned(), times[0].name, reading, _banner_dates(data))


def _own_rows(table: Table, value: Column, spare: list[Column], reading: Reading) -> Table:
    """Grafana gives each series a column and each stamp a row. Where stamps differ, an empty cell is no loss."""
    own = _numeric(value.cells)
    for column in spare:
        other = _numeric(column.cells) if column.holds == "numbers" else np.zeros(len(own), bool)
        if own.any() and other.sum() >= 3 and not (own & other).any() and not columns.is_beside(column.name):
            reading.note(f"Left out the rows of {quote(column.name)}, which has stamps of its own.")
            table = table[~_numeric(table.column(column.index))]
    return table


def _format(table: Table) -> str:
    if "_time" in table.names:
        return "InfluxDB CSV"
    if {"target", "actual", "lost", "forecast"} <= set(table.names):
        return _EXPORT
    return {"": "one column", "\t": "TSV", " ": "a table"}.get(table.separator, "CSV")


def read_table(data: bytes, reading: Reading) -> Recording:
    data, title = labels.select_block(data, reading)
    options, table = reading.options, find_table(data, reading)
    every, format = columns.survey(table), _format(table)
    wanted = options.column
    if wanted and labels.field_column(every) and columns.find_name(table.names, wanted) is None:
        wanted = None
    times = columns.time_columns(every)
    if "_value" in table.names:
        value = every[table.names.index("_value")]
    else:
        value = columns.value_column(every, times, wanted, reading)
    times = [column for column in times if column is not value]
    spare = [column for column in every if column is not value and column not in times]
    table = table.having(value.index)
    table, host, field, direction = labels.select(table, spare, times[-1] if times else None, title, reading)
    name = ("bit/s" if direction else "ms") if format == _EXPORT else field or value.name
    if options.host and not host and not set(words(options.host)) <= set(words(name)):
        raise reading.needs_flag(f"names no host {quote(options.host)}; leave out --host")

    stamps = None
    if times:
        table, stamps = _dated(table if host else _own_rows(table, value, spare, reading), times, value, data, reading)
    elif len(every) > 1:
        table = table[_unstamped_rows(table, value, reading)]
    forms = table.column(value.index).forms()
    if options.counter and (rounded := forms.where(lambda form: re.search(r"[.,]0{1,5}[eE]", form))).mean() > 0.5:
        reading.refuse(
            forms.cells, rounded, "has lost the digits that a counter's rise is in; save it as a whole number"
        )
    numbers = read_numbers(forms, table.separator, reading, np.longdouble if options.counter else np.float64)
    values, unit = in_one_unit(forms, numbers, name, reading)
    failed = flagged_lost(table, spare, values, unit.scale if unit else 1)
    of_delay = (options.kind or (unit.kind if unit else kind_in(name))) != "traffic"
    loss = partial_loss(table, spare, np.where(failed, np.nan, values), reading) if of_delay else None
    del table, forms
    return to_recording(
        stamps, values, name, unit, reading, format=format, host=host, direction=direction, failed=failed, loss=loss
    )
