"""A series from the output of ping, or of a program like it."""

import re

import numpy as np

from delaycast.arrays import Floats
from delaycast.readers import spacing
from delaycast.readers.cells import NOWHERE, form_of
from delaycast.readers.ping import times
from delaycast.readers.ping.lines import FPING, PROBES, ROUTEROS, Role, classify
from delaycast.readers.ping.log import Log, read_log
from delaycast.readers.ping.runs import assign_slots
from delaycast.readers.quantities import MS, parse_unit
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Recording
from delaycast.text import counted

_SAMPLE = 50_000
_RUN_TOGETHER = re.compile(rb" (?=\d{1,6} bytes from |From |--- \S{1,260} ping|\d{1,9} packets trans|\S{1,10} min/)")
"""Where the lines ended before `echo $(ping -c 1 HOST)` joined them."""
_UNTIMED = -1.0
_NO_TIMES = (
    "is ping output, but no line gives the time of a probe; ping prints those without -q, and with -s 16 or more"
)


def is_ping_log(data: bytes) -> bool:
    """Judged by the lines at its two ends."""
    if len(data) > 2 * _SAMPLE:
        data = data[:_SAMPLE].rpartition(b" ")[0] + b"\n" + data[-_SAMPLE:].partition(b"\n")[2]
    forms = [form for form in form_of(data.decode(errors="ignore")).split("\n") if form.strip()]
    lines = {form: classify(form) for form in set(forms)}
    roles = {line.role for line in lines.values()}
    for form, line in lines.items():
        if (line.seq != NOWHERE and line.program != ROUTEROS) or line.role == Role.REPLY:
            return True
        alone = line.program == FPING or re.search("transmitted|Success rate", form)
        if line.role == Role.SUMMARY and (alone or Role.LOSS in roles):
            return True
    if Role.HEADER in roles and (roles & {Role.SUMMARY, Role.LOSS, Role.SENTENCE} or len(forms) == 1):
        return True
    lists = [lines[form].role == Role.LIST for form in forms if "0" in form and "ICMP" not in form]
    return 2 * sum(lists) > len(lists)


def _check_flags(reading: Reading) -> None:
    options = reading.options
    if options.kind == "traffic" or options.counter or options.direction:
        raise reading.needs_flag("is a ping log, so it holds delay; leave out the options for traffic")
    if (options.column or "time").casefold() != "time" or parse_unit(options.unit or "ms") != MS:
        raise reading.needs_flag("is a ping log, with one time and its unit a line; leave out --column and --unit")


def _samples(log: Log, reading: Reading) -> tuple[Floats, Floats | None]:
    """The round-trip time of every probe in the order sent, and when that was, if the log says."""
    if not len(log.role):
        raise reading.unreadable(_NO_TIMES)
    probes = np.flatnonzero(np.isin(log.role, PROBES))
    line_times = times.of_lines(log, probes, reading)
    interval = times.interval(log, probes, line_times, reading)
    slots = assign_slots(log, probes, line_times[probes] / interval, reading)
    rtts, replied = np.full(len(slots.run), np.nan), log.role[probes] != Role.LOSS
    # Written backwards, so that the first of two replies stays.
    rtts[slots.of_probe[replied][::-1]] = np.nan_to_num(log.rtt[probes[replied][::-1]], nan=_UNTIMED)
    if not len(rtts) or (replied.any() and not (rtts >= 0).any()):
        raise reading.unreadable(_NO_TIMES)
    if copies := replied.sum() - (~np.isnan(rtts)).sum() + (log.role == Role.DUPLICATE).sum():
        reading.note(f"Left out {counted(copies, 'duplicate reply')}.")
    stamps = times.of_slots(log, probes, slots, line_times, rtts, interval, reading)
    if stamps is None:
        return rtts, None
    order = np.argsort(stamps, kind="stable")
    rtts, stamps, run = rtts[order], stamps[order], slots.run[order]
    # Copies of a log that overlap give the same probe in two runs.
    again = (np.diff(stamps) == 0) & (np.diff(run) != 0) & (np.diff(np.nan_to_num(rtts)) == 0)
    if again.any():
        reading.note(f"Left out {counted(again.sum(), 'probe')} that the file has twice.")
    return rtts[np.append(True, ~again)], stamps[np.append(True, ~again)]


def read_ping(data: bytes, reading: Reading) -> Recording:
    _check_flags(reading)
    if re.search(rb"ping statistics --- [0-9]", data[:5000]):
        data = _RUN_TOGETHER.sub(b"\n", data)
    log, program, host = read_log(data, reading)
    rtts, stamps = _samples(log, reading)
    del log
    timed = np.flatnonzero(rtts != _UNTIMED)
    if len(timed) < len(rtts):
        reading.note(f"Left out {counted(len(rtts) - len(timed), 'probe')} whose line gives no time.")
    sent = spacing.invent_times(len(rtts), reading) if stamps is None else np.rint(stamps).astype(np.int64)
    sent, rtts, stamped = sent[timed], rtts[timed].astype(np.float64), stamps is not None
    interval = spacing.usual_interval(sent, reading)
    return Recording(spacing.untied(sent), rtts, "delay", interval, stamped, True, None, program, host, reading.notes)
