"""Time stamps as Unix microseconds."""

import re
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from delaycast.readers import zones
from delaycast.readers.cells import NOWHERE, Forms, Span
from delaycast.readers.dates import DATE, read_dates
from delaycast.readers.numbers import read_numbers
from delaycast.readers.quantities import units_in, words
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Times
from delaycast.records import DAY, HOUR, SECOND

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
_UNIX = re.compile(r"\s*(?P<whole>0{1,19})(?:[.,](?P<fraction>0{0,6})0*)?\s*")
_MAX_DATES = 40_000
_YEAR_2200 = 84_006 * DAY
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


def part(match: re.Match[str], name: str) -> str:
    return match.groupdict().get(name) or ""


def _spans(matches: Matches, name: str) -> list[Span]:
    return [match.span(name) if part(match, name) else NOWHERE for match in matches]


def _fraction(forms: Forms, matches: Matches) -> Times:
    """In billionths."""
    scale = forms.spread([10 ** (9 - len(part(match, "fraction"))) for match in matches], np.int64)
    return np.asarray(forms.digits(_spans(matches, "fraction")) * scale)


def _clock(forms: Forms, matches: Matches, reading: Reading) -> Times:
    """Microseconds since midnight."""
    hour, minute, second = (forms.digits(_spans(matches, name)) for name in ("hour", "minute", "second"))
    cut = forms.spread([bool(part(match, "fraction")) and not part(match, "second") for match in matches], bool)
    reading.refuse(forms.cells, cut, "has lost its date and hour; have the spreadsheet show them, and save it again")
    reading.refuse(forms.cells, (hour > 24) | (minute > 59) | (second > 60), "is not a time of day")
    halves = [part(match, "half") or part(match, "early_half") for match in matches]
    if any(halves):
        afternoon = forms.spread([bool(re.match(_AFTERNOON, half)) for half in halves], bool)
        hour = np.where(forms.spread(halves, bool) & (hour <= 12), hour % 12 + 12 * afternoon, hour)
    return np.asarray(((hour * 60 + minute) * 60 + second) * SECOND + _fraction(forms, matches) // 1000)


def _days(forms: Forms, matches: Matches, clock: Times, reading: Reading) -> Times:
    dated = forms.spread([bool(part(match, "date")) for match in matches], bool)
    if not dated.any():
        reading.note("The stamps have no date; the last was put in the day before the file was last written.")
        days = np.cumsum(np.rint(-np.diff(clock, prepend=clock[0]) / DAY), dtype=np.int64)
        return days + (reading.options.end - int((days * DAY + clock).max())) // DAY
    reading.refuse(forms.cells, ~dated, "has no date, though other stamps have one")
    spans, years = _spans(matches, "date"), forms.digits(_spans(matches, "year"))
    years *= forms.spread(
        [len(re.findall("0+", match["date"])) == 1 < len(match["date"].strip("0")) for match in matches], bool
    )
    keys = (forms.digits(spans) * 10_000 + years) * len(matches) + forms.codes
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > _MAX_DATES:
        raise reading.unreadable(f"has more than {_MAX_DATES:,} different dates; cut it down or split it")
    in_order = np.argsort(first)
    days = np.empty(len(first), np.int64)
    days[in_order] = read_dates(forms.cut(spans)[first[in_order]], years[first[in_order]], reading)
    return days[index]


def _calendar(forms: Forms, matches: Matches, reading: Reading) -> Times:
    clock = _clock(forms, matches, reading)
    times = _days(forms, matches, clock, reading) * DAY + clock
    reading.refuse(forms.cells, (times < 0) | (times > _YEAR_2200), "is not between 1970 and 2200")
    names = [part(match, "zone") for match in matches]
    known = zones.HOURS_EAST | ({"CST": -6} if "CDT" in names else {})
    signs = [{"+": 1, "-": -1, "": 0}[part(match, "sign")] for match in matches]
    east = forms.digits(_spans(matches, "east")) * 60 + forms.digits(_spans(matches, "east_minutes"))
    times -= forms.spread(signs, np.int64) * east * 60 * SECOND
    named = [0 if sign else known.get(name, 0) * HOUR for name, sign in zip(names, signs, strict=True)]
    times -= forms.spread(named, np.int64)
    local = forms.spread([not sign and name not in known for name, sign in zip(names, signs, strict=True)], bool)
    if local.any():
        times[local] = zones.to_utc(times[local], forms.cells[local], reading)
    return times


def _counted(forms: Forms, name: str, reading: Reading) -> Times:
    """Stamps that are numbers: Unix time in any unit, a spreadsheet's days, or time since the start."""
    matches = [match for form in forms.texts if (match := _UNIX.fullmatch(form))]
    if len(matches) == len(forms.texts):
        whole, billionths = forms.digits(_spans(matches, "whole"), np.uint64), _fraction(forms, matches)
    else:
        whole, billionths = np.zeros(1), np.zeros(1, np.int64)
    middle = float(np.median(whole))
    if middle < 1e8:
        marked = replace(reading.options, decimal="comma" if any("," in form for form in forms.texts) else "point")
        numbers = read_numbers(forms, "", replace(reading, options=marked)).values
        middle, unit = float(np.median(numbers)), next(iter(units_in("time " + name)), None)
        step = np.median(np.abs(np.diff(numbers))) if len(numbers) > 1 else 0
        if not unit and numbers.min() > 36_000 and numbers.max() < 60_000 and (step < 0.05 or "date" in words(name)):
            reading.note("The stamps were read as a spreadsheet's day numbers.")
            local = np.rint((numbers - _SPREADSHEET_1970) * DAY / 1000).astype(np.int64) * 1000
            return zones.to_utc(local, forms.cells, reading)
        reading.refuse(forms.cells, ~((numbers >= 0) & (numbers < 9e18)), "is not a time")
        if middle < 1e8:
            scale = unit.scale * 1000 if unit and unit.kind == "delay" else SECOND
            reading.note(f"The stamps are small numbers, read as steps of {scale / SECOND:g} s from the start of 1970.")
            reading.refuse(forms.cells, numbers * scale > _YEAR_2200, "is far from the other stamps")
            return np.asarray(np.rint(numbers * scale), np.int64)
        whole, billionths = numbers.astype(np.uint64), np.rint(numbers % 1 * 1e9).astype(np.int64)
    # Each stamp gives its own unit: no two units put a number between 1973 and 2200.
    per_second = 1000 ** np.searchsorted([1e11, 1e14, 1e17], whole).astype(np.uint64)
    seconds, rest = (piece.astype(np.int64) for piece in np.divmod(whole, per_second))
    stray = (np.abs(seconds - np.median(seconds)) > 6e8) | (seconds > _YEAR_2200 // SECOND)
    reading.refuse(forms.cells, stray, "is not a Unix time, or is decades from the other stamps")
    return np.asarray(seconds * SECOND + (rest * 10**9 + billionths) // per_second.astype(np.int64) // 1000)


def read_stamps(forms: Forms, name: str, reading: Reading) -> Times:
    """Each cell must be a stamp or a number. `name` is the column's, which may give the unit of small numbers."""
    times = np.empty(len(forms.codes), np.int64)
    # 20260102074548 would be a Unix time in the seventies.
    packed = forms.cells.text(0).startswith("20")

    def match(form: str) -> re.Match[str] | None:
        return match_stamp(form) or (_DIGITS.fullmatch(form) if packed else None)

    spelt = forms.spread([bool(match(form)) for form in forms.texts], bool)
    if spelt.any():
        some = forms[spelt]
        times[spelt] = _calendar(some, [found for form in some.texts if (found := match(form))], reading)
    if not spelt.all():
        times[~spelt] = _counted(forms[~spelt], name, reading)
    return times
