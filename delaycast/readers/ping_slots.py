"""A slot for every probe that ping sent, whether or not it has a line."""

from typing import NamedTuple

import numpy as np

from delaycast.readers.cells import latest
from delaycast.readers.ping_events import Events
from delaycast.readers.ping_lines import WINDOWS, Role
from delaycast.readers.ping_runs import follow
from delaycast.readers.reading import Reading, counted
from delaycast.records import Bools, Floats, Ints


class Slots(NamedTuple):
    of_probe: Ints
    """For each line that tells of a probe."""
    run: Ints
    """For each slot."""
    headers: Ints
    """The lines of the headers that have slots below them..."""
    of_header: Ints
    """...and the first of those slots."""
    absent: int
    """How many replies the summaries count that have no line."""


class _Sections(NamedTuple):
    """What stands between two headers or summaries. -1 is a number that a section does not give."""

    of_line: Ints
    header: Ints
    origin: Ints
    sent: Ints
    received: Ints


def _sections(events: Events) -> _Sections:
    header, summary = events.role == Role.HEADER, events.role == Role.SUMMARY
    # Windows may print a summary and carry on.
    closes = summary & ((events.program != WINDOWS) | (latest(header) < 0))
    section = np.cumsum(header | np.append(False, closes[:-1]))
    headers, origin, sent, received = np.full((4, section[-1] + 1), -1)
    headers[section[header]] = np.flatnonzero(header)
    for lines in summary, header:
        origin[section[lines]] = events.origin[lines]
    sent[section[summary]], received[section[summary]] = events.sent[summary], events.received[summary]
    return _Sections(section, headers, origin.clip(0), sent, received)


def assign_slots(events: Events, probes: Ints, replied: Bools, ticks: Floats, reading: Reading) -> Slots:
    """`probes` indexes the lines that tell of a probe, and `ticks` gives their stamps in intervals."""
    sections = _sections(events)
    home, count = sections.of_line[probes], len(sections.header)
    opens = np.diff(home, prepend=-1) > 0
    seqs = np.where(events.seq[probes] < 0, np.arange(len(probes)) - latest(opens), events.seq[probes])
    run, place = follow(seqs, replied, opens, sections.header[home] >= 0, ticks)

    # A section without probes is a run too: its summary may tell of losses.
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    silent = np.flatnonzero(np.bincount(home, minlength=count) == 0)
    section = np.append(home[starts], silent)
    header, origin, sent, received = (field[section] for field in sections[1:])
    low = np.append(np.minimum.reduceat(place, starts), sections.origin[silent])
    high = np.append(np.maximum.reduceat(place, starts), sections.origin[silent] - 1)
    replies = np.bincount(run[replied], minlength=len(low))
    headed = (header >= 0) & np.append(opens[starts], np.ones(len(silent), bool))
    # Losses before the first line and after the last count only where the log is no excerpt.
    whole = headed | (replies == received)
    summed = whole & (np.bincount(section)[section] == 1)
    low = np.where(whole, np.minimum(low, origin), low)
    unexplained = sent - received - (high - low + 1 - replies)
    trailing = np.minimum(sent - (high - low + 1), unexplained).clip(0)
    sizes = high - low + 1 + np.where(summed & ((replies > 0) | (received == 0) | (high >= low)), trailing, 0)
    reading.check_count(float(sizes.sum(dtype=np.float64)), "probes")
    if (runs := np.count_nonzero(sizes)) > 1:
        reading.note(f"Joined {counted(runs, 'run')} of ping.")

    order = np.argsort(section, kind="stable")
    first = np.empty(len(order), np.int64)
    first[order] = np.cumsum(sizes[order]) - sizes[order]
    # Windows counts an ICMP error as received.
    absent = 0 if events.program == WINDOWS else int((received - replies)[summed].clip(0).sum())
    headed &= sizes > 0
    run_of_slot = np.repeat(np.arange(len(order)), sizes[order])
    return Slots(first[run] + place - low[run], run_of_slot, header[headed], first[headed], absent)
