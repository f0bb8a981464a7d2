"""Finding what separates a table's cells, and splitting by it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import pairwise

from delaycast.readers.cells import MARK, form_of
from delaycast.readers.reading import Reading
from delaycast.readers.stamps import content
from delaycast.readers.table.aligned import cells_of, split_aligned

_SAMPLE = 30_000
_HINT = re.compile(r'\s{0,9}"?sep=([^\w"\n])"?[^\w\n]*$', re.IGNORECASE | re.MULTILINE)


def _rewrite(data: bytes, separator: str, reading: Reading) -> Iterator[str]:
    """Each row without its quotes, on as many lines as before, so that messages can name a line."""
    rows, line = csv.reader(map(bytes.decode, io.BytesIO(data)), delimiter=separator, skipinitialspace=True), 0
    try:
        for row in rows:
            joined, extra = MARK.join(row), rows.line_num - line - 1
            if extra > 20 or (extra and separator in joined and re.search(r"\n[0-9].*\n[0-9]|\n$", joined)):
                raise csv.Error
            yield (joined.replace("\n", " ") if extra else joined) + "\n" * (extra + 1)
            line = rows.line_num
    except csv.Error as error:
        raise reading.unreadable(f"line {line + 1} opens a quote that is not closed, or has a huge cell") from error


def split(data: bytes, separator: str, reading: Reading) -> tuple[bytes, str]:
    """The table with a mark between its cells and nowhere else, and that mark. An empty separator means one column."""
    if separator == " ":
        return split_aligned(data, reading), MARK
    if not separator:
        return data.replace(b'"', b""), MARK
    if b'"' not in data and separator.isascii():
        return data, separator
    # Often only the header has quotes, and the rest needs no parser.
    cut = data.find(b"\n", last) + 1 or len(data) if (last := data.rfind(b'"')) >= 0 else 0
    marked = io.BytesIO()
    marked.writelines(map(str.encode, _rewrite(data[:cut], separator, reading)))
    return marked.getvalue() + data[cut:].replace(separator.encode(), MARK.encode()), MARK


def _cells(form: str, separator: str) -> list[str]:
    if separator in ("", " "):
        return [form[start:end].strip('"') for start, end in (cells_of(form) if separator else [(0, len(form))])]
    return next(csv.reader([form], delimiter=separator, skipinitialspace=True))


def _score(forms: list[str], separator: str) -> int:
    """How many digits end up in cells that are numbers or stamps."""
    cells = (cell for form in forms for cell in _cells(form, separator))
    return sum(cell.count("0") for cell in cells if content(cell) in ("number", "stamp"))


def _commas_separate(lines: list[str], reading: Reading) -> bool:
    """Every line is like 12,5: one number, or two?"""
    if reading.options.decimal:
        return reading.options.decimal == "point"
    numeric = [content(form_of(line)) == "number" for line in lines]
    above = lines[: numeric.index(True)] if any(numeric) else lines
    if above and not above[-1].startswith("#"):
        return "," in above[-1]
    firsts = [int(match[1]) for line in lines if (match := re.match(r"\s*([0-9]{1,19}),", line))]
    steady = {(b > a) - (b < a) for a, b in pairwise(firsts)} in ({1}, {-1}) and len(firsts) > 3
    return steady or min(firsts, default=0) > 1e9


def find_separator(data: bytes, reading: Reading) -> str:
    text = data[:_SAMPLE].decode(errors="ignore")
    if hint := _HINT.match(text):
        return hint[1]
    lines = [line for line in text.split("\n")[:300] if line.strip()]
    forms = [form_of(line) for line in lines if not line.startswith("#") and re.search("[0-9]", line)]
    # Of those that do equally well the first wins, so that 1;2,5 is two cells.
    candidates = [mark for mark in "\t;|," if 2 * sum(mark in form for form in forms) >= len(forms)] + [""]
    candidates += [" "] * (sum(len(cells_of(form)) > 1 for form in forms) > 1)
    scores = {mark: _score(forms, mark) for mark in candidates}
    best = max(candidates, key=lambda mark: scores[mark] * (0.9 if mark == " " else 1))
    if best == "," and scores[""] >= 0.9 * scores[best] and not _commas_separate(lines, reading):
        return ""
    return best
