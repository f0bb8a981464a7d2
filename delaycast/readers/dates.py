"""Calendar dates as people spell them, as days since 1970."""

import re
from datetime import date, datetime
from functools import cache

import numpy as np
from dateutil import parser

from delaycast.arrays import Ints
from delaycast.errors import UsageError
from delaycast.readers.cells import Cells
from delaycast.readers.reading import Reading
from delaycast.records import DAY

_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = [
    tuple(names.split())
    for names in (
        "jan january januar jän janv janvier ene enero gen gennaio janeiro januari янв января",
        "feb february februar fév févr février febrero febbraio fev fevereiro februari фев февраля",
        "mar march mär märz mrz mars marzo março mrt maart мар марта",
        "apr april avr avril abr abril aprile апр апреля",
        "may mai mayo mag maggio maio mei maj мая",
        "jun june juni juin junio giu giugno junho июн июня",
        "jul july juli juil juillet julio lug luglio julho июл июля",
        "aug august août ago agosto augustus авг августа",
        "sep sept september septembre septiembre set settembre setembro сен сентября",
        "oct october okt oktober octobre octubre ott ottobre out outubro окт октября",
        "nov november novembre noviembre novembro ноя ноября",
        "dec december dez dezember déc décembre dic diciembre dicembre dezembro дек декабря",
    )
]
_MONTH = rf"(?<![^\W\d])(?i:{'|'.join(name for names in _MONTHS for name in names)})(?![^\W\d])\.?"
_DAY = r"00?(?:st|nd|rd|th|\.)?"
DATE = (
    r"(?<![0.])(?:(?:0000|00?)(?P<mark>[-/.]) ?00?(?P=mark) ?(?:0000|00?)(?!0|\.0)"
    r"|0000 ?[年년] ?00? ?[月월] ?00? ?[日일]"
    rf"|(?:0000[-/ ])?{_MONTH}[-/ ] ?{_DAY}(?![0:])(?:,?[-/ ]0000(?!0))?"
    rf"|{_DAY}[-/ ]?{_MONTH}(?:,?[-/ ]?(?:0000|00(?!:))(?!0))?)"
)
"""A regular expression for the form of a date."""


class _Languages(parser.parserinfo):
    MONTHS = _MONTHS  # type: ignore[assignment]  # the stubs allow two or three names for a month


@cache
def _parser() -> parser.parser:
    return parser.parser(_Languages())


def _numeric(text: str, order: str) -> int | None:
    parts = re.findall(r"[0-9]+", text)
    if len(parts) == 1:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts[0]) == 4:
        order = "ymd"
    year, month, day = (int(parts[order.index(letter)]) for letter in "ymd")
    try:
        return (
            date(year if max(map(len, parts)) > 2 else year + (2000 if year < 70 else 1900), month, day).toordinal()
            - _EPOCH
        )
    except ValueError:
        return None


def _worded(text: str, today: int) -> tuple[int | None, bool]:
    """The day, and whether the year had to be supplied: the last one in which that date is not after tomorrow."""
    text = re.sub(r"(?<![0-9])[./]|[.](?![0-9])", " ", text)
    yearless = len(re.findall(r"[0-9]+", text)) == 1
    this_year = date.fromordinal(today + _EPOCH).year
    for year in range(this_year + 1, this_year - 8, -1):
        try:
            spelt = f"{text} {year}" if yearless else text
            day = _parser().parse(spelt, datetime.min).toordinal() - _EPOCH  # noqa: DTZ901
        except (ValueError, OverflowError):
            continue
        if not yearless or day <= today + 1:
            return day, yearless
    return None, yearless


def _order(cells: Cells, texts: list[str], reading: Reading) -> str:
    """The order of the fields in dates like 01/02/2026."""
    doubtful = np.array([bool(re.match(r"[0-9]{1,2}[-/.] ?[0-9]", text)) for text in texts])
    if reading.options.date_order or not doubtful.any():
        return reading.options.date_order or "ymd"
    cells, texts = cells[doubtful], [text for text, doubt in zip(texts, doubtful, strict=True) if doubt]
    short = not re.search(r"[0-9]{4}", texts[0])
    orders = ["dmy", "mdy", "ymd"] if short else ["dmy", "mdy"]
    readings = {order: [_numeric(text, order) for text in texts] for order in orders}
    possible = {order: sorted(day for day in days if day is not None) for order, days in readings.items()}
    most = max(map(len, possible.values()))
    possible = {order: days for order, days in possible.items() if len(days) == most}
    past = {order: days for order, days in possible.items() if days and days[-1] <= reading.options.end // DAY + 1}
    possible = past or possible
    if len(possible) > 1 and most > 1:
        # Measurements come on neighbouring days; the wrong order scatters them over months or years.
        near = {order: days for order, days in possible.items() if np.median(np.diff(days)) < 28}
        possible = near or possible
    if "dmy" in possible and "." in texts[0]:
        possible.pop("mdy", None)  # nobody who writes points puts the month first
    if len(possible) > 1:
        possible.pop("ymd", None)
    if len({tuple(days) for days in possible.values()}) > 1:
        differ = np.array([a != b for a, b in zip(readings["dmy"], readings["mdy"], strict=True)])
        cause = "could have the day or the month first; say which with --date-order dmy or --date-order mdy"
        reading.refuse(cells, differ, cause, UsageError)
    order = next(iter(possible))
    spelt = "/".join({"d": "day", "m": "month", "y": "year"}[letter] for letter in order)
    reading.note(f"Dates were read as {spelt}; --date-order changes that.")
    return order


def read_dates(cells: Cells, years: Ints, reading: Reading) -> Ints:
    """The day of each cell. `years` holds a year that stands apart from its date, as `date` prints it, or 0."""
    texts = [f"{text} {year}" if year else text for text, year in zip(cells.texts(), years.tolist(), strict=True)]
    order, days = _order(cells, texts, reading), []
    for text in texts:
        if re.search(r"[^\W\d年月日년월일]", text):
            day, yearless = _worded(text, reading.options.end // DAY)
            if yearless:
                reading.note("The dates have no year; it was taken from when the file was last written.")
        else:
            day = _numeric(text, order)
        days.append(day)
    hint = f" in the order {order}; see --date-order" if order != "ymd" else ""
    reading.refuse(cells, np.array([day is None for day in days]), "is not a date" + hint)
    return np.array(days, np.int64)
