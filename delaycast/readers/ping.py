"""A series from the output of ping or fping."""

import re

import numpy as np

from delaycast.readers import ping_runs, spacing
from delaycast.readers.cells import Cells
from delaycast.readers.ping_events import Events, read_events
from delaycast.readers.ping_lines import Role
from delaycast.readers.ping_slots import Slots, assign_slots
from delaycast.readers.quantities import MS, parse_unit
from delaycast.readers.reading import Reading, counted
from delaycast.readers.recording import Recording
from delaycast.readers.stamps import read_stamps
from delaycast.records import SECOND, Floats, Ints

_RUN_TOGETHER = re.compile(r" (?=\d{1,6} bytes from |From |--- \S{1,260} ping|\d{1,9} packets trans|\S{1,10} min/)")
"""Where the lines ended before `echo $(ping -c 1 HOST)` joined them."""
_UNTIMED = -1.0
_PROBES = Role.REPLY, Role.LOSS, Role.UNTIMED
_NO_TIMES = "is ping output, but no line gives the time of a probe; run ping without -q, and with -s 16 or more"


def _check_flags(reading: Reading) -> None:
    options = reading.options
    if options.kind == "traffic" or options.counter or options.direction:
        raise reading.needs_flag("is a ping log, so it holds delay; leave out the options for traffic")
    if options.column or (options.unit and parse_unit(options.unit) != MS):
        raise reading.needs_flag("is a ping log, with one time in ms a line; leave out --column and --unit")


def _unfold_lists(events: Events) -> Events:
    """Each list from `fping -C` becomes a summary. If its probes have no lines of their own, they are put before it."""
    rows = np.flatnonzero(events.role == Role.LIST)
    if not len(rows):
        return events
    lists = [[np.nan if time == "-" else float(time) for time in text.split()] for text in events.lists.texts()]
    events.sent[rows] = [len(times) for times in lists]
    events.received[rows] = [sum(time >= 0 for time in times) for times in lists]
    events.role[rows] = Role.SUMMARY
    alone = np.append(-1, events.seq)[rows] < 0
    copies = np.ones(len(events.role), np.int64)
    copies[rows[alone]] += events.sent[rows[alone]]
    source = np.repeat(np.arange(len(copies)), copies)
    new = np.append(np.diff(source) == 0, False)
    role, rtt = events.role[source], events.rtt[source]
    seq, sent, received, origin = (each[source] for each in (events.seq, events.sent, events.received, events.origin))
    rtt[new] = [time for times, unfold in zip(lists, alone, strict=True) if unfold for time in times]
    role[new] = np.where(np.isnan(rtt[new]), Role.LOSS, Role.REPLY)
    stamps = events.stamps[source]
    stamps.ends[1:][new[:-1]] = stamps.starts[1:][new[:-1]]
    return Events(events.program, events.host, role, seq, rtt, sent, received, origin, stamps, events.lists)


def _line_times(events: Events, probes: Ints, reading: Reading) -> Floats:
    """Each line's stamp, or NaN. Where probes have none, a date on a line of its own passes to the next line."""
    stamped, clock = events.stamps.ends > events.stamps.starts, events.role == Role.CLOCK
    own = stamped[probes].any()
    stamped &= np.isin(events.role, (*_PROBES, Role.HEADER) if own else (Role.HEADER, Role.CLOCK))
    times = np.full(len(stamped), np.nan)
    if stamped.any():
        times[stamped] = read_stamps(events.stamps[stamped].forms(), "", reading)
        below = np.flatnonzero(clock[:-1] & ~stamped[1:]) + 1
        times[below] = times[below - 1]
    return times


def _probe_interval(times: Floats, seqs: Ints, reading: Reading) -> float:
    """Microseconds between probes of one run."""
    steps = np.diff(times)[(np.diff(seqs) == 1) | (seqs[1:] < 0)]
    steps = steps[steps >= 0]
    if not steps.any():
        return spacing.assumed_interval(reading) * SECOND
    return float(np.median(steps) or steps[steps <= np.median(steps[steps > 0])].mean())


