"""Holding imported rates against the speed that the user gives for their link."""

from dataclasses import replace

import numpy as np

from delaycast import periods
from delaycast.arrays import Floats
from delaycast.readers.recording import Recording
from delaycast.text import counted
from delaycast.units import format_share, format_value

_GLITCH = 10
"""A glitch is so many times above both the speed and nearly all other rates. A shaped circuit's bursts are not."""
_SLACK, _RARE = 1.25, 0.01


def within_speed(read: Recording, speed: float) -> Recording:
    """With the spikes that a counter's reset leaves made unknown, and a note if the rest do not fit the speed."""
    values, archives, notes = read.values.copy(), read.archives.copy(), list(read.notes)
    glitches = np.concatenate([_take_glitches(own, speed) for own in (values, archives["value"], archives["peak"])])
    if len(glitches):
        highest = format_value(read.metric, glitches.max())
        notes.append(f"Took {counted(len(glitches), 'rate')} far above the speed, up to {highest}, as unknown.")
    if (values > _SLACK * speed).mean() > _RARE:
        share = format_share((values > speed).mean())
        notes.append(f"{share} of the rates are above the link's speed; check --unit and --speed.")
    return replace(read, values=values, archives=periods.known(archives), notes=notes)


def _take_glitches(rates: Floats, speed: float) -> Floats:
    """Returns them, and leaves NaN in their places."""
    known = rates[~np.isnan(rates)]
    high = np.quantile(known, 1 - _RARE, method="lower") if len(known) else 0
    glitches = rates[chosen := rates > _GLITCH * max(speed, float(high))]
    rates[chosen] = np.nan
    return glitches
