"""The incidents that the last run left."""

from contextlib import suppress
from typing import NamedTuple

from delaycast.daemon.connection import Connection
from delaycast.errors import DelaycastError
from delaycast.incidents.expectations import QUIET
from delaycast.incidents.incident import Incident
from delaycast.store import incidents, journal, spill
from delaycast.store.database import StoreError


class LastRun(NamedTuple):
    ended: int
    open: list[Incident]
    thresholds: list[Incident]
    """Those that closed so lately that their forecasts are not to be told of again."""


def last_run(connection: Connection, now: int) -> LastRun | None:
    """None while the store cannot be read."""
    spills = []
    # These are read first, since the writer may meanwhile store them and delete their files.
    for path in spill.waiting(connection.folder):
        with suppress(DelaycastError, OSError):
            spills.append(spill.read(path))
    with suppress(StoreError), connection.reading() as db, db.transaction():
        known = {incident.id: incident for incident in incidents.still_open(db)}
        known |= {incident.id: incident for spilt in spills for incident in spilt.incidents_in(db)}
        ended = max([journal.last_stamp(db), *(spilt.last_stamp for spilt in spills)])
        still_open = [incident for incident in known.values() if incident.end is None]
        return LastRun(min(ended, now), still_open, incidents.closed_thresholds(db, now - max(QUIET.values())))
    return None
