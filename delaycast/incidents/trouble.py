"""One series' conditions, merged into episodes. Only a series to which something happens has any of this."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from delaycast.incidents.batch import SENT, Mark
from delaycast.incidents.episode import Ending, Episode, Respite
from delaycast.incidents.outages import Outage, Outages, longest_lull
from delaycast.records import OUTAGE, SECOND, IncidentKind

KINDS: dict[str, IncidentKind] = {
    "flapping": "flapping",
    "down": "down",
    "lossy": "lossy",
    "above": "threshold",
    "foreseen": "threshold",
    "slow": "slow",
    "jittery": "slow",
}
"""Each condition's kind, the most telling first."""

_TELLING_SHARE = 1 / 20
"""A condition that is over names an episode only if it took up this much of it."""
_LULLS, _FEWEST_HOLDS = 4, 3
"""Flapping is over after so many of its longest lulls, and no sooner than after so many holds."""
_OUTLASTS = 1.5
"""An outage that lasts this many times as long as the flaps before it is no flap."""
_place = attrgetter("sent")


@dataclass
class _Open:
    """An episode that has not ended."""

    start: Mark
    end: Mark
    """The latest end of any of its conditions."""
    told: IncidentKind | None = None
    told_respite: Respite | None = None
    ending: Ending = "recovered"
    spans: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """How long each condition that is over had lasted."""
    outages: int = 0
    lost_in_outages: float = 0
    longest: float = 0
    outstanding: float = 0
    """The seconds of the longest outage that outlasted the flaps before it."""
    one_interval: bool = True

    def count(self, outage: Outage) -> None:
        self.outages, self.lost_in_outages = self.outages + 1, self.lost_in_outages + outage.lost
        self.longest = max(self.longest, outage.seconds)


def _start_of(episode: Episode, now: Mark, interval: float) -> Mark:
    """A mark from which the stretch up to `now` has the episode's figures, if it has any."""
    sent = max(episode.at - episode.start, 0) / SECOND // interval * (not math.isnan(episode.loss))
    figures = (episode.loss, episode.above, episode.value, episode.jitter)
    loss, *means = (0 if math.isnan(figure) else figure for figure in figures)
    counts = sent, sent * loss, *(sent * (1 - loss) * mean for mean in means), sent * loss
    return Mark(episode.start, episode.start, *(own - count for own, count in zip(now[SENT:], counts, strict=True)))


