"""Tables whose cells are set apart by spaces.

Nothing marks an empty cell or the end of a name, so a cell gets a name only by evidence: it stands under that name
alone, or the row has as many cells as the header has names. Any other row is refused.
"""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Ints
from delaycast.readers.cells import MARK, NOWHERE, Cells, Forms, Span, byte_span
from delaycast.readers.quantities import FAILURE, MS, units_in
from delaycast.readers.reading import Reading, quote
from delaycast.readers.stamps import content, find_stamp, part

_SAMPLE = 40
_MOST_HEADERS = 200
# A number keeps its unit, and a name too. `rrdtool fetch` puts a colon after each stamp.
_CELL = re.compile(
    r'"[^"]*"|^0{9,10}(?=:\s)|(?!:\s)\S+(?: (?:[muµn]?s|[kKMG]?i?(?:bits?/s(?:ec)?|[bB]/s|bps)|\(.{1,8}\))(?!\S))?'
)


class _Header(NamedTuple):
    names: list[Span]
    cut: Callable[[str], list[Span]]
    """What finds a row's cells. A date and a clock are two cells if they have a name each."""
    aligned: bool
    """Whether the rows stand under the names."""


@lru_cache(maxsize=4096)
def cells_of(form: str) -> list[Span]:
    """A stamp is one cell, whatever spaces it has."""
    if stamp := find_stamp(form):
        ends = ["minute", "second", "half", "zone", "east_minutes", "year" * (part(stamp, "date").count("0") < 3)]
        start, end = stamp.start(), max(stamp.end(name) for name in ends if part(stamp, name))
        form = form[:start] + form[start:end].replace(" ", "_") + form[end:]
    form = re.sub(r"(?<=-0) (?=00:00)", "_", form)
    return [cell.span() for cell in _CELL.finditer(form)]


def _kinds(form: str, cells: list[Span]) -> list[str]:
    return [content(form[start:end].strip('"')) for start, end in cells]


def _phrases(form: str) -> list[Span]:
    """The cells, with words that have one space between them as one."""
    cells, phrases = cells_of(form), list[Span]()
    for (start, end), (before, kind) in zip(cells, pairwise(["", *_kinds(form, cells)]), strict=True):
        joins = before == kind == "text" and form[phrases[-1][1] : start] == " "
        phrases.append((phrases.pop()[0] if joins else start, end))
    return phrases


def _words(form: str) -> list[Span]:
    return [word.span() for word in re.finditer(r"\S+", form)]


def _by_position(form: str, header: _Header) -> list[Span] | None:
    cells, placed, last = header.cut(form), [NOWHERE] * len(header.names), -1
    for (start, end), (before, kind) in zip(cells, pairwise(["", *_kinds(form, cells)]), strict=True):
        under = [at for at, name in enumerate(header.names) if start < name[1] and name[0] < end]
        if kind == before == "text" and under in ([], [last]):
            placed[last] = placed[last][0], end
        elif len(under) == 1 and under[0] > last:
            placed[last := under[0]] = start, end
        else:
            return None
    return placed


def _by_count(form: str, header: _Header) -> list[Span] | None:
    return next((cells for cells in (header.cut(form), _phrases(form)) if len(cells) == len(header.names)), None)


def _place(form: str, header: _Header) -> list[Span] | None:
    """A row's cell for each name."""
    if placed := (header.aligned and _by_position(form, header)) or _by_count(form, header):
        return placed
    # Words may be too few or too many, so long as that cannot have moved a number.
    cells = header.cut(form)
    kinds = _kinds(form, cells)
    if len(cells) < len(header.names):
        return None if "number" in kinds[1:] else cells
    moved = "number" in kinds[len(header.names) :] or "text text number" in " ".join(kinds)
    return None if moved else cells


def _as_header(form: str, rows: list[str]) -> _Header | None:
    """The way of reading a line as names that accounts for most of the rows below it, if any does."""
    words, first = cells_of(form), cells_of(rows[0])[0]
    texts, kinds = {form[start:end] for start, end in words}, _kinds(form, words)
    is_row = any(row[start:end] in texts for row in rows for start, end in cells_of(row) if "0" not in row[start:end])
    # sar begins its header with the time.
    if is_row or "blank" in kinds or FAILURE.search(form) or "stamp" in kinds[len(words) > 2 :]:
        return None
    ways = [_phrases(form), words]
    if first[1] <= words[0][0] or re.match(r'0+:\s|"0+"', rows[0]):
        ways += [[(0, min(first[1], words[0][0])), *names] for names in ways]
    headers = [_Header(names, cut, False) for cut in (cells_of, _words) for names in ways]
    fits = [[sum(bool(test(row, each)) for row in rows) for test in (_by_count, _by_position)] for each in headers]
    # By position alone, a name could be cut in two, so a way that the count bears out wins a tie.
    best = max(range(len(headers)), key=lambda way: (max(fits[way]), fits[way][0], -way))
    return headers[best]._replace(aligned=2 * fits[best][1] > len(rows)) if 2 * max(fits[best]) > len(rows) else None


