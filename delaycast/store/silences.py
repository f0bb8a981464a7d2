"""Silences. They are a file beside the store, so they work while that is locked or its daemon is down."""

import json
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from delaycast.errors import DelaycastError, UsageError
from delaycast.series import Series
from delaycast.store.folder import Lock, replace_file
from delaycast.units import format_time, unix_microseconds

MAX_SILENCES = 200
_FILE_NAME = "silences.json"


class Silence(NamedTuple):
    """Times are Unix microseconds."""

    pattern: str
    start: int
    end: int

    def covers(self, series: Series) -> bool:
        """The pattern is a whole name, device, address, label value or LABEL=VALUE, or a glob of one, in any case."""
        pattern = self.pattern.lower()
        device = series.device if series.direction else series.details.get("address", series.target)
        labels = [f"{key}={value}" if "=" in pattern else value for key, value in series.labels.items()]
        texts = [text.lower() for text in (series.target, device, *labels)]
        return pattern in texts or (not set("*?[").isdisjoint(pattern) and any(fnmatchcase(t, pattern) for t in texts))

    def document(self) -> dict[str, Any]:
        """Its JSON."""
        return {"pattern": self.pattern, "start": format_time(self.start), "end": format_time(self.end)}


def active(folder: Path) -> list[Silence]:
    """Those in force, the first to end first. A file that cannot be read holds none, so that it hides no incident."""
    try:
        rows = json.loads((folder / _FILE_NAME).read_bytes())
        found = [Silence(str(pattern), int(start), int(end)) for pattern, start, end in rows]
    except (OSError, ValueError, TypeError):
        return []
    return sorted((one for one in found if one.end > unix_microseconds()), key=lambda one: one.end)


def silenced_until(silences: Iterable[Silence], series: Series) -> int | None:
    return max((silence.end for silence in silences if silence.covers(series)), default=None)


def silenced(silences: Sequence[Silence], members: Sequence[Series]) -> bool:
    """Whether an incident of these series is: all must be covered. Only * covers a fault that has none."""
    if not members:
        return any(silence.pattern == "*" for silence in silences)
    return all(any(silence.covers(series) for silence in silences) for series in members)


def change(folder: Path, *, add: Sequence[Silence] = (), end: Sequence[Silence] = ()) -> None:
    """One that is added takes the place of any with its pattern."""
    with Lock(folder, "silence", wait=True):
        replaced = {silence.pattern.lower() for silence in (*add, *end)}
        kept = [*(silence for silence in active(folder) if silence.pattern.lower() not in replaced), *add]
        if len(kept) > MAX_SILENCES:
            raise UsageError(f"there may be {MAX_SILENCES} silences at a time; use a label or a glob, or end some")
        try:
            replace_file(folder / _FILE_NAME, json.dumps(kept))
        except OSError as error:
            raise DelaycastError(f"cannot write {folder / _FILE_NAME}: {error.strerror}") from None


def carry_over(folder: Path, renamed: Iterable[tuple[Series, Series]]) -> None:
    """Silence each series under its new name for as long as it was under its old."""
    standing, added = active(folder), {}
    for old, new in renamed:
        for silence in standing:
            if silence.covers(old) and not silence.covers(new):
                of_device = old.direction and silence.pattern.lower() == old.device.lower()
                pattern = new.device if of_device else new.target
                added[pattern] = silence._replace(pattern=pattern)
    if added:
        change(folder, add=list(added.values()))
