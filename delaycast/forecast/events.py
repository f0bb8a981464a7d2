"""Events, found one sample at a time across many series. docs/models.md defines each."""

import numpy as np

from delaycast.forecast.state import TINY, WARM
from delaycast.records import EVENT, EVENTS, LADDER, Bools, Floats, Ints, Records

_DOWN_CHANCE = 1e-6
_LONGEST_SILENCE = 30
_RATE = 0.01
_RUN = 8
_SHIFT = 6.0
_LEAST_CHANGE = 0.01
_MEMORY = 10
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
    usual += (lost - usual) * ~down * np.float32(_RATE)
    unlikely = (run * np.log(usual + TINY) < np.log(_DOWN_CHANCE)) | (run >= _LONGEST_SILENCE)
    log.switch(("down", "up"), down, lost & (down | unlikely), np.where(lost, run, samples), states["next"]["forecast"])


def watch_level(log: Log, states: Records, samples: Floats) -> None:
    """Shifts and departures. Both are held against a slow level, since the forecast follows a change within samples."""
    known, age = ~np.isnan(samples), states["age"].astype(np.float32)
    ranked = np.sort(states["recent"][:, -_RUN:])
    now = (ranked[:, _RUN // 2 - 1] + ranked[:, _RUN // 2]) / 2
    young = age <= _RUN
    level = np.where(young, now, states["level"])
    change = now - level
    size = np.abs(change)
    least = _LEAST_CHANGE * level + TINY
    wander = np.maximum(states["wander"], 0.35 * states["root_step"] ** 2)
    ready = known & (age > WARM)

    nearest = np.maximum(ranked[:, 1] - level, level - ranked[:, -2])
    shifted = ready & (size > np.maximum(_SHIFT * wander, least)) & (nearest > size / 2)
    log.add("shift", shifted, now, level)

    down, up = states["usual_reach"].T + np.maximum(2 * wander, least)
    outside = ready & ((samples > level + up) | (samples < level - down))
    marks = np.where(known, (states["outside"] << 1 | outside) & ((1 << _MEMORY) - 1), states["outside"])
    states["outside"] = marks
    count = np.bitwise_count(marks)
    log.switch(("departure", "return"), states["departed"], count >= np.where(states["departed"], 3, _RUN), now, level)

    level_age = np.where(shifted | young, 0, states["level_age"] + known)
    limit = np.where(ready, 3 * wander + TINY, np.inf)
    rate = known * np.maximum(1 / (level_age + 2), 2 * _RATE)
    states["level"] = np.where(shifted, now, level + rate * np.minimum(np.maximum(change, -limit), limit))
    states["level_age"] = level_age
    rate = known * np.maximum(1 / np.maximum(age - _RUN, 1), _RATE / 2)
    states["wander"] += rate * (np.minimum(size, limit) - states["wander"])


def rebase(states: Records) -> None:
    """Take the level and its wander from the recent values, after samples went by unwatched."""
    medians = np.median(states["recent"].reshape(len(states), -1, _RUN), axis=-1)
    states["level"], states["level_age"], states["outside"] = medians[:, -1], 0, 0
    states["wander"] = np.abs(medians - medians[:, -1:]).mean(axis=1)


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
