"""The log of one step's events, and the watches on losses and thresholds. docs/models.md defines each event."""

import numpy as np

from delaycast.forecast.state import TINY
from delaycast.records import EVENT, EVENTS, LADDER, Bools, Floats, Ints, Records

_DOWN_CHANCE = 1e-6
_LONGEST_SILENCE = 30
_LOSS_RATE = 0.01
_PATIENCE = 3
_HYSTERESIS = 0.05


class Log:
    """Collects the events of one step."""

    def __init__(self, rows: Ints) -> None:
        self._rows = rows
        self._found = [np.zeros(0, EVENT)]

    def add(self, name: str, where: Bools, value: Floats, reference: Floats) -> None:
        if where.any():
            events = np.zeros(np.count_nonzero(where), EVENT)
            events["series"], events["event"] = self._rows[where], EVENTS.index(name)
            events["value"], events["reference"] = value[where], reference[where]
            self._found.append(events)

    def switch(self, names: tuple[str, str], flag: Bools, now: Bools, value: Floats, reference: Floats) -> None:
        """Set a condition's flag, with an event wherever it begins or ends."""
        if (flag != now).any():
            self.add(names[0], now & ~flag, value, reference)
            self.add(names[1], flag & ~now, value, reference)
            flag[:] = now

    def events(self) -> Records:
        return np.concatenate(self._found) if len(self._found) > 1 else self._found[0]


def watch_losses(log: Log, states: Records, samples: Floats) -> None:
    """A host is down once its run of losses is too long for its usual loss rate to explain."""
    lost, run, usual, down = np.isnan(samples), states["missing"], states["usual_loss"], states["down"]
    usual += (lost - usual) * ~down * np.float32(_LOSS_RATE)
    unlikely = (run * np.log(usual + TINY) < np.log(_DOWN_CHANCE)) | (run >= _LONGEST_SILENCE)
    log.switch(("down", "up"), down, lost & (down | unlikely), np.where(lost, run, samples), states["next"]["forecast"])


def peak(outlook: Records, steps: Floats) -> Floats:
    """The highest forecast of each outlook up to its own number of steps ahead."""
    rungs, logs = outlook["forecast"], np.log(LADDER)
    share = np.clip((np.log(steps)[:, None] - logs[:-1]) / np.diff(logs), 0, 1)
    climbs = (share * np.diff(rungs)).cumsum(axis=1)
    highest: Floats = rungs[:, 0] + climbs.max(axis=1, initial=0)
    return highest


def watch_threshold(log: Log, states: Records, samples: Floats, peaks: Floats) -> None:
    """`peaks` is NaN where no threshold is set."""
    over, threshold, known = states["over_threshold"], states["threshold"], ~np.isnan(samples)
    # A forecast just under the threshold counts for a tenth, so that hovering neither flaps nor stands for ever.
    towards = np.where(
        over, np.where(peaks < (1 - _HYSTERESIS) * threshold, 1, 0.1 * (peaks <= threshold)), peaks > threshold
    )
    run = np.where(known, (states["threshold_run"] + towards) * (towards > 0), states["threshold_run"])
    turned = run >= _PATIENCE
    states["threshold_run"] = run * ~turned
    log.switch(("threshold", "clear"), over, (over ^ turned) & ~np.isnan(threshold), peaks, threshold)
