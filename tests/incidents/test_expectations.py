"""Thresholds that the daemon's forecasts of hours and of growth expect to be passed."""

import numpy as np

from delaycast.arrays import blank
from delaycast.daemon.forecast_thresholds import expected
from delaycast.incidents.correlation import Correlator
from delaycast.incidents.episode import Episode
from delaycast.incidents.expectations import Expectations
from delaycast.incidents.incident import Member
from delaycast.records import DAY, HOUR
from delaycast.series import TRAFFIC, Series, Watch
from delaycast.store.issued import CAPACITY, ISSUED

LINK, NOON = Series(TRAFFIC, "wan", "in", 60, {}, {}), 20_000 * DAY + 12 * HOUR


class Link:
    def __init__(self):
        self.correlator, self.expectations, self.told = Correlator([LINK]), Expectations(), []

    def tell(self, member):
        for updated in self.correlator.update([member] if member else []):
            self.expectations.note_ended(updated)
        self.told += [change for change in self.correlator.changes(lambda _: False) if change.state != "changed"]

    def issue(self, topic, records, now):
        records["series"] = 1
        for series, forecast in expected(topic, records, {1: Watch(LINK, threshold=80e6)}, now):
            standing = (self.correlator.member(LINK.identity, origin) for origin in ("forecast", "measured"))
            self.tell(self.expectations.judge(series, forecast, next(filter(None, standing), None)))

    def hours(self, hours_after_noon, peak):
        """The day ahead has its peak at 20:00."""
        records, now = blank(24, ISSUED), NOON + hours_after_noon * HOUR
        records["time"] = now + HOUR * np.arange(24)
        records["forecast"] = np.where(records["time"] % DAY == 20 * HOUR, peak * 1e6, 10e6)
        self.issue("day_ahead", records, now + 1)

    def capacity(self, day, days_left):
        record, now = blank(1, CAPACITY), NOON + day * DAY
        record["expected"], record["peak"], record["threshold"] = now + days_left * DAY, 70e6, 80e6
        self.issue("capacity", record, now)

    @property
    def states(self):
        return [change.state for change in self.told]


def test_tonight_is_told_once_however_the_reissues_wobble_and_ends_when_its_hour_has_gone_by():
    link = Link()
    for hour, peak in enumerate([70, 85, 78, 83, 75, 81, 79, 79, 79]):
        link.hours(hour, peak)
    assert link.states == ["opened"]
    assert link.told[0].incident.summary == (
        "wan in is expected to pass the threshold: 85.0 Mbit/s is forecast in about 7 h, against 80.0 Mbit/s."
    )
    for hour, peak in enumerate([79, 82, 60, 90], 9):
        link.hours(hour, peak)
    assert link.states == ["opened", "closed"]
    assert link.told[1].incident.summary.endswith("It is no longer expected to.")


def test_the_passing_takes_over_the_forecasts_incident_and_an_outage_does_not():
    link = Link()
    link.hours(0, 90)
    link.tell(Member.of(LINK, Episode(1, "down", NOON + 1, NOON + 2, ending="recovered")))
    assert link.states == ["opened", "opened", "closed"]
    passing = Episode(1, "threshold", NOON + 8 * HOUR, threshold=80e6, above=0.6)
    link.tell(Member.of(LINK, passing))
    link.hours(8, 90)
    link.tell(Member.of(LINK, passing._replace(end=NOON + 9 * HOUR, ending="recovered")))
    link.hours(10, 90)
    (forecast, *_, (state, closed)) = link.told
    assert (len(link.told), state, closed.id, closed.start) == (4, "closed", forecast.incident.id, passing.start)
    assert "for 1 h: 60% of samples above 80.0 Mbit/s, as was forecast" in closed.summary
    link.hours(23, 90)
    assert link.states[4:] == ["opened"]


def test_a_capacity_date_opens_within_30_days_and_closes_only_well_beyond():
    link = Link()
    for day, left in enumerate([np.nan, 90, 31, 28, 35, 25, 55]):
        link.capacity(day, left)
        link.hours(24 * day, 20)
    assert link.states == ["opened"]
    assert "is expected to be full" in (summary := link.told[0].incident.summary)
    assert "will reach 80.0 Mbit/s in about 28 days" in summary
    for day, left in enumerate([np.nan, 20, 70, 20], 7):
        link.capacity(day, left)
    assert link.states == ["opened", "closed"]
