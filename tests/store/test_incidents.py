"""Incidents in the store: what is read back, renaming, forgetting, expiry and the spill file."""

import pytest

from delaycast.incidents.correlation import group
from delaycast.incidents.episode import Episode
from delaycast.incidents.summary import summarised
from delaycast.records import SECOND
from delaycast.series import DELAY, Series
from delaycast.store import catalog, incidents, journal, spill, targets
from delaycast.store.database import Database
from tests.store.frozen import thaw
from tests.store.samples import START, enforce

DAY_SECONDS = 86_400


@pytest.fixture
def stored(tmp_path):
    """A store, its three hosts, and two incidents that are not saved yet: of the first two, and of the first alone."""
    with Database(tmp_path, write=True) as db:
        hosts = catalog.register(db, [Series(DELAY, name, "", 1, {}, {}) for name in ("alpha", "beta", "gamma")])
        spans = (hosts[0].id, 0, 60), (hosts[1].id, 0, 60), (hosts[0].id, 900, 960)
        episodes = (
            Episode(number, "lossy", START + start * SECOND, START + end * SECOND, ending="recovered", loss=0.2)
            for number, start, end in spans
        )
        yield db, hosts, group(episodes, {host.id: host for host in hosts})


def summaries(db):
    return [incident.summary.partition(" for ")[0] for incident in incidents.read(db)]


def test_what_is_read_back_gives_the_same_summary(stored):
    db, _, made = stored
    incidents.save(db, made, 0)
    assert [summarised(one).document() for one in incidents.read(db)] == [one.document() for one in made]


def test_summaries_follow_a_rename_and_a_forget_leaves_no_trace_even_if_saved_again(stored):
    db, hosts, made = stored
    incidents.save(db, made, 0)
    targets.rename(db, hosts[:1], {"alpha": "omega"})
    assert summaries(db) == ["2 hosts were lossy", "omega was lossy"]
    targets.forget(db, hosts[:1])
    assert summaries(db) == ["beta was lossy"]
    incidents.save(db, made, 0)
    assert (summaries(db), db.column("SELECT series FROM incident_members")) == (["beta was lossy"], [hosts[1].id])


def test_they_go_400_days_after_they_closed_by_the_stores_clock(stored):
    db, _, (closed, later) = stored
    incidents.save(db, [closed, later._replace(end=None)], 0)
    enforce(db, 399 * DAY_SECONDS)
    assert len(incidents.read(db)) == 2
    enforce(db, 401 * DAY_SECONDS)
    assert [one.id for one in incidents.read(db)] == db.column("SELECT incident FROM incident_members") == [later.id]


def test_a_spill_holds_them_through_a_rename(stored):
    db, hosts, made = stored
    path = spill.write(db.folder, spill.Spill({}, {}, db.get("mark"), journal.end(db), made))
    targets.rename(db, hosts[:1], {"alpha": "omega"})
    incidents.save(db, spill.read(path).incidents_in(db), 0)
    assert [one.targets for one in incidents.read(db)] == [["omega", "beta"], ["omega"]]


def test_those_of_format_2_read_as_they_did(tmp_path):
    thaw("format-2", tmp_path)
    with Database(tmp_path) as db:
        closed, lasting = incidents.read(db)
    assert closed.summary == "web was lossy for 40 s: 17% lost, timed out. It has recovered."
    assert (closed.members[0].episode.loss, lasting.targets, lasting.end) == (0.167, ["dead"], None)
