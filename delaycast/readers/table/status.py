"""Columns that say whether a probe was answered. The number beside a failure is how long it was waited for, or 0."""

import re

import numpy as np

from delaycast.arrays import Bools, Floats
from delaycast.readers.quantities import words
from delaycast.readers.table.columns import Column
from delaycast.readers.table.layout import Table

_FAILURES = {
    "lost timeout timedout": r"1(?: 0*)?|true|yes",
    "success ok reachable alive up": r"0(?: 0*)?|false|no",
    "status state result": r".*(?:time(?:d ?)?out|fail|lost|unreach|expired|down|(?<!no)(?<!no )error).*",
}
"""Names of such columns, and the words that they hold for a loss."""
_STATUS_WORDS = {"status", "state", "result", "code", "exit", "error", "loss", "lost", "timeout"}
_TIME_OUT_STEP = 500


def _by_word(name: str, texts: list[str]) -> Bools:
    pattern = next((pattern for names, pattern in _FAILURES.items() if "".join(words(name)) in names.split()), "(?!)")
    return np.array([bool(re.fullmatch(pattern, " ".join(words(text)))) for text in texts], bool)


def flagged_lost(table: Table, spare: list[Column], values: Floats, to_ms: float) -> Bools:
    """A status that we do not know is a failure if its every delay is 0, or a round time-out."""
    lost = np.zeros(len(table.rows), bool)
    if any(column.words & {"sent", "transmitted"} for column in spare):
        return lost  # each row sums up several probes, and "lost" counts them
    for column in spare:
        worded = "".join(words(column.name)) in " ".join(_FAILURES).split() and column.numbers.max(initial=0) <= 1
        if not worded and not column.words & _STATUS_WORDS:
            continue
        texts, codes = table.column(column.index).distinct()
        delays, usual = np.nan_to_num(values) * to_ms, np.bincount(codes).argmax()
        is_round = ((delays == 0) & (codes != usual)) | (
            delays % _TIME_OUT_STEP < delays // _TIME_OUT_STEP * _TIME_OUT_STEP / 50
        )
        failures = np.bincount(codes[~is_round], minlength=len(texts)) == 0
        failures[usual] &= not failures.all()
        lost |= ((failures & (len(texts) <= 10)) | (worded & _by_word(column.name, texts)))[codes]
    return lost
