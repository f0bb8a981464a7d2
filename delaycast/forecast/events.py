"""The log of one step's events, and the watches on losses and thresholds. docs/models.md defines each event."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.state import TINY, States, constant
from delaycast.records import EVENT, EVENTS, HORIZONS, EventRecord

_DOWN_CHANCE = 1e-6
_LONGEST_SILENCE = 30
_LOSS_RATE = constant(0.01)
_PATIENCE = 3
_HYSTERESIS = 0.05
_LOG_HORIZONS = np.log(constant(HORIZONS))[:, None, None]


class Log:
    """Collects the events of one step. Its arguments are all `[series, 1]`."""

    def __init__(self, rows: Ints) -> None:
        self._rows = rows[:, None]
        self.found: list[NDArray[EventRecord]] = []

    def add(self, name: str, where: Bools, value: Floats, reference: Floats) -> None:
        if np.count_nonzero(where):
            events = np.zeros(np.count_nonzero(where), EVENT)
            events["series"], events["event"] = self._rows[where], EVENTS.index(name)
            events["value"], events["reference"] = value[where], reference[where]
            self.found.append(events)

    def switch(self, names: tuple[str, str], flag: Bools, now: Bools, value: Floats, reference: Floats) -> None:
        """Set a condition's flag, with an event wherever it begins or ends."""
        if np.count_nonzero(flag != now):
            self.add(names[0], now & ~flag, value, reference)
            self.add(names[1], flag & ~now, value, reference)
            flag[:] = now


def watch_losses(log: Log, states: States, samples: Floats) -> None:
    """A host is down once its run of losses is too long for its usual loss rate to explain."""
    lost, run, usual, down = np.isnan(samples), states["missing"], states["usual_loss"], states["down"]
    if not np.count_nonzero(lost | down):
        usual -= usual * _LOSS_RATE
        return
    usual += (lost - usual) * ~down * _LOSS_RATE
    unlikely = (run * np.log(usual + TINY) < np.log(_DOWN_CHANCE)) | (run >= _LONGEST_SILENCE)
    log.switch(("down", "up"), down, lost & (down | unlikely), np.where(lost, run, samples), states["next"][0])


def _peak(forecasts: Floats, steps: Floats) -> Floats:
    """The highest of `forecasts[len(HORIZONS), series, 1]` up to each series' own number of steps ahead."""
    share = np.clip((np.log(steps) - _LOG_HORIZONS[:-1]) / np.diff(_LOG_HORIZONS, axis=0), 0, 1)
    climbs = (share * np.diff(forecasts, axis=0)).cumsum(axis=0)
    highest: Floats = forecasts[0] + climbs.max(axis=0, initial=0)
    return highest


def watch_threshold(log: Log, states: States, samples: Floats, forecasts: Floats) -> None:
    """`forecasts` are those at each of HORIZONS."""
    over, threshold, known = states["over_threshold"], states["threshold"], ~np.isnan(samples)
    peaks = np.where(np.isnan(threshold), np.nan, _peak(forecasts, states["threshold_steps"]))
    # A forecast just under the threshold counts for a tenth, so that hovering neither flaps nor stands for ever.
    towards = np.where(
        over, np.where(peaks < (1 - _HYSTERESIS) * threshold, 1, 0.1 * (peaks <= threshold)), peaks > threshold
    )
    run = np.where(known, (states["threshold_run"] + towards) * (towards > 0), states["threshold_run"])
    turned = run >= _PATIENCE
    states["threshold_run"] = run * ~turned
    log.switch(("threshold", "clear"), over, (over ^ turned) & ~np.isnan(threshold), peaks, threshold)
