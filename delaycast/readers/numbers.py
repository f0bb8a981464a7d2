"""Cells as numbers, with either decimal mark, digit groups and units."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from delaycast.arrays import Bools, Floats
from delaycast.errors import UsageError
from delaycast.readers.cells import NOWHERE, Forms
from delaycast.readers.measures import unit_of
from delaycast.readers.quantities import Unit, parse_unit
from delaycast.readers.reading import Reading, listing
from delaycast.text import counted

_NUMBER = re.compile(
    r"\s*(?:time=)?(?P<sign>[-−+<]?) ?(?P<body>0{1,3}(?:[ '’]000){1,7}(?:[.,]0{1,30})?|[.,]?0[0.,]{0,60})"
    r"(?:[eE](?P<power>[-+]?0{1,3}))? ?(?P<unit>[^\W\d][^\d]{0,20}?|%)?\s*"
)
_VALID = {
    ".": re.compile(r"(?:0*|0{1,3}(?:,00)*(?:[, '’]000)+)(?:\.0*)?"),
    ",": re.compile(r"(?:0*|0{1,3}(?:[. '’]000)+)(?:,0+)?"),
}
_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])(?:\.|$)){4}")
_EMPTY = {"", "-", "--", "–", "—", "*", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "nil", "undefined"}


class Numbers(NamedTuple):
    values: Floats
    """NaN where a cell holds no number."""
    units: list[Unit | None]
    """For each form."""


def match_number(form: str) -> re.Match[str] | None:
    match = _NUMBER.fullmatch(form) if len(form) < 200 else None
    if not match or not any(valid.fullmatch(match["body"]) for valid in _VALID.values()):
        return None
    return match if match["unit"] in (None, "%") or parse_unit(match["unit"]) else None


def is_blank(form: str) -> bool:
    return form.strip().casefold() in _EMPTY


def addresses(forms: Forms) -> Bools:
    """The cells like 192.168.100.118, unless others show that points stand between the thousands here."""
    dotted = forms.where(re.compile(r"\s*0{1,3}(?:\.000){2,}\s*").fullmatch)
    return dotted & all(map(_ADDRESS.fullmatch, forms.cells[np.flatnonzero(dotted)[:1000]].texts()))


def _decimal_mark(forms: Forms, matches: list[re.Match[str] | None], separator: str, reading: Reading) -> str:
    if reading.options.decimal:
        return "." if reading.options.decimal == "point" else ","
    bodies = [match["body"] if match else "" for match in matches]
    weights = np.bincount(forms.codes, minlength=len(bodies))
    point, comma = (np.array([bool(_VALID[mark].fullmatch(body)) for body in bodies]) for mark in ".,")
    if (point != comma).any():
        return "." if weights[point].sum() >= weights[comma].sum() else ","
    # What is left is whole, or like 1,234: a fraction, or a thousand and more.
    mark = "," if any("," in body for body in bodies) else "."
    if mark == "." and (separator != ";" or "000" not in bodies):
        return mark
    marked = forms.spread([mark in body for body in bodies], bool)
    leads = forms.digits([(match.start("body"), match.start("body") + 1) if match else NOWHERE for match in matches])
    if (marked & (leads == 0)).any():
        return mark
    if separator == ";" and "000" not in bodies:
        reading.note("Commas in numbers were taken as decimal marks; --decimal point makes them thousands.")
        return mark
    cause = (
        "could be a fraction or a number of thousands; give the decimal mark with --decimal point or --decimal comma"
    )
    reading.refuse(forms.cells, marked, cause, UsageError)
    return mark


def read_numbers(forms: Forms, separator: str, reading: Reading, dtype: DTypeLike = np.float64) -> Numbers:
    """Words are missing values. Anything else that is not a number is refused."""
    matches = [match_number(form) for form in forms.texts]
    garbled = forms.where(lambda form: "0" in form and not match_number(form) and not form.lstrip().startswith("#"))
    reading.refuse(forms.cells, garbled, "is not a number with a known unit; mend it or empty the cell")
    if not reading.options.decimal:
        reading.refuse(
            forms.cells, addresses(forms), "is an address, not a number; choose another --column", UsageError
        )
    shares = forms.spread([bool(match and match["unit"] == "%") for match in matches], bool)
    reading.refuse(forms.cells, shares, "is a percentage, not a delay or a rate; choose another --column", UsageError)
    mark = _decimal_mark(forms, matches, separator, reading)
    misfits = forms.spread([bool(match and not _VALID[mark].fullmatch(match["body"])) for match in matches], bool)
    cause = f"is not a number if the decimal mark is {mark!r}; mend it, or give the mark with --decimal"
    reading.refuse(forms.cells, misfits, cause, UsageError)

    values = forms.digits([match.span("body") if match else NOWHERE for match in matches], dtype)
    powers = -forms.spread([len(match["body"].partition(mark)[2]) if match else 0 for match in matches], np.int16)
    if any(match and match["power"] for match in matches):
        signs = forms.spread([-1 if match and "-" in (match["power"] or "") else 1 for match in matches], np.int16)
        powers += signs * forms.digits([match.span("power") if match else NOWHERE for match in matches], np.int16)
    reading.refuse(forms.cells, powers > 30, "is too large to be a measurement")
    # Dividing by an exact power of ten rounds as `float` does; multiplying by its inverse does not.
    tens = 10.0 ** np.arange(301)
    values *= tens[powers.clip(0)]
    values /= tens[(-powers).clip(0, 300)]
    factors = {"-": -1.0, "−": -1.0, "<": 0.5}
    values *= forms.spread([factors.get(match["sign"], 1.0) if match else np.nan for match in matches], np.float64)
    reading.refuse(forms.cells, np.abs(values) > 1e20, "is too large to be a measurement")

    if any(match and match["sign"] == "<" for match in matches):
        reading.note("A value like <1 was taken as half of its bound.")
    worded = forms.where(lambda form: not match_number(form) and not is_blank(form))
    if worded.any():
        spellings = listing(forms.cells[worded].distinct()[0], 3)
        reading.note(f"Took {counted(worded.sum(), 'cell')} with words and no number as empty: {spellings}.")
    return Numbers(values, [parse_unit(match["unit"] or "") if match else None for match in matches])


def in_one_unit(forms: Forms, numbers: Numbers, name: str, reading: Reading) -> tuple[Floats, Unit | None]:
    """Cells with units of their own are scaled by those, and bare ones by --unit or the column's `name`."""
    values, units = numbers
    if not any(units):
        return values, unit_of(name, reading)
    usual = max(set(filter(None, units)), key=lambda unit: forms.spread([own == unit for own in units], bool).sum())
    alien = [bool(own and (own.kind, own.amount) != (usual.kind, usual.amount)) for own in units]
    reading.refuse(forms.cells, forms.spread(alien, bool), "has a different kind of unit from the other cells")
    bare = forms.spread([not own for own in units], bool) & (np.abs(values) > 0)
    unit = unit_of(name, reading) if bare.any() or reading.options.unit else None
    if not unit or unit.kind != usual.kind:
        unit, mixed = usual, len(set(units) - {None}) > 1
        reading.refuse(forms.cells, bare & mixed, "has no unit, and the other cells differ; give --unit", UsageError)
    return values * forms.spread([(own or unit).scale for own in units], np.float64), Unit(
        usual.kind, 1.0, usual.amount and not name.endswith("/s")
    )
