"""A series from the output of ping or fping."""

import numpy as np

from delaycast.readers import ping_runs, spacing
from delaycast.readers.cells import Cells, latest
from delaycast.readers.ping_events import Events, read_events
from delaycast.readers.ping_lines import WINDOWS, Role
from delaycast.readers.quantities import MS, parse_unit
from delaycast.readers.reading import Reading, counted
from delaycast.readers.series import Series
from delaycast.readers.stamps import read_stamps
from delaycast.records import SECOND, Floats, Ints

_UNTIMED = -1.0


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
    role, seq, rtt, sent, received, origin = (column[source] for column in events[2:8])
    rtt[new] = [time for times, unfold in zip(lists, alone, strict=True) if unfold for time in times]
    role[new] = np.where(np.isnan(rtt[new]), Role.LOSS, Role.REPLY)
    stamps = events.stamps[source]
    stamps.ends[1:][new[:-1]] = stamps.starts[1:][new[:-1]]
    return Events(events.program, events.host, role, seq, rtt, sent, received, origin, stamps, events.lists)


def _line_times(events: Events, probes: Ints, reading: Reading) -> Floats:
    """Each line's stamp, or NaN. Where probes have none, the first after a stamped header or a date takes that."""
    stamped = events.stamps.ends > events.stamps.starts
    own = stamped[probes].any()
    stamped &= np.isin(events.role, (Role.REPLY, Role.LOSS, Role.HEADER) if own else (Role.HEADER, Role.CLOCK))
    times = np.full(len(stamped), np.nan)
    if stamped.any():
        times[stamped] = read_stamps(events.stamps[stamped].forms(), "", reading)
        if not own:
            source, is_probe = latest(stamped), np.zeros(len(stamped), bool)
            is_probe[probes] = True
            first = source > np.append(-1, latest(is_probe)[:-1])
            times = np.where(first, times[source], np.nan)
    return times


def _probe_interval(times: Floats, seqs: Ints, reading: Reading) -> float:
    """Microseconds between probes of one run."""
    steps = np.diff(times)[(np.diff(seqs) == 1) | (seqs[1:] < 0)]
    steps = steps[steps >= 0]
    if not steps.any():
        return spacing.assumed_interval(reading) * SECOND
    return float(np.median(steps) or steps[steps <= np.median(steps[steps > 0])].mean())


def _slots(events: Events, reading: Reading) -> tuple[Floats, Floats | None]:
    """The round-trip time of every probe that was sent, and when it was, if the log says."""
    role = events.role
    probes = np.flatnonzero(np.isin(role, (Role.REPLY, Role.LOSS, Role.UNTIMED)))
    line_times = _line_times(events, probes, reading)
    interval = _probe_interval(line_times[probes], events.seq[probes], reading)

    # A section is what stands between two headers or summaries. Windows may print a summary and carry on.
    header, summary = role == Role.HEADER, role == Role.SUMMARY
    closes = summary & ((events.program != WINDOWS) | (latest(header) < 0))
    section = np.cumsum(header | np.append(False, closes[:-1]))
    sections = section[-1] + 1
    headed, origin = np.zeros(sections, bool), np.zeros(sections, np.int64)
    sent, received = np.full(sections, -1), np.full(sections, -1)
    headed[section[header]] = True
    for lines in summary, header:
        origin[section[lines]] = events.origin[lines].clip(0)
    sent[section[summary]], received[section[summary]] = events.sent[summary], events.received[summary]

    home, replied = section[probes], role[probes] != Role.LOSS
    opens = np.diff(home, prepend=-1) > 0
    seqs = np.where(events.seq[probes] < 0, np.arange(len(probes)) - latest(opens), events.seq[probes])
    run, place = ping_runs.follow(seqs, replied, opens, headed[home], line_times[probes] / interval)

    # A section without probes is a run too: its summary may tell of losses.
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    silent = np.flatnonzero(np.bincount(home, minlength=sections) == 0)
    of_section = np.append(home[starts], silent)
    low = np.append(np.minimum.reduceat(place, starts), origin[silent])
    high = np.append(np.maximum.reduceat(place, starts), origin[silent] - 1)
    single = np.bincount(of_section, minlength=sections)[of_section] == 1
    replies = np.bincount(run[replied], minlength=len(low))
    # Losses before the first line and after the last count only where the log is no excerpt.
    whole = (headed[of_section] & np.append(opens[starts], np.ones(len(silent), bool))) | (
        replies == received[of_section]
    )
    low = np.where(whole, np.minimum(low, origin[of_section]), low)
    unexplained = (sent - received)[of_section] - (high - low + 1 - replies)
    high += np.where(whole & single, np.minimum(sent[of_section] - (high - low + 1), unexplained).clip(0), 0)
    reading.check_count(float((high - low + 1).sum(dtype=np.float64)), "probes")

    order = np.argsort(of_section, kind="stable")
    sizes = (high - low + 1)[order]
    first = np.empty(len(order), np.int64)
    first[order] = np.cumsum(sizes) - sizes
    slot = first[run] + place - low[run]
    rtts, times = np.full((2, sizes.sum()), np.nan)
    # Written backwards, so that the first of two replies stays.
    answers = np.flatnonzero(replied)[::-1]
    rtts[slot[answers]] = np.nan_to_num(events.rtt[probes[answers]], nan=_UNTIMED)
    if copies := len(answers) - (~np.isnan(rtts)).sum() + (role == Role.DUPLICATE).sum():
        reading.note(f"Left out {counted(copies, 'duplicate reply')}.")
    if (runs := int((sizes > 0).sum())) > 1:
        reading.note(f"Joined {runs:,} runs of ping.")
    if absent := (received[of_section] - replies)[whole & single].clip(0).sum() * (events.program != WINDOWS):
        reading.note(f"The summary counts {counted(absent, 'reply')} that the file has no line for.")

    # A time-out is printed long after its probe, so its stamp serves only where replies do not place it better.
    dated = ~np.isnan(line_times[probes])
    placed = np.bincount(run[dated & replied], minlength=len(low)) > 0
    for usable in ~replied & ((events.seq[probes] < 0) | ~placed[run]), replied:
        chosen = np.flatnonzero(dated & usable)[::-1]
        times[slot[chosen]] = line_times[probes[chosen]]
    header_times = np.full(sections, np.nan)
    header_times[section[header]] = line_times[header]
    unplaced = np.flatnonzero((np.bincount(run[dated], minlength=len(low)) == 0) & (high >= low))
    times[first[unplaced]] = header_times[of_section[unplaced]]
    if np.isnan(times).all():
        return rtts, None
    if not dated[replied].all():
        reading.note(f"Probes without a stamp of their own were assumed to be {interval / SECOND:.3g} s apart.")
    run_of_slot = np.repeat(np.arange(len(sizes)), sizes)
    ping_runs.backdate_overtaken(times, rtts, run_of_slot)
    return rtts, ping_runs.fill_times(times, run_of_slot, interval)


def read_ping(text: str, reading: Reading) -> Series:
    _check_flags(reading)
    events = read_events(Cells.split(text.encode()), reading)
    rtts, stamps = _slots(_unfold_lists(events), reading) if len(events.role) else (np.empty(0), None)
    timed = rtts != _UNTIMED
    if not timed.any():
        raise reading.unreadable(
            "is ping output, but no line gives the time of a probe; run ping without -q or a small -s"
        )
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
    return Series(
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
