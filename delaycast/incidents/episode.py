"""What detection says of one series' trouble."""

import math
from typing import Literal, NamedTuple, TypeAlias

from delaycast.outcomes import Outcome
from delaycast.records import IncidentKind

Ending: TypeAlias = Literal["recovered", "new level", "no threshold", "removed", "end of data"]
Respite: TypeAlias = Literal["answering", "recovering"]
"""A host that was down answers again. If it has no other trouble, it is only waiting out the hold."""


class Episode(NamedTuple):
    """One series' bad stretch, as known at the time `at`. It is told when it opens, changes, and ends.

    A series has at most one open, whose `start` can move earlier as more is learnt. Times are Unix microseconds.
    The figures cover it from its start to its end, or to `at`, and are NaN where unknown.
    """

    series: int
    kind: IncidentKind
    start: int
    end: int | None = None
    at: int = 0
    ending: Ending | None = None
    loss: float = math.nan
    """The share of its probes that were lost, and below it the reason for the last loss."""
    outcome: int = Outcome.UNSTATED
    outages: int = 0
    longest: float = 0.0
    """The seconds that the longest of those outages lasted."""
    value: float = math.nan
    """The mean of its values, and below it what was usual when it began."""
    usual: float = math.nan
    jitter: float = math.nan
    usual_jitter: float = math.nan
    jittery: bool = False
    """Whether it is slow by its jitter alone."""
    threshold: float = math.nan
    above: float = math.nan
    """The share of its values that were above the threshold."""
    foreseen: bool = False
    """Whether the threshold has only been forecast to be passed."""
    measured: float = math.nan
    """The seconds that its samples stand for, which leaves out any gap."""
    respite: Respite | None = None
