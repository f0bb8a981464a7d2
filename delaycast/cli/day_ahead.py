"""Finding the store from which `predict` and `traffic` forecast hours and days."""

from delaycast.cli.stores import Stores
from delaycast.errors import DelaycastError
from delaycast.query.day_ahead import Coming, Question, coming, zone_named
from delaycast.query.hours import Method
from delaycast.series import Metric
from delaycast.store import status
from delaycast.store.database import Database
from delaycast.units import unix_microseconds


def find(stores: Stores, target: str, metric: Metric, question: Question) -> list[Coming]:
    """A forecast for each of the target's series that has history."""
    known, now = False, unix_microseconds()
    for db, own in stores.holding(target, metric):
        known, method = True, _method(stores, db)
        if found := [one for series in own if (one := coming(db, series, question, method, now))]:
            return found
    if not known and any(stores.holding(target, None)):
        raise stores.missing(target, metric)
    why = f"{target} has no history yet" if known else stores.missing(target, metric)
    advice = "let `delaycast run` watch it, or use `delaycast import`"
    raise DelaycastError(f"{why}\nHours and days are forecast from stored history: {advice}.")


def _method(stores: Stores, db: Database) -> Method:
    """That of the store's daemon or, if none has run on it, the config's."""
    notes = status.current(db).notes
    if notes.probe or not stores.config:
        return Method(zone_named(notes.timezone), notes.model)
    from delaycast.config import load

    config = load(stores.config)
    return Method(zone_named(config.timezone), config.forecast.model)