class Trouble:
    """At each sample at which something happens: say what, and call `advance` and `tell`."""

    def __init__(self, row: int, well_since: int) -> None:
        self._row, self.outages = row, Outages()
        self.active: dict[str, Mark] = {}
        self.open: _Open | None = None
        self.stirring = False
        """Whether another condition may be on its way, which keeps an episode open."""
        self.figures: dict[str, Any] = {}
        """Those fields of an Episode that marks do not give."""
        self._well_since = well_since
        self._ended: Mark | None = None
        """Where the last episode ended. Marks are compared by their counts, since clocks can step back."""
        self._deadlines: dict[str, tuple[float, Mark]] = {}
        """For down and flapping: the count of replies at which it is over, and where it will then have ended."""
        self._lull = 0.0
        self._interval = math.nan
        self._down = self._long_outage = math.inf
        """The losses in a row that make it down, and the seconds from which an outage outlasts any flaps."""

    def keep_pace(self, interval: float, down: int, flap: int) -> None:
        if self.open and interval != self._interval:
            self.open.one_interval = False
        self._interval, self._down, self._long_outage = interval, down, (flap - 2) * interval

    @property
    def deadline(self) -> float:
        return min((replies for replies, _ in self._deadlines.values()), default=math.inf)

    def has_been(self, names: tuple[str, ...]) -> bool:
        """Whether the open episode has had any of these conditions."""
        return any(self.open and (name in self.active or name in self.open.spans) for name in names)

    def advance(self, now: Mark) -> None:
        for name, (replies, end) in list(self._deadlines.items()):
            if now.replies >= replies:
                del self._deadlines[name]
                self.end(name, end)
                if name == "flapping":
                    self.outages.past.clear()

    def begin(self, name: str, onset: Mark) -> None:
        if self._ended and onset.sent < self._ended.sent:
            onset = self._ended
        self.active.setdefault(name, onset)
        if not self.open:
            self.open = _Open(onset, onset)
            for outage in self.outages.past:
                if outage.start.sent >= onset.sent:
                    self.open.count(outage)
        self.open.start = min(self.open.start, onset, key=_place)

    def end(self, name: str, end: Mark, ending: Ending = "recovered") -> None:
        if self.open and (onset := self.active.pop(name, None)):
            self.open.spans[name] += max(end.until - onset.time, 1)
            # A forecast lags the values, so it does not prolong what they have shown.
            if name != "foreseen" or "above" not in self.open.spans:
                self.open.end = max(end, self.open.end, key=_place)
            # The end of loss does not make a recovery of a delay that has stayed high.
            if ending != "recovered" or name in ("slow", "above"):
                self.open.ending = ending

    def outage_begins(self, start: Mark, hold: int, flap: int, slow_flap: int) -> None:
        self.outages.since = start
        self._deadlines.clear()
        if "flapping" in self.active:
            last = self.outages.past[-1].start if self.outages.past else start
            self._lull = max(self._lull, start.replies - last.replies)
        elif starts := self.outages.flapping(start, hold, flap, slow_flap):
            self._lull = longest_lull(starts)
            # Outages that were episodes of their own stay so.
            self.begin(
                "flapping", next((one for one in starts if not self._ended or one.sent >= self._ended.sent), start)
            )

    def outage_ends(self, end: Mark, hold: int, slow_flap: int) -> None:
        if not self.outages.since:
            return
        outage = Outage(self.outages.since, end)
        if self.open:
            self.open.outstanding = max(self.open.outstanding, outage.seconds * self._outlasts(outage))
            self.open.count(outage)
        self.outages.past.append(outage)
        self.outages.since = None
        quiet = {"down": hold + 1, "flapping": min(max(_LULLS * self._lull, _FEWEST_HOLDS * hold), 2 * slow_flap)}
        self._deadlines = {name: (end.replies + quiet[name], end) for name in quiet if name in self.active}

    def _outlasts(self, outage: Outage) -> bool:
        """Whether the outage under way is down, and long beside those before it."""
        assert self.open
        flaps = max([self.open.longest, *(one.seconds for one in list(self.outages.past)[-2:])])
        return outage.lost >= self._down and outage.seconds > min(_OUTLASTS * flaps, self._long_outage)

    def resume(self, names: list[str], episode: Episode, now: Mark, hold: int, flap: int, interval: float) -> None:
        """Take up an earlier run's episode, whose last sample was at `now`."""
        self.keep_pace(interval, max(hold, OUTAGE), flap)
        start, kind, self._ended = _start_of(episode, now, interval), episode.kind, None
        self.open = _Open(start, start, kind, outages=episode.outages, longest=episode.longest)
        self.active = dict.fromkeys(names, start)
        if kind == "down":
            self.outages.since, self.open.outages = start, max(episode.outages - 1, 0)
        elif kind == "flapping":
            # Its longest lull is not known, and is taken to be twice the mean one.
            self._lull = 2 * (now.replies - start.replies) / max(episode.outages - 1, 1) or flap / _LULLS
            self.open.lost_in_outages = now.lost - start.lost
            self._deadlines = {kind: (now.replies + max(_LULLS * self._lull, _FEWEST_HOLDS * hold), now)}

    def tell(self, now: Mark) -> Episode | None:
        """The episode, if it has just opened, changed its kind or its respite, or ended."""
        if not self.open:
            return None
        if self.active or self.stirring:
            episode = self.episode(now)
            news = (episode.kind, episode.respite) != (self.open.told, self.open.told_respite)
            self.open.told, self.open.told_respite = episode.kind, episode.respite
            return episode if news else None
        end = int(max(self.open.end.until, self.open.start.time))
        episode = self.episode(self.open.end)._replace(end=end, at=int(now.time), ending=self.open.ending, respite=None)
        self._ended, self._well_since = self.open.end, end
        self.open, self.figures = None, {}
        return episode

    def finish(self, now: Mark) -> Episode:
        """End the open episode for want of samples. A host that was down and has answered again has recovered."""
        assert self.open
        if self.active.keys() <= self._deadlines.keys() - {"flapping"}:
            end = max([*(end for _, end in self._deadlines.values()), self.open.end], key=_place)
            return self.episode(end)._replace(end=int(max(end.until, self.open.start.time)), ending="recovered")
        return self.episode(now)._replace(end=int(now.time), ending="end of data")

    @property
    def current(self) -> tuple[IncidentKind | None, int]:
        """What is wrong just now, and since when."""
        if self.outages.since and not (self.open and self.open.told == "flapping"):
            return "down", int(self.active.get("down", self.outages.since).time)
        if not self.open:
            return None, self._well_since
        names = (name for name in KINDS if name in self.active and (name, self.open.told) != ("flapping", "lossy"))
        name = next(names, None)
        return (KINDS[name], int(self.active[name].time)) if name else (self.open.told, int(self.open.start.time))

    def episode(self, now: Mark) -> Episode:
        """The open episode, with its figures up to there."""
        assert self.open
        start, outages, longest, in_outages = self.open.start, self.open.outages, self.open.longest, 0.0
        down = self.open.outstanding * SECOND > (now.until - start.time) / 2
        if self.outages.since:
            down |= self._outlasts(outage := Outage(self.outages.since, now))
            outages, longest, in_outages = outages + 1, max(longest, outage.seconds), outage.lost
        lost, replies = now.lost - start.lost, now.replies - start.replies or math.nan
        outages_matter = 3 * (in_outages + self.open.lost_in_outages) >= lost
        name = "down" if down else self._most_telling(now.until - start.time, outages_matter)
        respite: Respite = "answering" if self.active.keys() - {"down"} else "recovering"
        return Episode(
            self._row,
            KINDS[name],
            int(start.time),
            at=int(now.time),
            loss=lost / (now.sent - start.sent or math.nan),
            outages=outages,
            longest=longest,
            value=(now.total - start.total) / replies,
            jitter=(now.swing - start.swing) / replies,
            jittery=name == "jittery",
            above=(now.above - start.above) / replies,
            foreseen=name == "foreseen",
            measured=(now.sent - start.sent) * self._interval if self.open.one_interval else math.nan,
            respite=respite if name == "down" and not self.outages.since else None,
            **self.figures,
        )

    def _most_telling(self, length: float, outages_matter: bool) -> str:
        assert self.open
        spans = self.open.spans
        names = [name for name in KINDS if name in self.active or name in spans]
        if "lossy" in self.active and "down" not in self.active and not outages_matter:
            # Heavy scattered loss has runs of five by chance, which may at first have passed for flapping.
            return "lossy"
        for name in names:
            telling = spans.get(name, 0) >= _TELLING_SHARE * length
            if name in self.active or (telling and (outages_matter or name not in ("down", "flapping"))):
                return name
        return max(names, key=spans.__getitem__)
