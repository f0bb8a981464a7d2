import numpy as np
import pytest

from delaycast.arrays import blank
from delaycast.hops.path import Hop, Known, Path
from delaycast.records import DAY, EVENT, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC
from delaycast.store import catalog, chunks, history, issued, journal, retention, traces
from delaycast.store.folder import Lock
from delaycast.store.history import History
from tests.store.samples import START, WEEK, bring, compact, enforce, hosts, made, record


def live(db, series, days, *, first_day=0, **limits):
    """Simulate so many days of a sample a minute. Returns the file's size after each, and the undelivered count."""
    sizes, undelivered = [], 0
    for day in range(first_day, first_day + days):
        for quarter in range(day * 4, day * 4 + 4):
            record(db, made(series, range(quarter * 21600, (quarter + 1) * 21600, 60)))
            compact(db, (quarter + 1) * 21600)
            undelivered += enforce(db, (quarter + 1) * 21600, **limits)
        sizes.append(db.file_bytes)
    return sizes, undelivered


def test_the_store_levels_off_and_roll_ups_outlive_samples(db):
    series = hosts(db, 10)
    sizes, _ = live(db, series, 28)
    assert sizes[27] - sizes[13] < 14 * 24 * 10 * 300, "two more weeks add only roll-ups, of under 300 bytes each"
    past = History(db, DELAY)
    ages = (START + 28 * DAY - past.samples(series[0].id)["time"]) / DAY
    assert 7 <= ages.max() <= 7.5
    assert len(past.hours(series[0].id, START + 28 * DAY, 1000)) == 28 * 24


def test_hours_go_after_400_days_and_days_stay(db):
    (series,) = hosts(db)
    live(db, [series], 3)
    before = History(db, DELAY).rollups(series.id, period=DAY)
    enforce(db, 401 * 86400 + 1)
    past = History(db, DELAY)
    assert 48 <= len(past.rollups(series.id).totals) <= 49
    after = past.rollups(series.id, period=DAY)
    assert after.totals["sent"].tolist() == [1440] * 3
    assert (after.quantiles(0.9) == before.quantiles(0.9)).all()


def test_the_size_limit_takes_the_oldest_first_and_gives_space_back(db):
    series = hosts(db, 10)
    record(db, made(series, range(-50_000, 0)))
    sizes, _ = live(db, series, 6)
    enforce(db, 6 * 86400, max_bytes=50_000)
    times = History(db, DELAY).samples(series[0].id)["time"]
    assert 25_000 < retention.limited_bytes(db) <= 50_000
    assert times[-1] == START + 6 * DAY - 60 * SECOND
    assert set(np.diff(times)) == {60 * SECOND}
    assert db.file_bytes < 0.6 * sizes[-1]


def test_the_journal_waits_for_a_sink_and_what_it_cannot_keep_is_counted(db):
    series = hosts(db)
    assert journal.advance(db, "influx", 0) == 0
    assert live(db, series, 6, destinations=["influx"])[1] == 0
    assert sum(len(entry.records) for entry in journal.after(db, 0, 10**6)) == 6 * 1440
    undelivered = live(db, series, 4, destinations=["influx"], first_day=6)[1]
    waiting = sum(len(entry.records) for entry in journal.after(db, journal.cursor(db, "influx"), 10**6))
    assert undelivered + waiting == 10 * 1440
    assert 7 * 1440 <= waiting < 8 * 1440


def test_an_abandoned_sink_never_costs_history(db):
    series = hosts(db, 10)
    journal.advance(db, "old", 0)
    live(db, series, 3, max_bytes=1_000_000)
    assert len(History(db, DELAY).samples(series[0].id)) == 3 * 1440


def test_an_import_of_ancient_data_is_kept_for_the_whole_retention_and_its_days_for_good(db):
    (series,) = hosts(db)
    bring(db, series, made([series], range(100)), START + 1000 * DAY)
    for days, kept in ((6, 100), (8, 0)):
        enforce(db, days * 86400)
        past = History(db, DELAY)
        assert len(past.samples(series.id)) == past.rollups(series.id).totals["sent"].sum() == kept
        assert past.rollups(series.id, period=DAY).totals["sent"].tolist() == [100]


def test_a_batch_stamped_in_the_future_expires_in_its_turn(db):
    series = hosts(db)
    record(db, made(series, [730 * 86400]))
    compact(db)
    live(db, series, 9)
    assert History(db, DELAY).samples(series[0].id)["time"].max() < START + 9 * DAY


@pytest.mark.parametrize(("limits", "days_kept"), [({}, 7), ({"max_bytes": 490_000}, 3)], ids=["age", "size"])
def test_the_events_and_day_ahead_forecasts_of_every_series_level_off(db, limits, days_kept):
    series = hosts(db, 96, metric=TRAFFIC)
    events, ahead = blank(len(series), EVENT), blank(24, issued.ISSUED)
    events["series"] = [one.id for one in series]
    for hour in range(12 * 24):
        with db.transaction(write=True):
            events["time"] = START + hour * HOUR
            history.keep_events(db, events, hour * 3600)
            ahead["time"], ahead["horizon"] = START + (hour + np.arange(24)) * HOUR, np.arange(1, 25) * 3600
            # The first series stops being watched.
            for ahead["series"] in events["series"][hour > 24 :]:
                issued.keep(db, ahead, hour * 3600)
        record(db, made(series[:1], [hour * 3600]), "traffic")
        compact(db, hour * 3600)
        enforce(db, hour * 3600, **limits)
    assert db.column("SELECT count(*) FROM events GROUP BY series") == pytest.approx([24 * days_kept] * 96, abs=3)
    assert db.column("SELECT count(*) FROM day_ahead GROUP BY series") == [25] * 95


def test_a_passing_interface_leaves_the_catalogue_and_a_long_lived_one_and_any_host_stay(db):
    passing, lasting, watched = hosts(db, 3, 60, TRAFFIC)
    (host,) = hosts(db)
    record(db, made([passing, watched], range(0, 600, 60)), "traffic")
    record(db, made([lasting], range(0, 30 * 86400, 60)), "traffic")
    compact(db, 31 * 86400)
    for day, left in ((0, 4), (6, 4), (8, 3), (3650, 3)):
        sum(retention.expire_series(db, day * 86400, WEEK, {watched.id}))
        assert len(catalog.everything(db)) == left
    assert {one.id for one in catalog.everything(db)} == {lasting.id, watched.id, host.id}


def test_a_path_goes_once_its_host_has_not_been_watched_for_the_retention(db):
    ids = watched, dropped, back = [one.id for one in hosts(db, 3)]
    path = Path(START, "192.0.2.1", "icmp", (Hop(1, "192.0.2.1", 3, 0),), "reached")
    traces.save(db, dict.fromkeys(ids, Known(path, path)))
    for day, watching in ((0, {watched}), (6, {watched, back})):
        sum(retention.expire_series(db, day * 86400, WEEK, watching))
        assert set(traces.read(db, ids)) == {watched, dropped, back}
    sum(retention.expire_series(db, 8 * 86400, WEEK, {watched}))
    assert traces.read(db, ids) == dict.fromkeys([watched, back], Known(path, path))


def test_the_chunks_of_a_failed_import_go_but_not_those_of_one_under_way(db):
    chunks.add(db, chunks.begin_batch(db, START, 0), made(hosts(db), range(9)))
    with Lock(db.folder, "import"):
        sum(retention.drop_failed_imports(db))
    assert db.value("SELECT count(*) FROM chunks") == 1
    sum(retention.drop_failed_imports(db))
    assert db.value("SELECT count(*) FROM chunks") == 0
