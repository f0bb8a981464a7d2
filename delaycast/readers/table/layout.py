"""The header and the data rows of a table, without the titles, notes and totals around them."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from delaycast.arrays import Bools, Ints
from delaycast.readers.cells import Cells, compact, form_of, positions
from delaycast.readers.quantities import FAILURE, parse_unit
from delaycast.readers.reading import Reading, quote
from delaycast.readers.stamps import content
from delaycast.readers.table.separators import find_separator, split
from delaycast.text import counted

_HEAD = 400
_MAX_COLUMNS = 20_000
_TOTALS = re.compile(
    r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt|average|avg|mean|median|min|max|count|итого|合计):?[ 0-9.,]*"
)


@dataclass(frozen=True)
class Table:
    names: list[str]
    """Empty strings where there is no header."""
    rows: Cells
    separator: str
    mark: str
    """What stands between the cells in `rows`."""
    marks: Ints
    """Where every cell but a row's last one ends."""
    first_mark: Ints
    widths: Ints
    layouts: Ints
    """For each header in the file, where it puts each of `names`."""
    layout: Ints
    """For each row, the header that it stands under."""

    def __getitem__(self, rows: Ints | Bools | slice) -> "Table":
        rows = compact(rows)
        first_mark, widths, layout = self.first_mark[rows], self.widths[rows], self.layout[rows]
        return replace(self, rows=self.rows[rows], first_mark=first_mark, widths=widths, layout=layout)

    def column(self, index: int) -> Cells:
        place = self.layouts[self.layout, index]
        rows, at = self.rows, self.first_mark + place
        starts = np.where(place == 0, rows.starts, self.marks.take(at - 1, mode="clip") + 1)
        ends = np.where(place >= self.widths - 1, rows.ends, self.marks.take(at, mode="clip"))
        return Cells(rows.data, np.where(place < self.widths, starts, ends), ends, rows.lines)

    def having(self, index: int) -> "Table":
        """Without the rows whose header lacks this column."""
        return self[(self.layouts[:, index] < _MAX_COLUMNS)[self.layout]]

    def row(self, index: int) -> list[str]:
        text = self.rows.data[self.rows.starts[index] : self.rows.ends[index]].decode()
        return [cell.strip() for cell in text.split(self.mark)]

    def sample(self) -> "Table":
        """Rows from the start and from all over, few enough to look at every column."""
        count, most = len(self.rows), max(20, min(500, 50_000 // len(self.names)))
        return self[np.union1d(np.arange(min(count, most)), np.linspace(0, count - 1, most).astype(np.int64))]


def _contents(row: list[str]) -> list[str]:
    return [content(form_of(cell)) for cell in row]


def _is_header(row: list[str], width: int) -> bool:
    kinds = _contents(row)
    named = len(row) - kinds.count("blank")
    enough = len(row) >= width - ("number" not in kinds) and named >= max(
        min(width, 2) - (len(row) == width and not row[0]), width // 2
    )
    return enough and "stamp" not in kinds and kinds.count("text") > 0 and not row[0].startswith(("```", "sep="))


def _find_data(head: list[list[str]], reading: Reading) -> tuple[int, int, int]:
    """The first data row, the usual width, and a column by which to know a data row."""
    kinds = [[] if row[0].startswith("#") else _contents(row) for row in head]
    places = Counter((at, kind) for row in kinds for at, kind in enumerate(row) if kind in ("number", "stamp"))
    if not places:
        raise reading.unreadable("has no rows of numbers, and no lines that delaycast knows as ping's")
    key, kind = max(places, key=lambda place: (places[place] * (3 if place[1] == "stamp" else 1), -place[0]))
    width = Counter(len(row) for row in kinds if kind in row[key : key + 1]).most_common(1)[0][0]
    for at, row in enumerate(kinds):
        if len(row) > key and row[key] == kind and len(row) >= min(width, 2):
            if kind == "stamp" and "number" in row:
                return at, width, key
            # "Interval,60" above the header is not the first row.
            later = next((i for i in range(at, min(at + 12, len(head))) if width > 1 and _heads(head, kinds, i)), None)
            if later is None or any(_heads(head, kinds, i) for i in range(at) if head[i] == head[later]):
                return at, width, key
            if any(len(kinds[i]) == width and kinds[i] == kinds[later + 1] for i in range(at, later)):
                return at, width, key
    return next(at for at, row in enumerate(kinds) if kind in row[key : key + 1]), width, key


def _heads(head: list[list[str]], kinds: list[list[str]], at: int) -> bool:
    """Whether a row is all words, with something below it."""
    worded = kinds[at].count("text") >= 2 and not {"number", "stamp"} & set(kinds[at])
    return at + 1 < len(head) and worded and not FAILURE.search(" ".join(head[at][1:]))


def _find_header(above: list[list[str]], width: int) -> tuple[int, list[str]]:
    """The header's row and names, with the units from a row below it; the number of rows if there is none."""
    units: list[str] = []
    for at in reversed(range(len(above))):
        row = above[at]
        if not re.search(r"\w", "".join(row)):
            continue
        spelt = [cell.strip("()[]") for cell in row]
        words = [cell for cell in spelt if content(form_of(cell)) != "blank" and cell not in ("%", "UTC")]
        if not units and words and all(map(parse_unit, words)) and at and _is_header(above[at - 1], width):
            units = spelt
        elif _is_header(row, width) and (len(row) >= width or not row[0].startswith("#")):
            names = [row[0].lstrip("# "), *row[1:]]
            units += [""] * len(names)
            return at, [
                f"{name} ({unit})" if parse_unit(unit) else name for name, unit in zip(names, units, strict=False)
            ]
        elif any(cell for cell in row[1:]) and not row[0].startswith("#"):
            break
    return len(above), []


def _align(table: Table, key: int) -> Table:
    """Drop repeats of the header. InfluxDB starts a new table wherever the columns change."""
    name, rows = table.names[key], table.rows
    if not name or len(table.names) == 1:
        return table
    hits = [match.start() for match in re.compile(re.escape(name.encode())).finditer(rows.data, int(rows.starts[0]))]
    starts = np.zeros(len(rows), bool)
    names, layouts = list(table.names), {tuple(table.names): 0}
    chosen = [0]
    for at in np.unique(np.searchsorted(rows.starts, hits, "right") - 1).tolist():
        row = table.row(at)
        if name in row and not row[0].startswith("#") and (tuple(row) in layouts or len(layouts) < 100):
            starts[at] = True
            chosen.append(layouts.setdefault(tuple(row), len(layouts)))
    names += dict.fromkeys(cell for row in layouts for cell in row if cell and cell not in table.names)
    places = [
        [
            row.index(cell) if cell in row and number else at if at < len(row) and not number else _MAX_COLUMNS
            for at, cell in enumerate(names)
        ]
        for number, row in enumerate(layouts)
    ]
    layout = np.array(chosen, np.int8)[np.cumsum(starts, dtype=np.int32)]
    return replace(table, names=names, layouts=np.array(places, np.int32), layout=layout)[~starts]


def _drop_remarks(table: Table, reading: Reading) -> Table:
    """Without comments, rows that hold nothing, and totals."""
    rows = table.rows
    first_bytes = np.frombuffer(rows.data, np.uint8).take(rows.starts, mode="clip")
    keep = rows.ends - rows.starts >= table.widths
    odd = np.flatnonzero(keep & np.isin(first_bytes, list(b"#` \t")))
    forms = rows[odd].forms()
    # A spreadsheet's errors, such as #N/A, are values.
    remark = re.compile(r"\s*(?:$|```|#(?![A-Z/0]+[!?A](?:\s|$)))")
    keep[odd] = ~forms.where(remark.match)
    if len(table.names) == 1 and (holes := int((~keep[: len(keep) - keep[::-1].argmax()]).sum())):
        reading.note(f"Skipped {counted(holes, 'empty line')}; write NaN for a sample that is missing.")
    table = table[keep]
    end = len(table.rows)
    for at in range(end - 1, max(end - 10, 0), -1):
        row = table.row(at)
        if "stamp" in _contents(row):
            break
        # The word must stand where a number does, or it may be the name of a field.
        cells = zip(row, _contents(table.row(0)), strict=False)
        end = at if any(_TOTALS.fullmatch(cell) and usual != "text" for cell, usual in cells) else end
    if end < len(table.rows):
        reading.note(f"Skipped the totals from line {table.rows.lines[end]} on.")
    return table[:end]


def _check_widths(table: Table, width: int, reading: Reading) -> None:
    """A row with cells that no column has was probably split inside a number."""
    wide = table[(table.widths > width) & (table.layout == 0)]
    rows = wide.rows
    forms = Cells(rows.data, wide.marks[wide.first_mark + width - 1], rows.ends, rows.lines).forms()
    spilt = forms.where(lambda form: content(form.split(table.mark)[1]) == "number")
    if spilt.any():
        at = int(spilt.argmax())
        raise reading.unreadable(
            f"line {rows.lines[at]}: {quote(table.separator.join(wide.row(at)))} has more than {width} cells; "
            "a number with a comma in it needs quotes, or semicolons between the cells"
        )


def _hop_names(above: list[list[str]], width: int) -> list[str]:
    """PingPlotter has no header, but a numbered list of the hops that its columns are of."""
    hops = [row for row in above if row[0].isdecimal()]
    if [row[0] for row in hops] != [str(hop) for hop in range(1, width)]:
        return []
    return ["time", *(" ".join(row[1:]).strip(" -") for row in hops)]


def find_table(data: bytes, reading: Reading) -> Table:
    separator = find_separator(data, reading)
    data, mark = split(data, separator, reading)
    rows, marks = Cells.split(data), positions(data, mark.encode())
    filled = rows.ends > rows.starts
    first_mark = np.searchsorted(marks, rows.starts).astype(np.int32)
    widths = np.diff(first_mark, append=np.int32(len(marks) - 1)) + 1
    if widths.max() > _MAX_COLUMNS:
        raise reading.unreadable(
            f"line {widths.argmax() + 1} has more than {_MAX_COLUMNS:,} cells; put one sample on a line"
        )
    layouts, layout = np.zeros((1, 0), int), np.zeros(len(rows), np.int8)
    table = Table([], rows, separator, mark, marks, first_mark, widths, layouts, layout)

    shown = np.flatnonzero(filled)[: max(30, min(_HEAD, 200_000 // int(widths.max())))]
    head = [table.row(at) for at in shown.tolist()]
    first, width, key = _find_data(head, reading)
    header_row, names = _find_header(head[:first], min(width, len(head[first]) + 1))
    if width == 1:
        # With one column, a loss at the start looks like a header.
        while first and re.fullmatch(r"(?i)nan|n/?a|null|[-*]|lost|(?:request )?time(?:d )?out\.?", head[first - 1][0]):
            first -= 1
        header_row, names = _find_header(head[:first], width)
    elif names:
        below = (at for at in range(header_row + 1, first) if {"number", "stamp"} & set(_contents(head[at])))
        first = next(below, first)
    else:
        names = _hop_names(head[:first], width)
    spare = len(names) or width
    names += [""] * (width - len(names)) * ("_time" not in names)
    table = replace(table, names=names, layouts=np.arange(len(names), dtype=np.int32)[None])[int(shown[first]) :]
    table = _drop_remarks(_align(table, min(key, len(names) - 1)), reading)
    if not len(table.rows):
        raise reading.unreadable("has no rows of numbers")
    if separator == ",":
        _check_widths(table, spare, reading)
    return table
