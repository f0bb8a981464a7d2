"""A slot for every probe that ping sent, whether or not it has a line, checked against ping's own summaries."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.readers.cells import latest
from delaycast.readers.ping.lines import Role
from delaycast.readers.ping.log import Log
from delaycast.readers.reading import Reading
from delaycast.text import counted

_WRAP = 1 << 16
_LATE = 256
"""A reply is never overtaken by more probes than this."""
_OUTAGE = 4096
"""Unless the stamps say otherwise, a step back that needs more losses than this to be a wrap is a new run."""


class Slots(NamedTuple):
    of_probe: Ints
    """For each line that tells of a probe."""
    run: Ints
    """For each slot."""
    headers: Ints
    """The lines of the headers that have slots below them..."""
    of_header: Ints
    """...and the first of those slots."""


def _follow(seqs: Ints, replied: Bools, opens: Bools, headed: Bools, ticks: Floats) -> tuple[Ints, Ints]:
    """Each line's run, and its sequence number counted on across wraps. Late replies and duplicates stay in their run.

    `opens` marks the first line after a header or a summary, and `headed` the lines that a header stands above.
    `ticks` is each line's stamp in intervals, or NaN.
    """
    seqs, opens = seqs % _WRAP, opens.copy()
    laps = np.zeros(len(seqs), np.int64)
    steps = np.diff(seqs, prepend=0)
    # Between these lines the numbers only rise, and nothing needs deciding.
    turns = np.flatnonzero(opens | (steps <= 0) | (steps > _LATE)).tolist()
    numbers, replies = np.append(seqs, -1).data, np.append(replied, False).data
    answered: set[int] = set()
    top = lap = 0
    for at, end in pairwise([*turns, len(seqs)]):
        seq, following = numbers[at], numbers[at + 1]
        back = top - lap - seq
        if opens[at]:
            fresh = True
        elif back < 0:
            late = back < _LATE - _WRAP
            # A leap that the stamps do not bear out joins two excerpts.
            fresh = not (late or headed[at]) and abs(ticks[at] - ticks[at - 1] + back) > -back / 2
            lap -= _WRAP if lap and late else 0
        elif back > _LATE:
            gap = _WRAP - back
            fresh = gap > _OUTAGE and not abs(ticks[at] - ticks[at - 1] - gap) < gap / 10
            lap += _WRAP
        else:
            repeats_on = replies[at + 1] and following > seq and following in answered and not opens[at + 1]
            fresh = bool(repeats_on) or (seq <= 1 and seq in answered and not lap and (back > 0 or not headed[at]))
        if fresh:
            opens[at], top, lap = True, 0, 0
            answered.clear()
        elif abs(back) > _LATE:
            answered.clear()
        laps[at:end] = lap
        top = max(top, lap + numbers[end - 1])
        answered.update(numbers[i] for i in range(max(at, end - _LATE - 1), end) if replies[i])
    return np.cumsum(opens, dtype=np.int32) - 1, seqs + laps


def _check(log: Log, summary: Ints, faulty: Bools, sizes: Ints, replies: Ints, reading: Reading) -> None:
    if faulty.any():
        run = int(faulty.argmax())
        line = summary[run]
        shown = (
            f"the lines above it show {counted(replies[run], 'reply')} to {counted(sizes[run], 'probe')}; "
            "lines are missing, or are in a form that delaycast does not know"
            if sizes[run]
            else "no line above it gives the time of a probe; ping prints those without -q, and with -s 16 or more"
        )
        raise reading.unreadable(
            f"the summary on line {log.stamps.lines[line]} counts {counted(log.received[line], 'reply')} to "
            f"{counted(log.sent[line], 'probe')}, but {shown}"
        )


def assign_slots(log: Log, probes: Ints, ticks: Floats, reading: Reading) -> Slots:
    """`probes` indexes the lines that tell of a probe, and `ticks` gives their stamps in intervals."""
    # A section is what stands between two headers or summaries.
    is_header, is_summary = log.role == Role.HEADER, log.role == Role.SUMMARY
    # A summary of nothing but losses, with no header, is not of the replies above it. It stands for its own header.
    above = np.append(log.role, np.int8(Role.SUMMARY))[np.append(-1, latest(log.role >= Role.HEADER)[:-1])]
    unheaded = (above == Role.SUMMARY) | ((above == Role.REPLY) & (latest(is_header) < 0))
    is_header |= is_summary & (log.received == 0) & unheaded
    section_of: Ints = np.cumsum(is_header | np.append(False, is_summary[:-1]), dtype=np.int32)
    headers, summaries, origins = (np.full(section_of[-1] + 1, -1) for _ in range(3))
    headers[section_of[is_header]], summaries[section_of[is_summary]] = (
        np.flatnonzero(is_header),
        np.flatnonzero(is_summary),
    )
    for role in Role.SUMMARY, Role.HEADER, Role.REPLY:
        telling = np.flatnonzero((log.role == role) & (log.origin >= 0))
        origins[section_of[telling]] = log.origin[telling]

    home, replied, seqs = section_of[probes], log.role[probes] != Role.LOSS, log.seq[probes]
    opens, numbered = np.diff(home, prepend=-1) > 0, seqs >= 0
    if not numbered.all():
        anchor = latest(opens | numbered)
        seqs = np.where(numbered[anchor], seqs[anchor], origins[home].clip(0)) + np.arange(len(probes)) - anchor
    answers = seqs[replied & numbered]
    if ((answers[2:] - answers[:-2] == 1) & (np.diff(answers)[1:] != 1)).sum() > 10 + len(answers) // 10:
        raise reading.unreadable("has the lines of two pings that wrote to it at once; log each one apart")
    run, place = _follow(seqs, replied, opens, headers[home] >= 0, ticks)

    # A section without probes is a run too: its summary may tell of losses.
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    silent = np.flatnonzero(np.bincount(home, minlength=len(headers)) == 0)
    section = np.append(home[starts], silent)
    header, origin = headers[section], origins[section]
    summary = np.where(np.bincount(section)[section] == 1, summaries[section], -1)
    sent, received = (np.where(summary >= 0, counts[summary], -1) for counts in (log.sent, log.received))
    low = np.append(np.minimum.reduceat(place, starts), np.zeros(len(silent), int))
    high = np.append(np.maximum.reduceat(place, starts), np.full(len(silent), -1))
    lines, replies = (np.bincount(runs, minlength=len(low)) for runs in (run, run[replied]))
    headed = (header >= 0) & np.append(opens[starts], np.ones(len(silent), bool))
    # Losses before the first line and after the last count only where the log is no excerpt.
    whole = headed | (replies == received)
    low = np.where(whole & (origin >= 0), np.minimum(low, origin), low)
    seen = high - low + 1
    sizes = np.where(whole, np.maximum(seen, sent), seen)
    reading.check_count(float(sizes.sum(dtype=np.float64)), "probes")

    order = np.argsort(section, kind="stable")
    first = np.empty(len(order), np.int64)
    first[order] = np.cumsum(sizes[order]) - sizes[order]
    of_probe, run_of_slot = (first - low)[run] + place, np.repeat(np.arange(len(order), dtype=np.int32), sizes[order])
    answered = np.zeros(len(run_of_slot), bool)
    answered[of_probe[replied]] = True
    distinct = np.empty(len(order), np.int64)
    distinct[order] = np.bincount(run_of_slot[answered], minlength=len(order))
    # Windows counts an ICMP error as received. Without numbers, nothing shows where a missing line would have stood.
    most = np.where(log.windows[summary], lines, replies)
    has_gaps = np.append(numbered[starts], np.ones(len(silent), bool)) | (replies == 0)
    short = (headed | (not len(probes))) & ((received > most) | (~has_gaps & (sent > seen)))
    _check(log, summary, (summary >= 0) & (short | (distinct > received) | (seen > sent)), seen, distinct, reading)
    if (runs := np.count_nonzero(sizes)) > 1:
        reading.note(f"Joined {counted(runs, 'run')} of ping.")
    headed &= sizes > 0
    return Slots(of_probe, run_of_slot, header[headed], first[headed])
