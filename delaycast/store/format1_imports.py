"""Taking format 1's imports out of its roll-ups, to which it added them as if they had been measured."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Ints, locate
from delaycast.records import DAY, HOUR, SECOND
from delaycast.store import chunks, format1, rollups
from delaycast.store.database import Database
from delaycast.store.rollups import TOTALS, Rollups, Totals

_OLD_DAYS = f"rollups WHERE series = ? AND period = {DAY // SECOND} AND NOT imported AND outages IS NULL"


class OldImports:
    """One series' imports from format 1. Making this reads their samples, and changes nothing."""

    def __init__(self, db: Database, series: int) -> None:
        self._db, self._series = db, series
        self._imported = self._hours("AND imported = ?", series)
        # Retention takes the oldest batch first, so an import that begins with the oldest left may have had more.
        oldest = db.value("SELECT min(id) FROM batches")
        firsts = dict(db.rows("SELECT created, min(id) FROM batches WHERE ready AND imported = ? GROUP BY 1", series))
        made = db.column("SELECT created FROM imports WHERE series = ? AND format = 1", series)
        self.expired = any(firsts.get(created) is None or firsts[created] == oldest > 1 for created in made)
        """Whether retention may have taken samples of theirs."""
        concerned = self.expired or len(self._imported.totals)
        self._measured = self._hours("AND imported IS NULL") if concerned else rollups.merge([])

    def _hours(self, where: str, *parameters: object) -> Rollups:
        parts = []
        for batch in chunks.batches(self._db, f"AND columns IS NULL {where}", *parameters):
            try:
                samples = chunks.read(self._db, batch, self._series)
            except chunks.UnreadableError:
                continue
            if len(samples):
                samples = samples.take(np.argsort(samples["time"], kind="stable"))
                parts.append(Rollups(rollups.summarise(samples, np.zeros(len(samples), int), 0).totals))
        return rollups.merge(parts, HOUR)

    def corrections(self) -> tuple[NDArray[Totals], NDArray[Totals]]:
        """The hours and days that change: as they are, and as they would be without the imports."""
        hours = format1.hours(self._db, self._series, -(1 << 62), 1 << 62).totals
        days = np.array(self._db.rows(f"SELECT {', '.join(TOTALS.names or ())} FROM {_OLD_DAYS}", self._series), TOTALS)
        imported, measured = (
            rollups.merge([part.where(~np.isin(part.totals["time"], hours["time"]))], DAY).totals
            for part in (self._imported, self._measured)
        )
        before = np.concatenate([hours, days])
        after = np.concatenate(
            [
                self._without(hours, self._imported.totals, self._measured.totals, before),
                self._without(days, imported, measured, before),
            ]
        )
        changed = after["sent"] < before["sent"]
        return before[changed], after[changed]

    def _without(
        self, rows: NDArray[Totals], imported: NDArray[Totals], measured: NDArray[Totals], every: NDArray[Totals]
    ) -> NDArray[Totals]:
        left = rows.copy()
        places, found = locate(rows["time"], imported["time"])
        shared, imported = left[places], imported[found]
        for name in ("sent", "lost", "total"):
            shared[name] = np.maximum(shared[name] - imported[name], 0)
        # An extreme that an import may have set is unknown, unless all that was measured is still there.
        shared["minimum"][imported["minimum"] <= shared["minimum"]] = np.nan
        shared["maximum"][imported["maximum"] >= shared["maximum"]] = np.nan
        left[places] = shared
        places, found = locate(rows["time"], measured["time"])
        whole = left["sent"][places] == measured["sent"][found]
        for name in ("total", "minimum", "maximum"):
            left[name][places[whole]] = measured[name][found][whole]
        if self.expired:
            left["sent"][_never_forecast(rows, every) & ~np.isin(rows["time"], _times(imported, measured))] = 0
        return left

    def remove(self) -> None:
        """Call it in a transaction."""
        for row in self.corrections()[1]:
            time, (sent, lost, *rest) = int(row["time"]), row[["sent", "lost", "total", "minimum", "maximum"]].tolist()
            if row["period"] == HOUR // SECOND:
                table, where, key = "hourly", "hour = ? AND series = ?", (time // HOUR, self._series)
                columns, values = "count, lost, total, low, high", (sent - lost, lost, *rest)
            else:
                table, where = "rollups", "time = ? AND series = ? AND period = ? AND NOT imported"
                key, values = row[["time", "series", "period"]].tolist(), (sent, lost, *rest)
                columns = "sent, lost, total, minimum, maximum"
            if sent:
                self._db.rows(f"UPDATE {table} SET ({columns}) = (?, ?, ?, ?, ?) WHERE {where}", *values, *key)
            else:
                self._db.rows(f"DELETE FROM {table} WHERE {where}", *key)


def _times(*parts: NDArray[Totals]) -> Ints:
    return np.concatenate([part["time"] for part in parts])


def _never_forecast(rows: NDArray[Totals], every: NDArray[Totals]) -> Bools:
    """Those that have values of which none had a forecast, and that the daemon cannot have had a part in.

    The daemon forecasts all but its very first samples, and those lie just before ones that it did forecast.
    Losses are never scored, so next to a period with forecasts they may be its own too.
    """
    values = np.where(every["scored"], 0, every["sent"] - every["lost"])
    forecast = every[every["scored"] > 0]
    ends, length = forecast["time"] + forecast["period"].astype(np.int64) * SECOND, rows["period"].astype(np.int64)
    beside = np.isin(rows["time"] + length * SECOND, forecast["time"]) | np.isin(rows["time"], ends)
    return np.asarray((rows["scored"] == 0) & (rows["sent"] > rows["lost"]) & ~beside & (values.sum() > 1))
