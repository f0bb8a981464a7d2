"""What each of a table's columns is for: stamps, values, the names of series, or nothing that we need."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from delaycast.arrays import Floats
from delaycast.readers.cells import Cells, form_of
from delaycast.readers.numbers import addresses
from delaycast.readers.quantities import direction_in, kind_in, names_delay, words
from delaycast.readers.reading import Reading, listing, quote
from delaycast.readers.stamps import content, find_stamp, match_stamp, part
from delaycast.readers.table.layout import Table

_TIME_WORDS = set(
    words(
        "time timestamp ts t date datetime epoch unix unixtime stamp clock elapsed when utc "
        "zeit zeitstempel datum uhrzeit temps heure horodatage fecha hora data время дата 时间 時間 日時"
    )
)
_BESIDE_WORDS = set(
    words(
        "seq sequence ttl hlim id index idx no nr n row table result code status success hop port size count "
        "lost loss dropped jitter stddev mdev deviation forecast lower upper naive error errors err errs drop "
        "packets pkts pck percent pct ifspeed unnamed"
    )
)
"""Columns that come with measurements but are not one."""


@dataclass(eq=False)
class Column:
    """A column, as far as a sample of its rows shows."""

    index: int
    name: str
    cells: Cells

    @cached_property
    def words(self) -> set[str]:
        return set(words(self.name))

    @cached_property
    def holds(self) -> str:
        forms = self.cells.forms()
        kinds = forms.spread([content(form) for form in forms.texts], str)
        kinds[addresses(forms)] = "text"
        # Words without digits may stand for losses, so they do not outweigh numbers.
        numbers, stamps, texts = (
            ((kinds == kind) & forms.where(lambda form: "0" in form)).sum() for kind in ("number", "stamp", "text")
        )
        if stamps > max(numbers, texts):
            return "stamps"
        return "numbers" if numbers > texts else "text" if "text" in kinds else "nothing"

    @cached_property
    def numbers(self) -> Floats:
        """Roughly: enough to see their size and trend."""
        found = (re.fullmatch(r"[0-9]{1,30}(?:[.,][0-9]*)?(?:[eE]\+?[0-9]{1,2})?", text) for text in self.cells.texts())
        return np.array([float(match[0].replace(",", ".")) for match in found if match])

    def has(self, piece: str) -> bool:
        return any(part(match, piece) for form in self.cells.forms().texts if (match := match_stamp(form)))

    @property
    def steady(self) -> bool:
        """Whether the numbers keep going one way, or start over only now and then, as for each host."""
        steps = np.diff(self.numbers)
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        return bool(len(self.numbers) and min(rises, falls) <= max(rises, falls) / 5)

    @property
    def ticks(self) -> bool:
        """Whether it is steady and keeps moving. A delay of whole ms may stand still, or step once or twice."""
        return self.steady and len(set(self.numbers)) >= min(4, len(self.numbers))


def survey(table: Table) -> list[Column]:
    sample = table.sample()
    return [Column(index, name, sample.column(index)) for index, name in enumerate(table.names)]


def _time_rank(column: Column) -> int:
    """How surely a column holds the stamps; 0 if it does not."""
    named = bool(column.words & _TIME_WORDS)
    if column.holds == "stamps":
        moves = len(column.cells.distinct()[0]) > 1
        return 0 if column.name in ("_start", "_stop") and not moves else 9 if column.name == "_time" else 6 + moves
    if column.holds == "text":
        # Stamps that we cannot read must be refused, not replaced by made-up ones.
        first = form_of(column.cells.text(0))
        return int("0" in first and (named or bool(find_stamp(first))))
    if column.holds != "numbers" or not len(column.numbers):
        return 0
    middle = np.median(column.numbers)
    unix = (
        any(5e8 < middle / 1000**power < 4.2e9 for power in range(4))
        or 2e11 < middle < 2.1e11
        or 2e13 < middle < 2.1e13
    )
    if unix and named:
        return 8
    if names_delay(column.name) or "response" in column.words or kind_in(column.name) == "traffic":
        return 0
    if unix and column.steady:
        return 5
    if named and column.ticks:
        return 4
    # A first column that counts up beside a single other one can only be time.
    return 2 if column.ticks and column.words <= {"s", "sec", "seconds", "second"} and column.index == 0 else 0


def time_columns(columns: list[Column]) -> list[Column]:
    """None, one, or a date and a clock."""
    filled = [column for column in columns if column.holds != "nothing" or column.name]
    ranks = [_time_rank(column) if len(filled) > 1 else 0 for column in columns]
    if not max(ranks):
        return []
    best = columns[ranks.index(max(ranks))]
    if max(ranks) == 2 and not best.name and best.numbers[0] in (0, 1) and (np.diff(best.numbers[:20]) == 1).all():
        best.words.add("index")
        return []
    stamps = [column for column in columns if column.holds == "stamps"]
    if best.holds == "stamps" and not (best.has("date") and best.has("hour")):
        whole = [column for column in stamps if column.has("date") and column.has("hour")]
        date = [column for column in stamps if not column.has("hour")]
        clock = [column for column in stamps if not column.has("date")]
        return whole[:1] or date[:1] + clock[:1]
    return [best]


def find_name(names: list[str], wanted: str) -> int | None:
    for spell in (str, str.casefold, words, lambda name: words(re.sub(r"[(\[].*", "", name))):
        found = [at for at, name in enumerate(names) if name and spell(name) == spell(wanted.strip())]
        if len(found) == 1:
            return found[0]
    return None


def is_beside(name: str) -> bool:
    """Labels in braces and host names may hold any word."""
    own = re.sub(r"\{.*|[\w-]+(?:\.[\w-]+){2,}|[\w-]+\.[a-z]{2}\b", "", name[:200])
    return bool(_BESIDE_WORDS.intersection(words(own))) or "%" in own or own in ("#", "network_ms", "network_bps")


def _plausible(names: dict[int, str], reading: Reading) -> dict[int, str]:
    """Narrow the candidates step by step, skipping any step that would leave none."""
    options = reading.options
    host = f" {' '.join(words(options.host or ''))} "
    other_kind = {"delay": "traffic", "traffic": "delay", None: "any"}[options.kind]
    any_delay = options.kind != "traffic" and any(
        kind_in(name) == "delay" or name.casefold() == "time" for name in names.values()
    )
    named_delay = options.kind != "traffic" and any(map(names_delay, names.values()))
    steps = (
        lambda name: name.casefold() == "actual",
        lambda name: not is_beside(name),
        lambda name: not (any_delay and name.casefold() in ("bytes", "sent", "received")),
        lambda name: options.host and host in f" {' '.join(words(name))} ",
        lambda name: options.direction and kind_in(name) == "traffic",
        lambda name: options.direction and direction_in(name) == options.direction,
        lambda name: kind_in(name) != other_kind,
        lambda name: kind_in(name) or not named_delay or not re.fullmatch(r"[\w ]+", name),
    )
    for step in steps:
        if len(names) > 1:
            names = {at: name for at, name in names.items() if step(name)} or names
    return names


def choose_name(names: dict[int, str], what: str, reading: Reading) -> int:
    """The key of the one name that can mean the measurement."""
    plausible = _plausible(names, reading)
    if len(plausible) > 1:
        spelt = [name or str(at + 1) for at, name in plausible.items()]
        flags = "--direction or --column" if sorted(map(str, map(direction_in, spelt))) == ["in", "out"] else "--column"
        raise reading.needs_flag(f"has {len(spelt):,} {what}s of numbers; choose one with {flags}: {listing(spelt)}")
    ((chosen, name),) = plausible.items()
    passed = [other for at, other in names.items() if at != chosen and other and not is_beside(other)]
    if passed and name.casefold() != "actual" and not (reading.options.host or reading.options.direction):
        reading.note(f"Read {quote(name)} and not {listing(passed, 3)}; --column changes that.")
    return chosen


def value_column(columns: list[Column], times: list[Column], wanted: str | None, reading: Reading) -> Column:
    names = [column.name for column in columns]
    free = [column for column in columns if column.index not in [time.index for time in times]]
    numeric = [column for column in free if column.holds == "numbers" and (column.name or "index" not in column.words)]
    if wanted is not None:
        at = find_name(names, wanted)
        if at is None and re.fullmatch(r"[0-9]{1,6}", wanted) and 0 < int(wanted) <= len(columns):
            at = int(wanted) - 1
        if at is None or columns[at].holds == "stamps":
            spelt = [column.name or str(column.index + 1) for column in numeric or free]
            raise reading.needs_flag(f"has no values in a column {quote(wanted)}; --column takes {listing(spelt)}")
        return columns[at]
    # A host that never answered leaves its column without a number.
    silent = [
        column
        for column in free
        if (column.holds == "nothing" and column.name and kind_in(column.name) == "delay")
        or (column.holds != "numbers" and column.name.casefold() in ("actual", "value", "_value", "rtt", "rtt_ms"))
    ]
    candidates = {column.index: column.name for column in numeric + silent}
    if any(names):
        # A data frame saves its row numbers in a column with no name, and PowerShell in one called Ping.
        numbering = [column.index for column in numeric if column.name in ("", "Ping") and column.ticks]
        candidates = {at: name for at, name in candidates.items() if at not in numbering} or candidates
    if not candidates:
        raise reading.unreadable("has no column of numbers beside its stamps" if times else "has no column of numbers")
    chosen = columns[choose_name(candidates, "column", reading)]
    if is_beside(chosen.name) and not kind_in(chosen.name) and not chosen.words & {"result", "count"}:
        raise reading.needs_flag(
            f"has no column of delay or traffic; to read {quote(chosen.name)}, name it with --column"
        )
    return chosen
