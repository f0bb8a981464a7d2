"""Keeping the members of open incidents in step with detection, forecasts, the sources' problems and the roster."""

import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from delaycast.arrays import Ints
from delaycast.daemon.roster import Roster
from delaycast.engine.engine import Engine
from delaycast.incidents.correlation import Correlator
from delaycast.incidents.episode import Episode
from delaycast.incidents.expectations import Expectations
from delaycast.incidents.faults import Held, Moment
from delaycast.incidents.incident import Closing, Expected, Identity, Incident, Member
from delaycast.incidents.routes import Routes
from delaycast.records import SECOND
from delaycast.series import Problem, Series

_POLLS_AWAITED, _SECONDS_AWAITED = 3, 5.0
"""An interface is watched only once it has been polled, so after a start or a rename it is given this long."""


class Members:
    """Only the thread that keeps the incidents uses it."""

    def __init__(self, engine: Engine, roster: Roster, routes: Callable[[], Routes]) -> None:
        self._engine, self._roster = engine, roster
        self.correlator, self._expectations = Correlator(routes=routes), Expectations()
        self.has_moved: Callable[[Series], bool] = lambda _: False
        """Whether a series that is no longer watched here has gone to another shard."""
        self._revision = -1
        self._keys: dict[Identity, int] = {}
        """The key under which detection has each open episode."""
        self._awaited: dict[Identity, float] = {}
        self._stopped = 0
        self._back_at: dict[Identity, int | None] = {}
        """For each member that the last run left, when its series was watched again."""
        self._unmeasured, self._problems = Held[Identity](), tuple[Problem, ...]()
        self._blocked: dict[Identity, tuple[Series, str]] = {}

    def _update(self, members: Sequence[Member]) -> None:
        for member in self.correlator.update(members):
            self._expectations.note_ended(member)
            if member.end is not None and member.origin == "measured":
                self._keys.pop(member.series.identity, None)
                self._back_at.pop(member.series.identity, None)

    def resume(self, incidents: Sequence[Incident], closed: Sequence[Incident], gone: Moment, now: Moment) -> None:
        self._stopped, self._revision = gone.stamp, -1
        for member in (member for incident in closed for member in incident.members):
            self._expectations.note_ended(member)
        for incident in incidents:
            self.correlator.resume(incident)
            for member in (member for member in incident.members if member.end is None):
                self._back_at[member.series.identity] = None
                self._await(member.series)
                if member.origin == "fault":
                    self._unmeasured.resume(member.series.identity, gone)

    def _await(self, series: Series) -> None:
        if series.metric.transient:
            self._awaited[series.identity] = time.monotonic() + _POLLS_AWAITED * series.interval + _SECONDS_AWAITED

    def rename(self, names: Mapping[Identity, str]) -> None:
        self.correlator.rename(names)
        new = set(names.values())
        for member in self.correlator.lasting() if names else ():
            if member.series.target in new:
                self._await(member.series)
                if member.origin == "fault":
                    self._unmeasured.standing.add(member.series.identity)

    def follow_roster(self, now: Moment) -> None:
        """End the members whose series have gone, and have detection take up those whose series are new to it."""
        awaited = {identity: until for identity, until in self._awaited.items() if until > now.steady}
        if (self._revision, self._awaited) == (self._roster.revision, awaited):
            return
        self._revision, self._awaited, gone, taken_up = self._roster.revision, awaited, [], []
        self.correlator.watch(watch.series for watch in self._roster.watches.copy().values())
        for member in self.correlator.lasting():
            identity = member.series.identity
            if key := self._roster.key_of(identity):
                if identity in self._back_at:
                    self._back_at[identity] = self._back_at[identity] or now.stamp
                if member.origin == "measured" and self._keys.get(identity) != key:
                    self._keys[identity] = key
                    episode = member.episode or Episode(key, member.kind, member.start)
                    taken_up.append(episode._replace(series=key, start=member.start))
            elif identity not in awaited:
                closing: Closing = "moved" if self.has_moved(member.series) else "removed"
                gone.append(member.ended(now.stamp if self._back_at.get(identity, 1) else self._stopped, closing))
                self._unmeasured.standing.discard(identity)
        self._update(gone)
        for tracker in self._engine.trackers.values() if taken_up else ():
            self._engine.call(tracker.judge.resume, taken_up)

    def take_episodes(self, episodes: Sequence[Episode]) -> None:
        members = []
        for episode in episodes:
            if watch := self._roster.watches.get(episode.series):
                self._keys[watch.series.identity] = episode.series
                members.append(self._ended_unseen(watch.series, episode) or Member.of(watch.series, episode))
        self._update(members)

    def _ended_unseen(self, series: Series, episode: Episode) -> Member | None:
        """If all was well from this run's first sample, it is only known to have lasted until the last run ended."""
        back_at = self._back_at.get(series.identity)
        if (
            back_at
            and episode.ending == "recovered"
            and (episode.end or 0) <= back_at + (series.interval + 0.5) * SECOND
        ):
            member = self.correlator.member(series.identity, "measured")
            return member and member.ended(self._stopped, "while stopped")
        return None

    def with_moving_figures(self) -> Ints:
        """The keys of the open episodes, but for outages, whose summaries do not change."""
        moving = (one for one in self.correlator.lasting() if one.origin == "measured" and one.kind != "down")
        return np.array([self._keys.get(one.series.identity, 0) for one in moving], np.int64)

    def take_forecasts(self, forecasts: Sequence[tuple[Series, Expected]]) -> None:
        news = []
        for series, expected in forecasts:
            passing = self.correlator.member(series.identity, "measured")
            passing = passing if passing and passing.kind == "threshold" else None
            if self._roster.key_of(series.identity):
                standing = self.correlator.member(series.identity, "forecast") or passing
                news.append(self._expectations.judge(series, expected, standing))
        self._update([member for member in news if member])

    def take_problems(self, problems: tuple[Problem, ...], now: Moment, hold: float) -> None:
        """A series that cannot be measured is a fault."""
        if problems != self._problems:
            watches = (
                (self._roster.watches.get(key), one.text) for one in problems if one.blocking for key in one.series
            )
            self._blocked = {watch.series.identity: (watch.series, text) for watch, text in watches if watch}
            self._problems = problems
        news = []
        for identity, since in self._unmeasured.turned(self._blocked, now, hold).items():
            member = self.correlator.member(identity, "fault")
            if identity not in self._blocked:
                closing = member and member.ended(since, "while stopped" if since == self._stopped else "recovered")
                news += [closing] if closing else []
            elif not member and self._roster.key_of(identity):
                series, text = self._blocked[identity]
                news.append(Member(series, "fault", since, None, problem=text))
        self._update(news)
