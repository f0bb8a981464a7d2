"""Finding the store from which `predict` and `traffic` forecast hours and days."""

from delaycast.cli.stores import Stores
from delaycast.errors import DelaycastError
from delaycast.local_time import zone_named
from delaycast.query.capacity import as_configured
from delaycast.query.day_ahead import Coming, Question, coming
from delaycast.query.hours import Method
from delaycast.series import Metric, Series
from delaycast.store import status
from delaycast.store.database import Database
from delaycast.store.folder import daemon_running
from delaycast.units import unix_microseconds


def find(stores: Stores, target: str, metric: Metric, question: Question) -> list[Coming]:
    """A forecast for each of the target's series that has history."""
    known, now = False, unix_microseconds()
    for db, stored in stores.holding(target, metric):
        known, (own, method) = True, _as_set(stores, db, stored)
        if found := [one for series in own if (one := coming(db, series, question, method, now))]:
            return found
    if not known and any(stores.holding(target, None)):
        raise stores.missing(target, metric)
    why = f"{target} has no history yet" if known else stores.missing(target, metric)
    advice = "let `delaycast run` watch it, or use `delaycast import`"
    raise DelaycastError(f"{why}\nHours and days are forecast from stored history: {advice}.")


def _as_set(stores: Stores, db: Database, series: list[Series]) -> tuple[list[Series], Method]:
    """With the speeds, zone and model of the store's daemon or, if none is running, of any config."""
    notes = status.current(db).notes
    if not stores.config or daemon_running(db.folder):
        return series, Method(zone_named(notes.timezone), notes.model)
    from delaycast.config import load

    config = load(stores.config)
    series = [as_configured(config, one) if one.direction else one for one in series]
    return series, Method(zone_named(config.timezone or notes.timezone), config.forecast.model)
