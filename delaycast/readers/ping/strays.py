"""Lines that no sequence number accounts for. To pass over one could hide a loss, and to count one could invent it."""

import numpy as np

from delaycast.arrays import Bools, Ints
from delaycast.readers.cells import Forms, latest, upcoming
from delaycast.readers.ping.lines import FPING, PROBES, WINDOWS, Line, Role
from delaycast.readers.reading import Reading, listing
from delaycast.text import counted

_UNKNOWN = "is neither a reply nor a loss that delaycast knows"


def _shown_otherwise(role: Ints, seq: Ints) -> Bools:
    """The lines at which a loss would show anyway: as a gap in the sequence, or in a numbered run's summary."""
    marks = (seq >= 0) | np.isin(role, (Role.HEADER, Role.SUMMARY, Role.REPLY))
    before, after = latest(marks), upcoming(marks)
    roles, seqs = np.append(role, np.int8(Role.REMARK)), np.append(seq, np.int32(-1))
    numbered = (seq >= 0).any() and not ((role == Role.REPLY) & (seq < 0)).any()
    in_run = (before >= 0) & (roles[before] != Role.SUMMARY)
    return np.asarray(in_run & ((seqs[after] > seqs[before]) | (numbered & (roles[after] == Role.SUMMARY))))


def _examples(forms: Forms, chosen: Bools) -> str:
    return listing(forms.cells[np.flatnonzero(chosen)[:200]].distinct()[0], 3)


def settle(forms: Forms, lines: list[Line], role: Ints, seq: Ints, program: str, reading: Reading) -> None:
    """Give each doubtful line its `role`, or refuse the log."""
    garbled = (seq >= 0) & (role == Role.UNKNOWN)
    if 2 * garbled.sum() > (seq >= 0).sum():
        reading.refuse(forms.cells, garbled, f"{_UNKNOWN}, nor are most of the probes")
    role[garbled] = Role.UNTIMED
    strays = (seq < 0) & np.isin(role, (Role.UNKNOWN, Role.SENTENCE, Role.LOSS))
    if not strays.any():
        return
    role[strays & (_shown_otherwise(role, seq) | (program == FPING))] = Role.REMARK

    known, roles = role >= Role.HEADER, np.append(role, np.int8(Role.REMARK))
    begun, goes_on = np.isin(roles[latest(known)], (Role.HEADER, *PROBES)), np.isin(roles[upcoming(known)], PROBES)
    windows = [form for form, line in zip(forms.texts, lines, strict=True) if line.program == WINDOWS]
    translated = program == WINDOWS and not any(
        "Reply from" in form or "Pinging" in form or "connect" in form for form in windows
    )
    if translated and (lost := (role == Role.SENTENCE) & (begun | goes_on)).any():
        role[lost] = Role.LOSS
        reading.note(f"Counted {counted(lost.sum(), 'line')} as lost: {_examples(forms, lost)}.")

    unknown = np.isin(role, (Role.UNKNOWN, Role.SENTENCE))
    among = unknown & begun & goes_on
    repeats = np.bincount(forms.codes[among], minlength=len(lines))
    # What a script prints once for each run, or for each probe that is its own run, is no probe.
    runs = (
        np.isin(role, PROBES).sum()
        if (seq < 0).all()
        else (np.diff(seq[seq >= 0]) <= 0).sum() + (role == Role.LOSS).sum()
    )
    doubtful = among & ((repeats > 1) & (abs(repeats - runs) > 1))[forms.codes]
    timed = unknown & forms.spread([bool(line.rtt) for line in lines], bool)
    reading.refuse(
        forms.cells, doubtful | timed, f"{_UNKNOWN}; delete such lines, or reword them as 'Request timed out.'"
    )
    if among.any():
        reading.note(f"Passed over {counted(among.sum(), 'line')} among the probes: {_examples(forms, among)}.")
