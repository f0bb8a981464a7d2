"""A series from a CSV file or another table."""

import re

import numpy as np

from delaycast.readers import columns, labels, measures
from delaycast.readers.cells import Cells, Forms
from delaycast.readers.columns import Column
from delaycast.readers.numbers import in_one_unit, read_numbers
from delaycast.readers.quantities import words
from delaycast.readers.reading import Reading, counted, quote
from delaycast.readers.recording import Recording
from delaycast.readers.separators import content
from delaycast.readers.stamps import read_stamps
from delaycast.readers.table import Table, read_table
from delaycast.records import Bools

_EXPORT = "a delaycast export"
_FAILURES = {
    "lost timeout": r"1(?:\.0*)?|true|yes",
    "success ok reachable alive up": r"0(?:\.0*)?|false|no",
    "status state result": r".*(?:time(?:d ?)?out|fail|lost|unreach|down|error).*",
}
"""Names of columns that tell a loss from a reply, and what they then hold."""


def _stamp_forms(table: Table, times: list[Column]) -> Forms:
    cells = table.column(times[0].index)
    return (cells.beside(table.column(times[1].index)) if len(times) > 1 else cells).forms()


def _stamped_rows(table: Table, forms: Forms, value: Column, reading: Reading) -> Bools:
    """Rows of words are remarks, and a bad last row was cut off or is a total. Any other bad stamp is refused."""
    good = forms.spread([content(form) in ("number", "stamp") for form in forms.texts], bool)
    if len(good) > 3 and table.widths[-1] <= value.index < table.widths[-2] and (table.widths[:-1] > value.index).all():
        good[-1] = False
    if good.all():
        return good
    valued = ~good
    valued[~good] = _numeric(table[~good].column(value.index))
    cause = "is not a time stamp that delaycast knows; write it like 2026-01-31 14:05:00"
    garbled = forms.spread([form.strip()[:1] == "0" for form in forms.texts], bool) & ~good
    inside = np.arange(len(good)) < (len(good) - good[::-1].argmax() if good.any() else len(good))
    reading.refuse(forms.cells, (valued | garbled) & inside | (valued & garbled), cause)
    reading.refuse(forms.cells, ~good & ~good.any(), cause)
    rows = table.rows[~good].forms()
    skipped = table.rows.lines[~good][rows.spread([bool(re.search(r"\w", form)) for form in rows.texts], bool)]
    if len(skipped):
        reading.note(f"Skipped {counted(len(skipped), 'row')} without a whole stamp, from line {skipped[0]}.")
    return good


def _flagged_lost(table: Table, spare: list[Column]) -> Bools:
    lost = np.zeros(len(table.rows), bool)
    if any(column.words & {"sent", "transmitted"} for column in spare):
        return lost  # each row sums up several probes, and "lost" counts them
    for column in spare:
        for names, pattern in _FAILURES.items():
            if column.name.casefold() in names.split():
                texts, codes = table.column(column.index).distinct()
                if column.holds != "numbers" or column.numbers.max(initial=0) <= 1:
                    lost |= np.array([bool(re.fullmatch(pattern, text[:80], re.IGNORECASE)) for text in texts], bool)[
                        codes
                    ]
    return lost


def _own_rows(table: Table, value: Column, spare: list[Column], reading: Reading) -> Table:
    """Grafana gives each series a column and each stamp a row. Where stamps differ, an empty cell is no loss."""
    own = _numeric(value.cells)
    for column in spare:
        other = _numeric(column.cells) if column.holds == "numbers" else np.zeros(len(own), bool)
        if own.any() and other.sum() >= 3 and not (own & other).any() and not columns.is_beside(column.name):
            reading.note(f"Left out the rows of {quote(column.name)}, which has stamps of its own.")
            table = table[~_numeric(table.column(column.index))]
    return table


def _numeric(cells: Cells) -> Bools:
    forms = cells.forms()
    return forms.spread([content(form) == "number" for form in forms.texts], bool)


def _format(table: Table) -> str:
    if "_time" in table.names:
        return "InfluxDB CSV"
    if {"target", "actual", "lost", "forecast"} <= set(table.names):
        return _EXPORT
    return {"": "one column", "\t": "TSV", " ": "a table"}.get(table.separator, "CSV")


def read_tabular(text: str, reading: Reading) -> Recording:
    text, tags = labels.select_block(text, reading)
    options, table = reading.options, read_table(text, reading)
    every = columns.survey(table)
    wanted = options.column
    if wanted and labels.field_column(every) and columns.find_name(table.names, wanted) is None:
        wanted = None
    times = columns.time_columns(every)
    value = (
        every[table.names.index("_value")]
        if "_value" in table.names
        else columns.value_column(every, times, wanted, reading)
    )
    times = [column for column in times if column is not value]
    spare = [column for column in every if column is not value and column not in times]
    table, host, field, direction = labels.select(table, spare, times[-1] if times else None, reading)
    name, host = field or value.name, host or tags
    if options.host and not host and not set(words(options.host)) <= set(words(name)):
        raise reading.needs_flag(f"names no host {quote(options.host)}; leave out --host")

    if times:
        table = table if host else _own_rows(table, value, spare, reading)
        forms = _stamp_forms(table, times)
        rows = _stamped_rows(table, forms, value, reading)
        table, stamps = table[rows], read_stamps(forms[rows], times[0].name, reading)
    else:
        if len(every) > 1:
            filled = table.rows.forms()
            table = table[
                filled.spread([bool(re.search(r"[0*]|(?i:nan|time|lost)", form)) for form in filled.texts], bool)
            ]
        if not len(table.rows):
            raise reading.unreadable("has no rows of numbers")
        stamps = None
    forms = table.column(value.index).forms()
    numbers = read_numbers(forms, table.separator, reading, np.longdouble if options.counter else np.float64)
    if _format(table) == _EXPORT:
        name = "bit/s" if direction else "ms"
    values, unit = in_one_unit(forms, numbers, name, reading)
    return measures.to_recording(
        stamps,
        values,
        name,
        unit,
        reading,
        format=_format(table),
        host=host,
        direction=direction,
        failed=_flagged_lost(table, spare),
    )
