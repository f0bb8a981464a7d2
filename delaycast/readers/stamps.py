"""Time stamps as Unix microseconds."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from delaycast.arrays import Floats, run_starts
from delaycast.readers import zones
from delaycast.readers.cells import NOWHERE, Cells, Forms, Span
from delaycast.readers.dates import DATE, read_dates
from delaycast.readers.numbers import is_blank, match_number, read_numbers
from delaycast.readers.quantities import units_in, words
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Times
from delaycast.records import DAY, HOUR, SECOND
from delaycast.units import format_duration

Matches: TypeAlias = list[re.Match[str]]

_AFTERNOON = r"[Pp]\.? ?[Mm]\b\.?|下午|午後|오후"
_HALF = rf"[Aa]\.? ?[Mm]\b\.?|上午|午前|오전|{_AFTERNOON}"
_TAIL = (
    r"(?:[.,](?P<fraction>0{1,9})(?!0| bytes))?"
    rf"(?: ?(?P<half>{_HALF}))?"
    r"(?: ?(?P<zone>Z|UTC?|[A-Z]{2,4}T|M(?:ES?Z|SK)|WIB|[A-Z]ST)(?![A-Za-z]))?"
    r"(?: ?(?P<sign>[-+])(?P<east>00?)(?::?(?P<east_minutes>00))?(?![0.]| bytes))?"
)
_STAMP = re.compile(
    # Without a date before it, a clock must stand clear of what could be the rest of an IPv6 address.
    rf"(?:(?P<date>{DATE})[^0=]{{1,14}}?|(?<![\w:.]))(?:(?P<early_half>{_HALF}) ?)?"
    r"(?P<hour>00?)(?(date)[-:.]|:)(?P<minute>00)(?:(?(date)[-:.]|:)(?P<second>00))?(?!0|:[0a-f:]{1,4}:|::)"
    rf"{_TAIL}(?: (?P<year>0000)(?![0.]| bytes))?"
)
_COMPACT = re.compile(rf"(?<!0)(?P<date>0{{8}})[-T_ ](?P<hour>00):?(?P<minute>00):?(?P<second>00)(?!0){_TAIL}")
_DIGITS = re.compile(r"\s*(?P<date>0{8})(?P<hour>00)(?P<minute>00)(?P<second>00)?\s*")
_DATE_ALONE = re.compile(rf"(?P<date>{DATE})")
_UNIX = re.compile(r"\s*(?P<whole>0{9,19})(?:[.,](?P<fraction>0*))?\s*")
_MAX_DATES = 40_000
_YEAR_2020, _YEAR_2200, _DECADES = 18_262 * DAY, 84_006 * DAY, 19 * 365 * DAY
_SPREADSHEET_1970 = 25_569


def find_stamp(form: str) -> re.Match[str] | None:
    """A clock reading, with or without a date, anywhere in the form of a line."""
    return _COMPACT.search(form) or _STAMP.search(form) if len(form) < 400 and "00" in form else None


def match_stamp(form: str) -> re.Match[str] | None:
    """A date, a clock reading or both, with nothing beside it but a weekday or the name of a zone."""
    match = (find_stamp(form) or _DATE_ALONE.search(form)) if len(form) < 80 and "0" in form else None
    if not match or not re.fullmatch(r"\W*(?:[^\W\d]{1,10}\W+)?", form[: match.start()]):
        return None
    return match if re.fullmatch(r"\W*(?:[^\W\d]{1,5}\W*|[(\[][^0]*)?", form[match.end() :]) else None


@lru_cache(maxsize=4096)
def content(form: str) -> Literal["blank", "number", "stamp", "text"]:
    return "blank" if is_blank(form) else "number" if match_number(form) else "stamp" if match_stamp(form) else "text"


def part(match: re.Match[str], name: str) -> str:
    return match.groupdict().get(name) or ""


def _spans(matches: Matches, name: str) -> list[Span]:
    return [match.span(name) if part(match, name) else NOWHERE for match in matches]


def _clock(forms: Forms, matches: Matches, reading: Reading) -> Times:
    """Microseconds since midnight."""
    hour, minute, second = (forms.digits(_spans(matches, name), np.int32) for name in ("hour", "minute", "second"))
    cut = forms.spread([bool(part(match, "fraction")) and not part(match, "second") for match in matches], bool)
    reading.refuse(forms.cells, cut, "has lost its date and hour; have the spreadsheet show them, and save it again")
    reading.refuse(forms.cells, (hour > 24) | (minute > 59) | (second > 60), "is not a time of day")
    halves = [part(match, "half") or part(match, "early_half") for match in matches]
    if any(halves):
        afternoon = forms.spread([bool(re.match(_AFTERNOON, half)) for half in halves], bool)
        hour = np.where(forms.spread(halves, bool) & (hour <= 12), hour % 12 + np.int32(12) * afternoon, hour)
    billionths = forms.digits(_spans(matches, "fraction"), np.int32)
    billionths *= forms.spread([10 ** (9 - len(part(match, "fraction"))) for match in matches], np.int32)
    return np.asarray(((hour * 60 + minute) * 60 + second).astype(np.int64) * SECOND + billionths // 1000)


def _days(forms: Forms, matches: Matches, clock: Times, dates: Cells | None, reading: Reading) -> Times:
    dated = forms.spread([bool(part(match, "date")) for match in matches], bool)
    if not dated.any():
        days = np.cumsum(np.rint(-np.diff(clock, prepend=clock[0]) / DAY), dtype=np.int64)
        if dates:
            above = (dates.lines.searchsorted(forms.cells.lines) - 1).clip(0)
            days -= days[above.searchsorted(above)]
            return np.asarray(days + read_dates(dates, np.zeros(len(dates), int), reading)[above])
        reading.note("The stamps have no date; the last was put in the day before the file was last written.")
        return days + (reading.options.end - int((days * DAY + clock).max())) // DAY
    reading.refuse(forms.cells, ~dated, "has no date, though other stamps have one")
    spans, years = _spans(matches, "date"), forms.digits(_spans(matches, "year"), np.int16)
    years *= forms.spread(
        [len(re.findall("0+", match["date"])) == 1 < len(match["date"].strip("0")) for match in matches], bool
    )
    keys = (forms.digits(spans) * 10_000 + years) * len(matches) + forms.codes
    starts = run_starts(keys)
    _, runs, index = np.unique(keys[starts], return_index=True, return_inverse=True)
    first = starts[runs]
    if len(first) > _MAX_DATES:
        raise reading.unreadable(f"has more than {_MAX_DATES:,} different dates; cut it down or split it")
    in_order = np.argsort(first)
    days = np.empty(len(first), np.int64)
    days[in_order] = read_dates(forms[first[in_order]].cut(spans), years[first[in_order]], reading)
    return days[index].repeat(np.diff(starts, append=len(keys)))


def _calendar(forms: Forms, matches: Matches, dates: Cells | None, reading: Reading) -> Times:
    clock = _clock(forms, matches, reading)
    times = _days(forms, matches, clock, dates, reading) * DAY + clock
    reading.refuse(forms.cells, (times < 0) | (times > _YEAR_2200), "is not between 1970 and 2200")
    names = [part(match, "zone") for match in matches]
    known = zones.HOURS_EAST | ({"CST": -6} if "CDT" in names else {})
    signs = [{"+": 1, "-": -1, "": 0}[part(match, "sign")] for match in matches]
    if any(signs):
        east = forms.digits(_spans(matches, "east")) * 60 + forms.digits(_spans(matches, "east_minutes"))
        times -= forms.spread(signs, np.int64) * east * 60 * SECOND
    named = [0 if sign else known.get(name, 0) * HOUR for name, sign in zip(names, signs, strict=True)]
    times -= forms.spread(named, np.int64)
    local = forms.spread([not sign and name not in known for name, sign in zip(names, signs, strict=True)], bool)
    if local.any():
        times[local] = zones.to_utc(times[local], forms.cells[local], reading)
    return times


def _unix(forms: Forms, matches: Matches, reading: Reading) -> Times:
    """The number of digits gives each stamp's unit: no two units put a number between 1973 and 2200."""
    spans, scales = [], []
    for match in matches:
        whole = len(match["whole"])
        wanted = whole + 6 - (whole - 9) // 3 * 3
        given = min(wanted, whole + len(part(match, "fraction")))
        spans.append((match.start("whole"), match.start("whole") + given + (given > whole)))
        scales.append(10 ** (wanted - given))
    times = forms.digits(spans)
    times *= forms.spread(scales, np.int32)
    middle = np.median(times[:: 1 + len(times) // 1000])
    # 2503141000, a date and a clock without their marks, would be a Unix time in 2049.
    stray = (times < middle - _DECADES) | (times > min(middle, max(reading.options.end, _YEAR_2020)) + _DECADES)
    reading.refuse(forms.cells, stray, "is not a Unix time, or is decades from the other stamps or from now")
    return times


def _are_day_numbers(numbers: Floats, name: str, reading: Reading) -> bool:
    """Whether these are a spreadsheet's days. They could be seconds from a start, or from midnight."""
    if numbers.min() < 36_000 or numbers.max() > reading.options.end / DAY + _SPREADSHEET_1970 + 366:
        return False
    step = float(np.median(np.abs(np.diff(numbers)))) if len(numbers) > 1 else 0
    whole_minutes = (numbers % 1).any() and abs(step * 1440 - round(step * 1440)) < 0.05
    if step < 0.05 or whole_minutes or {"date", "day", "datum"} & set(words(name)):
        return True
    if reading.options.interval is None:
        raise reading.needs_flag(
            "the stamps could be a spreadsheet's day numbers or seconds; say which with "
            f"--interval {format_duration(round(step * 86_400))} or --interval {format_duration(step)}"
        )
    return reading.options.interval > 300 * step


def _counted(forms: Forms, name: str, reading: Reading) -> Times:
    """Stamps that are numbers: Unix time in any unit, a spreadsheet's days, or time since the start."""
    matches = [match for form in forms.texts if (match := _UNIX.fullmatch(form))]
    if len(matches) == len(forms.texts):
        return _unix(forms, matches, reading)
    marked = replace(reading.options, decimal="comma" if any("," in form for form in forms.texts) else "point")
    numbers = read_numbers(forms, "", replace(reading, options=marked)).values
    reading.refuse(forms.cells, ~((numbers >= 0) & (numbers < 9e18)), "is not a time")
    middle, units = np.median(numbers), [unit for unit in units_in("time " + name) if unit.kind == "delay"]
    if not units and not {"elapsed", "uptime"} & set(words(name)) and _are_day_numbers(numbers, name, reading):
        reading.note("The stamps were read as a spreadsheet's day numbers.")
        local = np.rint((numbers - _SPREADSHEET_1970) * DAY / 1000).astype(np.int64) * 1000
        return zones.to_utc(local, forms.cells, reading)
    if middle >= 1e8:
        scale = SECOND / 1000 ** float(np.searchsorted([1e11, 1e14, 1e17], middle))
        reading.refuse(forms.cells, abs(numbers - middle) * scale > _DECADES, "is decades from the other stamps")
    else:
        scale = units[0].scale * 1000 if units else SECOND
        reading.note(f"The stamps are small numbers, read as steps of {scale / SECOND:g} s from the start of 1970.")
    reading.refuse(forms.cells, numbers * scale > _YEAR_2200, "is far from the other stamps")
    return np.asarray(np.rint(numbers * scale), np.int64)


def read_stamps(forms: Forms, name: str, reading: Reading, dates: Cells | None = None) -> Times:
    """Each cell must be a stamp or a number. `name` is the column's, which may give the unit of small numbers.

    Each of `dates` is the date of the first clock reading below it.
    """
    # 20260102074548 would be a Unix time in the seventies.
    packed = forms.cells.text(0).startswith("20")

    def match(form: str) -> re.Match[str] | None:
        return match_stamp(form) or (_DIGITS.fullmatch(form) if packed else None)

    times, spelt = np.empty(len(forms.codes), np.int64), forms.where(match)
    if spelt.any():
        some = forms[spelt].pruned()
        times[spelt] = _calendar(some, [found for form in some.texts if (found := match(form))], dates, reading)
    if not spelt.all():
        times[~spelt] = _counted(forms[~spelt].pruned(), name, reading)
    return times
