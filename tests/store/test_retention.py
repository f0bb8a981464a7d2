import numpy as np

from delaycast.records import DAY, HOUR, SECOND
from delaycast.store import compaction, imports, journal, retention
from delaycast.store.history import History
from tests.store.samples import START, hosts, made, record

WEEK = 7 * 86400


def live(db, series, days, *, max_bytes=10**9, destination=None, first_day=0):
    """Simulate so many days of a sample a minute. Returns the file's size after each, and the undelivered count."""
    sizes, undelivered = [], 0
    for day in range(first_day, first_day + days):
        for quarter in range(day * 4, day * 4 + 4):
            record(db, made(series, range(quarter * 21600, (quarter + 1) * 21600, 60)))
            now = START + (quarter + 1) * 6 * HOUR
            compaction.compact(db, now, 0)
            undelivered += retention.enforce(db, now, WEEK, max_bytes, destination)
        sizes.append(retention.file_bytes(db))
    return sizes, undelivered


def test_the_store_levels_off_and_roll_ups_outlive_samples(db):
    series = hosts(db, 10)
    sizes, _ = live(db, series, 28)
    assert sizes[27] - sizes[13] < 14 * 24 * 10 * 100, "two more weeks add only roll-ups, of under 100 bytes each"
    past = History(db, "delay")
    ages = (START + 28 * DAY - past.samples(series[0].id)["time"]) / DAY
    assert 7 <= ages.max() <= 7.5
    assert len(past.hourly(series[0].id, START + 28 * DAY, 1000)[0]) == 28 * 24


def test_roll_ups_go_after_400_days(db):
    live(db, hosts(db), 2)
    retention.enforce(db, START + 401 * DAY, WEEK, 10**9, None)
    assert db.rows("SELECT min(hour), count(*) FROM hourly") == [((START + DAY) // HOUR, 24)]


def test_the_size_limit_takes_the_oldest_first_and_gives_space_back(db):
    series = hosts(db, 10)
    sizes, _ = live(db, series, 6)
    retention.enforce(db, START + 6 * DAY, WEEK, 100_000, None)
    times = History(db, "delay").samples(series[0].id)["time"]
    assert 50_000 < retention.raw_bytes(db) <= 100_000
    assert times[-1] == START + 6 * DAY - 60 * SECOND
    assert set(np.diff(times)) == {60 * SECOND}
    assert retention.file_bytes(db) < 0.6 * sizes[-1]


def test_the_journal_waits_for_a_destination_and_what_it_cannot_keep_is_counted(db):
    series = hosts(db)
    assert journal.cursor(db, "influx") == 0
    assert live(db, series, 6, destination="influx")[1] == 0
    assert sum(len(entry.records) for entry in journal.after(db, 0, 10**6)) == 6 * 1440
    undelivered = live(db, series, 4, destination="influx", first_day=6)[1]
    waiting = sum(len(entry.records) for entry in journal.after(db, journal.cursor(db, "influx"), 10**6))
    assert undelivered + waiting == 10 * 1440
    assert 7 * 1440 <= waiting < 8 * 1440


def test_an_abandoned_destination_never_costs_history(db):
    series = hosts(db, 10)
    journal.cursor(db, "old")
    live(db, series, 3, max_bytes=1_000_000)
    assert len(History(db, "delay").samples(series[0].id)) == 3 * 1440


def test_an_import_of_ancient_data_is_kept_for_the_whole_retention(db):
    (series,) = hosts(db)
    now = START + 1000 * DAY
    imports.add(db, series.id, made([series], range(100)), None, "digest", now)
    for days, kept in ((6, 100), (8, 0)):
        retention.enforce(db, now + days * DAY, WEEK, 10**9, None)
        assert len(History(db, "delay").samples(series.id)) == db.value("SELECT total(count) FROM hourly") == kept
