"""Incidents as a log that a person might have kept, in local time."""

import sys
from collections.abc import Sequence
from datetime import tzinfo
from itertools import groupby

from delaycast.cli import terminal
from delaycast.incidents.incident import Incident, Member
from delaycast.incidents.summary import figures_of
from delaycast.local_time import format_clock, format_day, format_length, local
from delaycast.query.incidents import by_kind, is_silenced
from delaycast.query.measured import Measured
from delaycast.query.snapshot import matches
from delaycast.records import SECOND
from delaycast.store.silences import Silence
from delaycast.text import counted, first_few
from delaycast.units import unix_microseconds

_ON_A_TERMINAL = 200
_NAMED = 3
_TIMES_WIDTH = len("23:59:59 to Mon 00:01")


class Log:
    def __init__(self, zone: tzinfo, silences: Sequence[Silence], pattern: str | None, last_seen: int | None) -> None:
        """`last_seen` is None while a daemon runs. Otherwise it is when the last one last measured, or 0."""
        self._zone, self._silences, self._pattern, self._last_seen = zone, silences, pattern, last_seen
        self._of = f" for {pattern}" if pattern else ""

    def show(self, found: list[Incident], within: tuple[int, int] | None, *, everything: bool) -> None:
        """With their sum. With no range, they are the open ones."""
        shown = found if everything or not sys.stdout.isatty() else found[-_ON_A_TERMINAL:]
        self.entries(shown)
        terminal.say(self._sum(found, within), bold=bool(found))
        if len(shown) < len(found):
            terminal.say(f"Only the newest {len(shown)} are shown. Add --all, or give a pattern or a shorter range.")

    def entries(self, shown: Sequence[Incident]) -> None:
        """Each under the day on which it began."""
        kind_width = max((len(one.kind) for one in shown), default=0)
        for day, own in groupby(shown, lambda one: format_day(local(one.start, self._zone))):
            terminal.say(day, bold=True)
            for incident in own:
                self._entry(incident, kind_width)
            print()

    def _entry(self, incident: Incident, kind_width: int) -> None:
        first = f"  {self._times(incident):<{_TIMES_WIDTH}}  {incident.kind:<{kind_width}}  "
        sentences = [incident.summary, self._so_far(incident), self._members(incident)]
        sentences.append("Silenced." * is_silenced(incident, self._silences))
        terminal.say(" ".join(filter(None, sentences)), first=first)

    def _times(self, what: Incident | Member) -> str:
        start = local(what.start, self._zone)
        if what.end is None:
            return f"{format_clock(start, '%H:%M:%S')}, still open"
        end = local(what.end, self._zone)
        days = (end.date() - start.date()).days
        layout = "%H:%M:%S" if not days else "%a %H:%M" if days < 6 else f"{end.day} %b %H:%M"
        return f"{format_clock(start, '%H:%M:%S', beside=end)} to {format_clock(end, layout, beside=start)}"

    def _so_far(self, incident: Incident) -> str:
        if incident.end is not None:
            return ""
        if self._last_seen is None:
            return f"It has lasted {_length(incident.start, unix_microseconds())}."
        if self._last_seen <= incident.start:
            return ""
        return f"It had lasted {_length(incident.start, self._last_seen)} when the daemon stopped."

    def _members(self, incident: Incident) -> str:
        """A group's summary names only a few, so the part of those that were asked for is added."""
        if not self._pattern or len(incident.targets) == 1:
            return ""
        own = [member for member in incident.members if matches(member.series, self._pattern)]
        if len(own) == 1:
            one, figures = own[0], figures_of(own[0])
            return f"{one.series.title} itself: {one.kind} from {self._times(one)}{f' ({figures})' * bool(figures)}."
        names = list(dict.fromkeys(member.series.target for member in own))
        return f"Of those, {first_few(names, _NAMED)} match." * (1 < len(names) < len(incident.targets))

    def _sum(self, found: list[Incident], within: tuple[int, int] | None) -> str:
        noun = "incident" if within else "open incident"
        where = self._of + (f" {self._stretch(*within, zoned=True)}" if within else "")
        if not found:
            return f"No {noun}s{' are on record' * bool(within)}{where}."
        kinds, still = by_kind(found), sum(one.end is None for one in found)
        return f"{counted(len(found), noun)}{where}: {kinds}{f'; {still:,} still open' * bool(still and within)}."

    def _moment(self, time: int) -> str:
        moment = local(time, self._zone)
        day, _, year = format_day(moment).rpartition(" ")
        return f"{day}{f' {year}' * (moment.year != local(unix_microseconds(), self._zone).year)} {moment:%H:%M}"

    def _stretch(self, start: int, end: int, *, zoned: bool = False) -> str:
        first, last = local(start, self._zone), local(end, self._zone)
        changed = first.utcoffset() != last.utcoffset()
        ending = f"{last:%H:%M}" if first.date() == last.date() else self._moment(end)
        return f"from {self._moment(start)}{f' {first:%Z}' * changed} to {ending}{f' {last:%Z}' * (changed or zoned)}"

    def say_what_was_measured(self, measured: Measured) -> None:
        if measured.complete:
            return
        if measured.seconds:
            text = f"Only {format_length(measured.seconds)} of that time was measured"
            text += " in detail" * bool(measured.unexamined_seconds)
            terminal.say(f"{text}{f', and nothing {self._stretch(*measured.gap)}' if measured.gap else ''}.")
        elif not measured.unexamined_seconds:
            terminal.say("Nothing was measured in that time, so that does not mean that all was well.")
        if measured.unexamined_seconds:
            old = format_length(measured.unexamined_seconds)
            terminal.say(f"{old} has only means or older history, with no record of incidents: see `delaycast report`.")

    def say_stopped(self, found: list[Incident]) -> None:
        since = f", and nothing has been measured since {self._moment(self._last_seen)}" if self._last_seen else ""
        what = "What is shown as open may be over" if found else "How things stand now is not known"
        terminal.say(f"No daemon is running{since}. {what}.")

    def point_to(self, earlier: int | None) -> None:
        """Imported history is seldom of the last day."""
        if earlier is not None:
            day = f"{local(earlier, self._zone):%Y-%m-%d}"
            terminal.say(f"The last one began on {self._moment(earlier)}; to see it, add --since {day}.")


def _length(start: int, end: int) -> str:
    return format_length((end - start) / SECOND)
