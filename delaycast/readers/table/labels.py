"""Choosing one series from a table whose rows belong to several hosts, fields or directions."""

import re
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Ints
from delaycast.readers.cells import Cells
from delaycast.readers.quantities import direction_in, words
from delaycast.readers.reading import Reading, listing, quote
from delaycast.readers.recording import Direction
from delaycast.readers.table.columns import Column, choose_name, find_name
from delaycast.readers.table.layout import Table

_SERIES_WORDS = set(
    words(
        "host hostname target dest destination dst server url endpoint node site probe prb peer hop "
        "interface iface ifname ifdescr ifindex if device link instance series metric name tags measurement"
    )
)
_ADDRESS_WORDS = {"ip", "address", "addr"}
_BLOCK_TITLE = re.compile(rb"(?m)^(?:name: .*\n)?(?:tags| +Destination|(?i:host|target|interface)): (.*)$")
_FIELD_NAMES = ("_field", "field", "variable")


class Selection(NamedTuple):
    table: Table
    host: str | None = None
    field: str | None = None
    direction: Direction | None = None


def field_column(columns: list[Column]) -> Column | None:
    """The column that says what each row's value measures, as InfluxDB's _field does."""
    return next(
        (column for column in columns if column.name.casefold() in _FIELD_NAMES and column.holds == "text"), None
    )


def _distinct(cells: Cells) -> tuple[list[str], Ints]:
    """`export` puts an apostrophe before a name that a spreadsheet would take for a formula."""
    texts, codes = cells.distinct()
    return [re.sub(r"^'(?=[-=+@'])", "", text) for text in texts], codes


def _parts_series(column: Column, stamps: Cells | None, table: Table) -> bool:
    """Whether a column with a name that we do not know tells apart rows with the same stamp."""
    if stamps is None or column.holds != "text":
        return False
    texts, codes = table.column(column.index).distinct()
    if not 1 < len(texts) <= len(codes) // 2:
        return False
    moments = stamps.distinct()[1].astype(np.int64)
    repeats = len(moments) - moments.max() - 1
    return bool(
        repeats > len(moments) / 5 and len(moments) - len(np.unique(moments * len(texts) + codes)) < repeats / 10
    )


def _label_columns(table: Table, columns: list[Column], stamps: Cells | None) -> list[Column]:
    if "_time" in table.names:
        return [column for column in columns if column.name not in ("", "result", "table", "_start", "_stop")]
    named = [
        column
        for column in columns
        if (column.words & _SERIES_WORDS and column.holds == "text")
        or (
            column.holds == "numbers"
            and column.words & _SERIES_WORDS
            and column.words <= _SERIES_WORDS | {"id", "index"}
        )
    ]
    addresses = [
        column
        for column in columns
        if column.holds == "text"
        and (
            column.words & _ADDRESS_WORDS
            or all(re.fullmatch(r"|[\w-]*(?:[.:][\w-]*)+\w", text[:260]) for text in column.cells.texts())
        )
    ]
    # A name may resolve to several addresses, so these part series only where there is no name.
    chosen = named or addresses
    if all(len(column.cells.distinct()[0]) == 1 for column in chosen):
        chosen = (
            chosen + [column for column in columns if column not in chosen and _parts_series(column, stamps, table)][:1]
        )
    return chosen


def _choose_host(table: Table, labels: list[Column], reading: Reading) -> tuple[Table, str | None]:
    found = [_distinct(table.column(column.index)) for column in labels]
    # Where nothing answered, tools write a star for the address.
    own = [set(texts) - {"", "*"} for texts, _ in found]
    varying = [each for each, names in zip(found, own, strict=True) if len(names) > 1]
    fixed = [min(names) for names in own if len(names) == 1]
    wanted = reading.options.host
    if not varying or reading.options.one_series:
        if wanted and fixed:
            reading.choose_host([fixed])
        return table, " ".join(fixed) or None
    group = np.zeros(len(table.rows), np.int64)
    for texts, codes in varying:
        nameless = np.equal(texts, "*")[codes]
        reading.refuse(table.rows, nameless, "does not say which of the hosts it is about; save each host apart")
        _, first, group = np.unique(group * len(texts) + codes, return_index=True, return_inverse=True)
    series = [[texts[codes[row]] for texts, codes in varying] for row in first.tolist()]
    direction = reading.options.direction
    fitting = [at for at, labels in enumerate(series) if direction and direction_in(" ".join(labels)) == direction]
    fitting = fitting or list(range(len(series)))
    chosen = fitting[reading.choose_host([series[at] for at in fitting])]
    return table[group == chosen], " ".join(filter(None, series[chosen]))


def _choose_field(table: Table, column: Column, reading: Reading) -> tuple[Table, str]:
    fields, codes = table.column(column.index).distinct()
    wanted = reading.options.column
    if wanted is None or find_name(table.names, wanted) is not None:
        chosen = choose_name(dict(enumerate(fields)), "field", reading)
    elif (found := find_name(fields, wanted)) is None:
        raise reading.needs_flag(f"has no field {quote(wanted)}; --column takes {listing(fields)}")
    else:
        chosen = found
    return table[codes == chosen], fields[chosen]


def _choose_direction(table: Table, column: Column, reading: Reading) -> tuple[Table, Direction | None]:
    texts, codes = table.column(column.index).distinct()
    directions, wanted = [direction_in(text) for text in texts], reading.options.direction
    present = sorted({direction for direction in directions if direction})
    if not present:
        return table, None
    if wanted is None and len(present) > 1:
        raise reading.needs_flag("holds both directions; choose one with --direction in or --direction out")
    if wanted not in (None, *present):
        raise reading.needs_flag(f"holds only the direction {present[0]!r}; leave out --direction")
    wanted = wanted or present[0]
    return table[np.array([direction == wanted for direction in directions])[codes]], wanted


def select_block(data: bytes, reading: Reading) -> tuple[bytes, str | None]:
    """InfluxDB's shell, PowerShell and scripts print a table for each series, under a line that names it."""
    if not _BLOCK_TITLE.search(data[:5000]):
        return data, None
    pieces = _BLOCK_TITLE.split(data)
    titles = list(dict.fromkeys(pieces[1::2]))
    if len(titles) == 1 and not re.search(rb"tags: |Destination: ", data[:5000]):
        return data, None  # a mere title, which may name the machine that measured
    names = [title.decode().strip() for title in titles]
    chosen = 0 if reading.options.one_series else reading.choose_host([[name] for name in names])
    wanted = titles if reading.options.one_series else [titles[chosen]]
    # The other blocks leave their line ends, so that messages name the right line.
    blocks = zip([b"", *pieces[1::2]], pieces[::2], strict=True)
    return b"".join(block if title in wanted else b"\n" * block.count(b"\n") for title, block in blocks), names[chosen]


def select(table: Table, spare: list[Column], stamps: Column | None, title: str | None, reading: Reading) -> Selection:
    """`spare` holds the columns that are neither stamps nor values. `title` is from `select_block`."""
    field, direction = None, None
    directions = next((column for column in spare if column.words & {"direction", "dir"}), None)
    if fields := field_column(spare):
        table, field = _choose_field(table, fields, reading)
    others = [column for column in spare if column is not fields and column is not directions]
    labels = _label_columns(table, others, table.column(stamps.index) if stamps else None)
    table, host = (table, title) if title else _choose_host(table, labels, reading)
    if directions:
        table, direction = _choose_direction(table, directions, reading)
    return Selection(table, host, field, direction)