def _slot_times(
    events: Events, probes: Ints, slots: Slots, line_times: Floats, rtts: Floats, interval: float, reading: Reading
) -> Floats | None:
    times, dated = np.full(len(rtts), np.nan), ~np.isnan(line_times[probes])
    replied, run = events.role[probes] != Role.LOSS, slots.run[slots.of_probe]
    bare = ~np.isin(slots.run[slots.of_header], run[dated & (events.stamps.ends > events.stamps.starts)[probes]])
    times[slots.of_header[bare]] = line_times[slots.headers[bare]]
    # A time-out is printed long after its probe, so its stamp serves only where replies do not place it better.
    placed = np.bincount(run[dated & replied], minlength=slots.run[-1] + 1) > 0
    for usable in ~replied & ((events.seq[probes] < 0) | ~placed[run]), replied:
        chosen = np.flatnonzero(dated & usable)[::-1]
        times[slots.of_probe[chosen]] = line_times[probes[chosen]]
    if np.isnan(times).all():
        return None
    if not dated[replied].all():
        reading.note(f"Probes without a stamp of their own were assumed to be {interval / SECOND:.3g} s apart.")
    ping_runs.backdate_overtaken(times, rtts, slots.run)
    return ping_runs.fill_times(times, slots.run, interval)


def _samples(events: Events, reading: Reading) -> tuple[Floats, Floats | None]:
    """The round-trip time of every probe that was sent, and when that was, if the log says."""
    probes = np.flatnonzero(np.isin(events.role, _PROBES))
    replied, line_times = events.role[probes] != Role.LOSS, _line_times(events, probes, reading)
    interval = _probe_interval(line_times[probes], events.seq[probes], reading)
    slots = assign_slots(events, probes, replied, line_times[probes] / interval, reading)
    rtts = np.full(len(slots.run), np.nan)
    # Written backwards, so that the first of two replies stays.
    answers = np.flatnonzero(replied)[::-1]
    rtts[slots.of_probe[answers]] = np.nan_to_num(events.rtt[probes[answers]], nan=_UNTIMED)
    if not len(rtts) or (not (rtts >= 0).any() and (slots.absent or len(answers))):
        raise reading.unreadable(_NO_TIMES)
    if copies := len(answers) - (~np.isnan(rtts)).sum() + (events.role == Role.DUPLICATE).sum():
        reading.note(f"Left out {counted(copies, 'duplicate reply')}.")
    if slots.absent:
        reading.note(f"The summary counts {counted(slots.absent, 'reply')} that the file has no line for.")
    return rtts, _slot_times(events, probes, slots, line_times, rtts, interval, reading)


def read_ping(text: str, reading: Reading) -> Recording:
    _check_flags(reading)
    if re.search(r"ping statistics --- [0-9]", text[:5000]):
        text = _RUN_TOGETHER.sub("\n", text)
    events = read_events(Cells.split(text.encode()), reading)
    if not len(events.role):
        raise reading.unreadable(_NO_TIMES)
    rtts, stamps = _samples(_unfold_lists(events), reading)
    timed = rtts != _UNTIMED
    if not timed.all():
        reading.note(f"Left out {counted((~timed).sum(), 'reply')} without a time.")
    values = rtts[timed].astype(np.float64)
    if stamps is None:
        times = spacing.invent_times(len(rtts), reading)[timed]
    else:
        times = np.rint(stamps[timed]).astype(np.int64)
        order = np.argsort(times, kind="stable")
        times, values = times[order], values[order]
    interval = spacing.usual_interval(times, reading)
    return Recording(
        spacing.untied(times),
        values,
        "delay",
        interval,
        stamps is not None,
        True,
        None,
        events.program,
        events.host,
        reading.notes,
    )
