"""Finding what separates a table's cells, and splitting by it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from delaycast.readers.cells import form_of
from delaycast.readers.numbers import is_blank, match_number
from delaycast.readers.reading import Reading
from delaycast.readers.stamps import match_stamp

MARK = "\x1f"
"""What stands between cells once a table is split."""

_SAMPLE = 30_000
_HINT = re.compile(r'\s{0,9}"?sep=([^\w"\n])"?[^\w\n]*$', re.IGNORECASE | re.MULTILINE)
# Spaces part cells, but not a date from its clock or a number from its unit.
_SPACES = re.compile(
    r"[ \t](?<=\S.)(?!(?<=\d )\d\d?:\d\d)(?!(?<=[Dd]ate )[Tt]ime\b)"
    r"[ \t]*+(?!(?:[AP]M|[mun]s|[kKMG]?(?:bit/s|[bB]/s|bps)|\(.{1,8}\))(?!\S))"
)


@lru_cache(maxsize=4096)
def content(form: str) -> Literal["blank", "number", "stamp", "text"]:
    return "blank" if is_blank(form) else "number" if match_number(form) else "stamp" if match_stamp(form) else "text"


def _rewrite(text: str, separator: str, reading: Reading) -> Iterator[str]:
    """Each row without its quotes, on as many lines as before, so that messages can name a line."""
    rows, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 0
    try:
        for row in rows:
            joined, extra = MARK.join(row), rows.line_num - line - 1
            if extra > 20 or (extra and separator in joined and re.search(r"\n[0-9].*\n[0-9]|\n$", joined)):
                raise csv.Error
            yield joined.replace("\n", " ") + "\n" * extra if extra else joined
            line = rows.line_num
    except csv.Error as error:
        raise reading.unreadable(f"line {line + 1} opens a quote that is not closed, or has a huge cell") from error


def split(text: str, separator: str, reading: Reading) -> str:
    """The text with MARK between its cells. An empty separator means a single column."""
    if separator == " ":
        return _SPACES.sub(MARK, text).replace('"', "")
    if not separator:
        return text.replace('"', "")
    # Often only the header has quotes, and the rest needs no parser.
    cut = max(text.find("\n", last), 0) or len(text) if (last := text.rfind('"')) >= 0 else 0
    return "\n".join(_rewrite(text[:cut], separator, reading)) + text[cut:].replace(separator, MARK)


def _cells(line: str, separator: str) -> list[str]:
    if separator in ("", " "):
        return (_SPACES.sub(MARK, line) if separator else line).replace('"', "").split(MARK)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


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


def find_separator(text: str, reading: Reading) -> str:
    if hint := _HINT.match(text):
        return hint[1]
    lines = [line for line in text[:_SAMPLE].split("\n")[:300] if line.strip()]
    forms = [form_of(line) for line in lines if not line.startswith("#") and re.search("[0-9]", line)]
    # Of those that do equally well the first wins, so that 1;2,5 is two cells.
    candidates = [mark for mark in "\t;|," if 2 * sum(mark in form for form in forms) >= len(forms)] + [""]
    spaced = [bool(_SPACES.search(form.strip())) for form in forms if "0" in form]
    candidates += [" "] * (sum(spaced) > max(1, len(spaced) / 2))
    scores = {mark: _score(forms, mark) for mark in candidates}
    best = max(candidates, key=lambda mark: scores[mark] * (0.9 if mark == " " else 1))
    if best == "," and scores[""] >= 0.9 * scores[best] and not _commas_separate(lines, reading):
        return ""
    return best
