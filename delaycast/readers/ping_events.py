"""The lines of a ping log that concern one host, as arrays."""

from typing import NamedTuple

import numpy as np

from delaycast.readers.cells import NOWHERE, Cells, Forms, form_of, latest, upcoming
from delaycast.readers.ping_lines import FPING, UNIX, WINDOWS, Line, Role, classify
from delaycast.readers.reading import Reading, counted, listing
from delaycast.records import Bools, Floats, Ints

_SAMPLE = 50_000


class Events(NamedTuple):
    """One element for each line that means something. A number that a line does not give is -1, or NaN."""

    program: str
    host: str | None
    role: Ints
    seq: Ints
    rtt: Floats
    sent: Ints
    received: Ints
    origin: Ints
    stamps: Cells
    lists: Cells
    """The times on each line of `fping -C`."""


def is_ping_log(text: str) -> bool:
    """Judged by the lines at its two ends."""
    if len(text) > 2 * _SAMPLE:
        text = text[:_SAMPLE].rpartition(" ")[0] + "\n" + text[-_SAMPLE:].partition("\n")[2]
    forms = [form for form in form_of(text).split("\n") if form.strip()]
    kinds = {form: classify(form) for form in set(forms)}
    roles = {line.role for line in kinds.values()}
    if Role.REPLY in roles or any(
        line.seq != NOWHERE or (line.program == FPING and line.sent != NOWHERE) for line in kinds.values()
    ):
        return True
    if Role.HEADER in roles and (roles & {Role.SUMMARY, Role.LOSS, Role.SENTENCE} or len(forms) == 1):
        return True
    lists = [kinds[form].role == Role.LIST for form in forms if "0" in form and "ICMP" not in form]
    return 2 * sum(lists) > len(lists)


def _program(forms: Forms, lines: list[Line]) -> str:
    weights = np.bincount(forms.codes, minlength=len(lines))
    telling = np.array(
        [line.role in (Role.HEADER, Role.REPLY, Role.LIST, Role.SUMMARY) or line.seq != NOWHERE for line in lines]
    )
    programs = np.array([line.program for line in lines])
    return max((UNIX, WINDOWS, FPING), key=lambda program: weights[telling & (programs == program)].sum())


def _settle_sentences(forms: Forms, lines: list[Line], role: Ints, reading: Reading) -> None:
    """A sentence inside a run of a translated Windows ping is a loss. Any other is somebody's remark."""
    sentence = role == Role.SENTENCE
    if not sentence.any():
        return
    programs = forms.spread([line.program == WINDOWS for line in lines], bool)
    english = any("Reply from" in form or "Pinging" in form for form in forms.texts)
    telling = ~sentence & (role != Role.OTHER) & (role != Role.CLOCK)
    before, after = latest(telling), upcoming(telling)
    roles, windows = np.append(role, Role.OTHER), np.append(programs, False)
    inside = np.isin(roles[before], (Role.HEADER, Role.REPLY)) & windows[before]
    lost = sentence & (inside | ((roles[after] == Role.REPLY) & windows[after])) & (not english)
    role[sentence] = Role.OTHER
    role[lost] = Role.LOSS
    if lost.any():
        spellings = dict.fromkeys(forms.cells.text(int(row)) for row in np.flatnonzero(lost)[:200])
        reading.note(f"Counted {counted(lost.sum(), 'line')} as lost: {listing(list(spellings), 3)}.")


def _hosts(forms: Forms, lines: list[Line], role: Ints, reading: Reading) -> tuple[str | None, Bools]:
    """The chosen host, and its lines. Pings of several hosts may have written to the file in turn or at once."""
    named, addressed = (
        forms.spread([getattr(line, field) != NOWHERE for line in lines], bool) for field in ("host", "address")
    )
    names, name_codes = forms.cut([line.host for line in lines])[named].distinct()
    addresses, address_codes = forms.cut([line.address for line in lines])[addressed].distinct()
    host, address = np.full(len(role), -1), np.full(len(role), -1)
    host[named], address[addressed] = name_codes, address_codes
    # Windows puts the address, not the name, above its summary.
    host[(role == Role.TITLE) & (addressed | ~np.isin(host, host[role == Role.HEADER]))] = -1
    owners = np.full(len(addresses) + 1, -1)
    owners[address[addressed & (host >= 0)]] = host[addressed & (host >= 0)]

    header = latest(role == Role.HEADER)
    above = np.where(header >= 0, host[header], -1)
    # A reply may come from an address that was not pinged; it then belongs to the header above it.
    owner = np.where((address == address[header]) & (header >= 0) | (owners[address] < 0), above, owners[address])
    host = np.where((host < 0) & addressed, np.where(owner >= 0, owner, len(names) + address), host)
    known = host >= 0
    if not known.any():
        return None, np.ones(len(role), bool)
    host = host[np.where(latest(known) >= 0, latest(known), known.argmax())]
    clocks = role == Role.CLOCK

    present, titles = np.flatnonzero(np.bincount(host)), names + addresses
    wanted = reading.options.host
    if wanted in addresses and wanted not in names and owners[addresses.index(wanted)] >= 0:
        chosen = int(owners[addresses.index(wanted)])
    else:
        chosen = int(present[reading.choose_host([[titles[code]] for code in present])])
    mine = host == chosen
    switches = np.flatnonzero(np.diff(host)) + 1
    if (role[switches] == Role.REPLY).sum() > len(present):
        # Among interleaved replies nothing says whose a time-out is. The gap in the sequence still shows it.
        mine &= known | (role != Role.LOSS) | forms.spread([line.seq == NOWHERE for line in lines], bool)
    return titles[chosen], mine | clocks


def read_events(cells: Cells, reading: Reading) -> Events:
    forms = cells.forms()
    lines = [classify(form) for form in forms.texts]
    program = _program(forms, lines)
    if program != WINDOWS and not any(line.program == WINDOWS and line.role == Role.REPLY for line in lines):
        lines = [Line() if line.program == WINDOWS else line for line in lines]
    role = forms.spread([line.role for line in lines], np.int8)
    _settle_sentences(forms, lines, role, reading)

    def number(field: str) -> Ints:
        spans = [getattr(line, field) for line in lines]
        return np.where(forms.spread([span == NOWHERE for span in spans], bool), -1, forms.digits(spans))

    sent, received, lost = number("sent"), number("received"), number("lost")
    # Windows' line of minimum, maximum and average looks like its line of counts, but does not add up.
    role[(role == Role.SUMMARY) & ((lost >= 0) & (sent != received + lost) | (sent == 0))] = Role.OTHER
    meaningful = role != Role.OTHER
    some = Forms(cells[meaningful], forms.texts, forms.codes[meaningful])
    host, mine = _hosts(some, lines, role[meaningful], reading)
    rows = np.flatnonzero(meaningful)[mine]
    forms, role = Forms(cells[rows], forms.texts, forms.codes[rows]), role[rows]

    rtt = forms.digits([line.rtt if line.role == Role.REPLY else NOWHERE for line in lines], np.float64)
    rtt /= forms.spread(
        [line.per_ms * (1 + line.below) if line.role == Role.REPLY else np.nan for line in lines], np.float64
    )
    if below := forms.spread([line.below for line in lines], bool).sum():
        reading.note(f"Took {counted(below, 'reply')} of <1 ms as 0.5 ms.")
    origin, stamps = forms.spread([line.origin for line in lines], np.int8), forms.cut([line.stamp for line in lines])
    lists = forms.cut([line.rtt for line in lines])[role == Role.LIST]
    return Events(program, host, role, number("seq"), rtt, sent[rows], received[rows], origin, stamps, lists)
