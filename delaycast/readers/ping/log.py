"""The lines of a ping log that concern one host, as arrays."""

from typing import NamedTuple

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.readers.cells import NOWHERE, Cells, Forms, latest
from delaycast.readers.ping import strays
from delaycast.readers.ping.lines import FPING, PROBES, ROUTEROS, UNIX, WINDOWS, Line, Role, classify
from delaycast.readers.reading import Reading
from delaycast.text import counted


class Log(NamedTuple):
    """One element for each line that means something. A number that a line does not give is -1, or NaN."""

    role: Ints
    seq: Ints
    rtt: Floats
    sent: Ints
    received: Ints
    origin: Ints
    windows: Bools
    stamps: Cells

    def take(self, rows: Ints | Bools) -> "Log":
        return Log._make(field[rows] for field in self)


def _given(forms: Forms, lines: list[Line], field: str) -> Bools:
    return forms.spread([getattr(line, field) != NOWHERE for line in lines], bool)


def _numbers(forms: Forms, lines: list[Line], field: str) -> Ints:
    spans = [NOWHERE if line.role == Role.LIST else getattr(line, field) for line in lines]
    digits = forms.digits(spans).clip(max=2**31 - 1).astype(np.int32)
    return np.where(forms.spread([span == NOWHERE for span in spans], bool), -1, digits)


def _choose_host(forms: Forms, lines: list[Line], role: Ints, reading: Reading) -> tuple[str | None, Bools]:
    """The chosen host, and its lines. Pings of several hosts may have written to the file in turn or at once."""
    named, addressed = _given(forms, lines, "host"), _given(forms, lines, "address")
    names, name_codes = forms[named].cut([line.host for line in lines]).distinct()
    addresses, address_codes = forms[addressed].cut([line.address for line in lines]).distinct()
    host, address = np.full((2, len(role)), -1, np.int32)
    host[named], address[addressed] = name_codes, address_codes
    # Windows puts the address, not the name, above its summary.
    host[(role == Role.TITLE) & (addressed | ~np.isin(host, host[role == Role.HEADER]))] = -1
    owners = np.full(len(addresses) + 1, -1, np.int32)
    owners[address[addressed & (host >= 0)]] = host[addressed & (host >= 0)]

    header = latest((role == Role.HEADER) & named)
    above = np.where(header >= 0, host[header], -1)
    # A reply may come from an address that was not pinged; it then belongs to the header above it.
    owner = np.where((address == address[header]) & (header >= 0) | (owners[address] < 0), above, owners[address])
    host = np.where((host < 0) & addressed, np.where(owner >= 0, owner, len(names) + address), host)
    known = host >= 0
    if not known.any() or reading.options.one_series:
        return None, np.ones(len(role), bool)
    host = host[np.maximum(latest(known), known.argmax())]

    present, titles = np.unique(host[np.isin(role, (*PROBES, Role.SUMMARY, Role.LIST, Role.HEADER))]), names + addresses
    wanted = reading.options.host
    if wanted in addresses and wanted not in names and owners[addresses.index(wanted)] >= 0:
        chosen = int(owners[addresses.index(wanted)])
    else:
        chosen = int(present[reading.choose_host([[titles[code]] for code in present])])
    mine, switches = host == chosen, np.flatnonzero(np.diff(host)) + 1
    if (role[switches] == Role.REPLY).sum() > len(present):
        # Among interleaved replies nothing says whose a time-out is. Only a gap in the sequence can show it.
        unowned, numbered = ~known & (role == Role.LOSS), _given(forms, lines, "seq")
        if not numbered.any() and (role[switches] == Role.REPLY).sum() > 2 * (role == Role.HEADER).sum():
            reading.refuse(forms.cells, unowned, "does not say which of the hosts it is about; log each host apart")
        mine &= ~(unowned & numbered)
    return titles[chosen], mine | (role == Role.CLOCK)


