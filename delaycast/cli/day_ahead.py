"""Finding the store from which `predict` and `traffic` forecast hours and days."""

from typing import TYPE_CHECKING

from delaycast.cli import terminal
from delaycast.cli.stores import Stores
from delaycast.errors import DelaycastError
from delaycast.query import snapshot
from delaycast.query.day_ahead import Coming, Question, as_set, coming
from delaycast.series import Metric
from delaycast.shards import where_to_ask
from delaycast.units import unix_microseconds

if TYPE_CHECKING:
    from delaycast.config import Config


def find(stores: Stores, target: str, metric: Metric, question: Question) -> list[Coming]:
    """A forecast for each of the target's series that has history."""
    known, now = False, unix_microseconds()
    for db, stored in stores.holding(target, metric):
        known, (own, method) = True, as_set(db, stored, lambda: _config(stores))
        if found := [one for series in own if (one := coming(db, series, question, method, now))]:
            if (elsewhere := where_to_ask(stores.shard, target)) and not snapshot.read(db, stored).series:
                terminal.note(f"The history of {target} is no longer kept up here{elsewhere}.")
            return found
    if not known and any(stores.holding(target, None)):
        raise stores.missing(target, metric)
    why = f"{target} has no history yet" if known else stores.missing(target, metric)
    advice = "let `delaycast run` watch it, or use `delaycast import`"
    raise DelaycastError(f"{why}\nHours and days are forecast from stored history: {advice}.")


def _config(stores: Stores) -> "Config | None":
    return stores.settings() if stores.config else None
