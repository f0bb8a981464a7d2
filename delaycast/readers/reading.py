"""One read in progress: its options, its notes and the way it words a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from delaycast.arrays import Bools
from delaycast.errors import DelaycastError, UsageError
from delaycast.readers.cells import Cells
from delaycast.readers.recording import ReadOptions
from delaycast.text import first_few

MAX_LINES = 20_000_000
_LISTED = 24


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Sequence[str], most: int = _LISTED) -> str:
    return first_few(names, most, quote)


@dataclass(frozen=True)
class Reading:
    source: str
    options: ReadOptions
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def unreadable(self, cause: str) -> DelaycastError:
        return DelaycastError(f"{self.source}: {cause}")

    def needs_flag(self, cause: str) -> UsageError:
        return UsageError(f"{self.source}: {cause}")

    def refuse(self, cells: Cells, faulty: Bools, cause: str, error: type[DelaycastError] = DelaycastError) -> None:
        """Raise `error` for the first faulty cell, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            raise error(f"{self.source}, line {cells.lines[row]}: {quote(cells.text(row))} {cause}")

    def check_count(self, number: float, things: str) -> None:
        if number > MAX_LINES:
            raise self.unreadable(
                f"has {number:,.0f} {things}, and the limit is {MAX_LINES:,}; cut it down or split it"
            )

    def choose_host(self, series: Sequence[Sequence[str]]) -> int:
        """The index of the series that --host means. Each is given as its labels, such as a host and an interface."""
        names, wanted = [" ".join(filter(None, labels)) for labels in series], self.options.host
        found = list(range(len(series)))
        if wanted is not None:
            words = set(wanted.casefold().replace(",", " ").split())
            found = (
                [i for i in found if names[i] == wanted]
                or [i for i in found if wanted.casefold() in map(str.casefold, [names[i], *series[i]])]
                or [i for i in found if words <= set(names[i].casefold().replace(",", " ").replace("=", " ").split())]
            )
            if not found:
                raise self.needs_flag(f"has no host {quote(wanted)}; --host takes one of {listing(names)}")
        if len(found) > 1:
            raise self.needs_flag(
                f"holds {len(found):,} hosts; choose one with --host: {listing([names[i] for i in found])}. "
                "If they are all one series, give --one-series"
            )
        return found[0]