def _unfold_lists(log: Log, texts: list[str], reading: Reading) -> Log:
    """Each list from `fping -C` becomes a summary. If its probes have no lines of their own, they are put before it."""
    reading.check_count(sum(text.count(" ") for text in texts), "probes")
    rows = np.flatnonzero(log.role == Role.LIST)
    lists = [[np.nan if time == "-" else float(time) for time in text.split()] for text in texts]
    log.sent[rows] = [len(times) for times in lists]
    log.received[rows] = [sum(time >= 0 for time in times) for times in lists]
    log.role[rows] = Role.SUMMARY
    alone = np.append(-1, log.seq)[rows] < 0
    copies = np.ones(len(log.role), np.int64)
    copies[rows[alone]] += log.sent[rows[alone]]
    source = np.repeat(np.arange(len(copies)), copies)
    log, new = log.take(source), np.append(np.diff(source) == 0, False)
    log.rtt[new] = [time for times, unfold in zip(lists, alone, strict=True) if unfold for time in times]
    log.role[new] = np.where(np.isnan(log.rtt[new]), Role.LOSS, Role.REPLY)
    log.stamps.ends[1:][new[:-1]] = log.stamps.starts[1:][new[:-1]]
    return log


def _whole_runs(log: Log, program: str) -> Log:
    """With each summary on one line, and without those printed on the way, or the probes that only warm up."""
    summary, probes, header = log.role == Role.SUMMARY, np.isin(log.role, PROBES), latest(log.role == Role.HEADER)
    second_half = np.flatnonzero(summary[1:] & (log.sent[1:] < 0) & summary[:-1]) + 1
    log.received[second_half - 1] = log.received[second_half]
    goes_on = np.append(probes[1:], False)
    goes_on &= np.roll(log.seq, -1) == log.sent if program == ROUTEROS else log.windows & (header >= 0)
    count = np.cumsum(probes, dtype=np.int32)
    warming = probes & (header >= 0) & (count - count[header] <= log.sent[header])
    if (log.seq >= 0).any():
        # Between runs, an error is a ping that failed to start.
        before = latest((log.seq >= 0) | (log.role == Role.HEADER) | (log.role == Role.REPLY) | summary)
        failed = (log.role == Role.LOSS) & ((before < 0) | summary[before])
        log.role[failed], log.sent[failed], log.received[failed] = Role.SUMMARY, 1, 0
    dropped = warming | (summary & (goes_on | (log.sent <= 0) | (log.received < 0)))
    return log.take(~dropped) if dropped.any() else log


def read_log(data: bytes, reading: Reading) -> tuple[Log, str, str | None]:
    """The log of the chosen host, the program that wrote it, and that host's name."""
    forms = Cells.split(data).forms()
    lines = [classify(form) for form in forms.texts]
    weights = np.bincount(forms.codes) * [
        line.role in (Role.HEADER, Role.REPLY, Role.SUMMARY, Role.LIST) for line in lines
    ]
    programs = np.array([line.program for line in lines])
    program = max((UNIX, WINDOWS, FPING, ROUTEROS), key=lambda program: weights[programs == program].sum())
    # These layouts are too plain to be trusted in another program's log.
    plain = [line.program != program and (line.role == Role.LIST or line.program == ROUTEROS) for line in lines]
    lines = [Line(Role.UNKNOWN) if doubted else line for line, doubted in zip(lines, plain, strict=True)]
    role, seq = forms.spread([line.role for line in lines], np.int8), _numbers(forms, lines, "seq")
    strays.settle(forms, lines, role, seq, program, reading)
    kept = role >= Role.CLOCK
    host, mine = _choose_host(forms[kept], lines, role[kept], reading)
    kept[np.flatnonzero(kept)[~mine]] = False
    forms, role, seq = forms[kept], role[kept], seq[kept]

    rtt = np.where(role == Role.REPLY, 0.0, np.nan)
    for at in range(max(len(line.rtt) for line in lines)):
        spans, divisors = zip(*(line.rtt[at] if at < len(line.rtt) else (NOWHERE, 1) for line in lines), strict=True)
        rtt += forms.digits(spans, np.float64) / forms.spread(divisors, np.float64)
    if below := forms.spread([line.below for line in lines], bool).sum():
        reading.note(f"Took {counted(below, 'reply')} of <1 ms as 0.5 ms.")
    origin = forms.spread([line.origin for line in lines], np.int8)
    windows = forms.spread([line.program == WINDOWS for line in lines], bool)
    stamps = forms.cut([line.stamp for line in lines])
    sent, received = _numbers(forms, lines, "sent"), _numbers(forms, lines, "received")
    log = Log(role, seq, rtt, sent, received, origin, windows, stamps)
    if (role == Role.LIST).any():
        log = _unfold_lists(log, forms[role == Role.LIST].cut([line.sent for line in lines]).texts(), reading)
    return _whole_runs(log, program), program, host