def _find_headers(forms: Forms, numeric: Ints, reading: Reading) -> dict[int, _Header]:
    """By the code of their form. A header stands above the first row of numbers, or has an empty line above it."""
    empty, headers = ~forms.where(lambda form: re.search(r"\w", form)), {}
    opens = np.append(True, empty[:-1]) | (np.arange(len(empty)) < numeric[0])
    opens[numeric] = opens[numeric[-1] :] = False
    candidates = np.flatnonzero(opens & ~empty)
    for at in np.sort(candidates[np.unique(forms.codes[candidates], return_index=True)[1]])[:_MOST_HEADERS].tolist():
        below = numeric[numeric.searchsorted(at) :][:_SAMPLE]
        below = below[: max(1, below.searchsorted(candidates[candidates > below[0]].min(initial=len(empty))))]
        if header := _as_header(forms.texts[forms.codes[at]], [forms.texts[code] for code in forms.codes[below]]):
            headers[int(forms.codes[at])] = header
    above = forms.cells.text(int(candidates[0])) if len(candidates) and candidates[0] < numeric[0] else ""
    if not headers and not reading.options.unit and {unit for word in above.split() for unit in units_in(word)} - {MS}:
        raise reading.needs_flag(
            f"the names in {quote(above)} do not line up with the columns; give --column and --unit"
        )
    return headers


def _names(line: str, above: str, header: _Header) -> list[str]:
    """Where names repeat, the line above says what each is of, as ifstat's does."""
    names = [line[start:end].strip('"') for start, end in header.names]
    if len(set(names)) < len(names) and (groups := _phrases(above)):
        nearest = (min(groups, key=lambda group: abs(sum(group) - sum(name))) for name in header.names)
        names = [f"{above[start:end].strip('-')} {name}" for (start, end), name in zip(nearest, names, strict=True)]
    return ["time" if re.match(r"[0-9]+[:.][0-9]", names[0]) else names[0].strip(), *names[1:]]


def split_aligned(data: bytes, reading: Reading) -> bytes:
    """The table with MARK between its cells. Titles and remarks stay in one piece."""
    forms = Cells.split(data).forms()
    kinds = [[] if form.startswith("#") else _kinds(form, cells_of(form)) for form in forms.texts]
    numeric = np.flatnonzero(forms.spread(["number" in each for each in kinds], bool))
    if not len(numeric):
        return data
    usual = int(np.bincount(forms.codes[numeric]).argmax())
    numeric = numeric[
        forms.spread([each[:1] != ["text"] or kinds[usual][0] == "text" for each in kinds], bool)[numeric]
    ]
    headers = _find_headers(forms, numeric, reading) | {
        -1: _Header(cells_of(forms.texts[usual]), cells_of, "  " in forms.texts[usual])
    }

    @lru_cache(maxsize=1 << 16)
    def slices(code: int, under: int) -> list[slice] | None:
        form = forms.texts[code]
        if not re.search(r"[\w*]", form) or (
            kinds[code][:1] == ["text"] != kinds[usual][:1] and re.match(r"\D+: ", form)
        ):
            return []  # a rule, or averages
        cells = _place(form, headers[under]) if kinds[code] else None
        if cells is None and kinds[code][:1] == kinds[usual][:1]:
            return None
        return [slice(*byte_span(form, cell)) for cell in cells or [(0, len(form))]]

    marked, under, mark, begun = io.BytesIO(), -1, MARK.encode(), False
    rows = zip(forms.codes.data, pairwise(chain([b""], io.BytesIO(data))), strict=False)
    for at, (code, (above, line)) in enumerate(rows):
        if code in headers:
            under, begun = code, True
            line = MARK.join(_names(line.decode(), above.decode(), headers[code])).encode()
        elif (cuts := slices(code, under)) is not None:
            line, begun = mark.join([line[cut] for cut in cuts]), begun or at == numeric[0]
        elif begun and at < numeric[-1]:
            raise reading.unreadable(
                f"line {at + 1}: nothing shows which column each cell of {quote(line.decode().strip())} is in; "
                "write NaN in empty cells, or separate the cells with commas or tabs"
            )
        marked.write(line.rstrip(b"\n") + b"\n")
    return marked.getvalue().replace(b'"', b"")
