"""How every watched series stands at one moment, from the daemon's memory or from the store."""

from typing import NamedTuple

from delaycast.publish import report
from delaycast.records import Records, Series
from delaycast.store import catalog, latest
from delaycast.store.database import Database
from delaycast.store.latest import Notes


class Snapshot(NamedTuple):
    series: list[Series]
    latest: Records
    """A LATEST record for each of `series`."""
    notes: Notes

    def problems(self) -> list[str]:
        return [self.notes.problem(series.id) for series in self.series]

    def states(self, now: int) -> list[str]:
        return report.states(self.series, self.latest, self.problems(), now)

    def only(self, places: list[int]) -> "Snapshot":
        return Snapshot([self.series[place] for place in places], self.latest[places], self.notes)


def read(db: Database, among: list[Series] | None = None) -> Snapshot:
    """The watched series, or those of them that are `among` these."""
    with db.transaction():
        records = latest.records(db)
        known = {series.id: series for series in (catalog.everything(db) if among is None else among)}
        ids = records["series"].tolist()
        places = [place for place, number in enumerate(ids) if number in known]
        return Snapshot([known[ids[place]] for place in places], records.take(places), latest.notes(db))
